"""Notes that were written before a rebase. Each is handed in again if it still holds, and else fills its form."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath

from passgate._util.files import write_atomically
from passgate.engine.gates import rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Refusal
from passgate.engine.steps import forms
from passgate.engine.steps.submissions import write_up
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.engine.submit import NOTE
from passgate.language import t


def choose(run: Run, changed: list[str], edited: list[str]) -> dict[str, tuple[int, bool]]:
    """By step: its note's receipt, and whether the new base leaves alone what the note speaks of."""
    history, chosen = run.history, {}
    earlier = {step: history.receipt(seq) for step, (seq, _) in history.kept_notes.items()}
    current = {step: each for (step, number), each in history.latest.items() if number == 1 and NOTE in each.files}
    before_edit = run.flow.steps[: run.flow.steps.index(run.flow.edit)] if run.flow.edit else run.flow.steps
    for step, receipt in (earlier | current).items():
        if run.flow.by_id[step].waits and (file := _file(run, receipt)):
            text = file.read_text("utf-8", "replace")
            words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", text, re.ASCII)}
            names = (PurePath(name).name for name in changed)
            named = any(name in words or (not name.isascii() and name in text) for name in names)
            held = step in current or history.kept_notes[step][1]
            untouched = not named and set(changed).isdisjoint(edited)
            chosen[step] = receipt.seq, held and untouched and run.flow.by_id[step] in before_edit
    return chosen


def _file(run: Run, receipt: Receipt) -> Path | None:
    return None if rules.damage(run, receipt) else run.folder / str(receipt.dir) / NOTE


def hand_in(status: RunStatus, say: Callable[[str], None]) -> bool:
    """Whether the step that the run waits at has got its earlier note. The step's conditions judge it anew."""
    run, step_run = status.run, status.open_note or status.next
    kept = step_run and run.history.kept_notes.get(step_run.step.id)
    if not step_run or not kept or step_run.receipt or step_run.round > 1 or status.shut(step_run):
        return False
    step, (seq, holds) = step_run.step, kept
    if not (file := _file(run, run.history.receipt(seq))):
        return False
    if holds and step_run.step.kind == "note":
        with suppress(Refusal):
            out, fields = write_up(status, step_run, file, file.read_text("utf-8"))
            fields |= {"message": t("Kept from before the rebase."), "needs": step_run.built_on()}
            run.record("receipt", **step_run.place(run, out), outcome="done", **fields)
            say(t("Your note for '{}' still holds on the new base, and is kept.", step_run.step.id))
            return True
    if (form := forms.hand_out(run, step_run)) and forms.is_blank(run, step_run):
        write_atomically(form, file.read_bytes())
        say(t("Your earlier note for '{}' is in {}. Check it against the new base, and submit it.", step.id, form))
    return False
