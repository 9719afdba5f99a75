"""A quick look at the working tree: the steps after the edit, with no receipt and nothing in the journal."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from passgate.engine import gates
from passgate.engine.attempt import perform
from passgate.engine.context import Context, Progress, step_environment
from passgate.engine.history import Receipt
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.slots import Slot, fact_names
from passgate.engine.standing import Standing
from passgate.errors import InputError, PassgateError


def try_out(standing: Standing, progress: Progress) -> Iterator[Slot]:
    """Take the steps after the edit, as far as the first that waits, loops or may be skipped, or that fails.

    The standing's slots are overwritten as they go, so it must not be used afterwards.
    """
    run, edit = standing.run, standing.edit
    if not edit:
        raise InputError(f"the flow '{run.flow.name}' has no edit step, so there is nothing to try. Use: passgate run")
    if edit.closed or standing.stopped:
        raise Refusal([Reason("recorded", "This run takes no more edits.", command=run.command("status"))])
    standing.insist(edit)
    slots = list(takewhile(lambda each: _is_plain(each, edit), standing.slots[standing.slots.index(edit) + 1 :]))
    if not slots:
        message = "No step after the edit can be tried: there is none, or the first waits or may be skipped."
        raise Refusal([Reason("sufficient", message, command=run.command("submit", edit.step.id))])

    source = run.keep_snapshot()
    folder = run.workspace.work / "try" / run.id
    shutil.rmtree(folder, ignore_errors=True)
    # The note comes with the submission, so a step that asks for one of its sections must not end the look.
    sections = {names[0]: "(not written yet)" for names in edit.step.sections}
    facts: dict[str, Any] = {"base": edit.source, "files": run.changed(edit.source, source), "sections": sections}
    edit.state, edit.dir = "done", None
    edit.receipt = Receipt(0, time.time(), edit.step.id, edit.round, "done", source=source, facts=facts)
    for slot in slots:
        slot.source, slot.dir = source, folder / slot.step.id
        slot.dir.mkdir(parents=True)
        progress.began(slot.step.id, slot.step.title)
        _take(standing, slot, progress)
        progress.ended(slot.state, slot.receipt.message if slot.holds and slot.receipt else "")
        yield slot
        if not slot.holds:
            return


def _is_plain(slot: Slot, edit: Slot) -> bool:
    step = slot.step
    # The edit is open, so a condition that it shares holds.
    taken = not step.when or bool(edit.step.when and edit.step.when.that == step.when.that)
    return step.kind in ("run", "task") and taken and not step.optional and step.on_base is None


def _take(standing: Standing, slot: Slot, progress: Progress) -> None:
    run, step = standing.run, slot.step
    assert slot.dir
    context = Context(
        run, slot, standing.slots, out=slot.dir, cwd=run.workspace.root, env=step_environment(), progress=progress
    )
    context.is_evidence = False
    slot.receipt = Receipt(0, time.time(), step.id, slot.round, "done", source=slot.source)
    try:
        slot.receipt.facts = perform(context)
        slot.receipt.message = context.summary
        unmet = gates.unmet_conditions(run, slot, step.expect, facts=fact_names(slot.receipt.facts))
        slot.reasons = [
            Reason("sufficient", reason.message, step.id) for each, reason in unmet if each.otherwise != "warn"
        ][:1]
    except PassgateError as error:
        slot.reasons = [Reason("failed", str(error), step.id)]
    slot.state = "failed" if slot.reasons else "done"
