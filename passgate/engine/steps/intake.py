"""What every submission goes through, be it a note, a change or files: the gate first, and the receipt last."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from passgate.engine.definition import Step
from passgate.engine.flow.settings import from_root
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.git import list_tree
from passgate.engine.source.scope import MARKDOWN
from passgate.engine.steps.rounds import settle
from passgate.engine.steps.submissions import Accepted, write_up
from passgate.engine.store.run import Run
from passgate.language import t


def submit_text(run: Run, step_id: str, file: Path | None, text: str | None, say: Callable[[str], None]) -> RunStatus:
    """`text` is what `file` holds. With neither, the step's form is read."""
    paths = [file] if file and _may_be_a_note(run.flow.step(step_id), file) else []
    return hand_in(run, step_id, paths, lambda status, step_run: write_up(status, step_run, file, text), say)


def _may_be_a_note(step: Step, file: Path) -> bool:
    """Somebody who names a file as they end an edit may well mean the one that they changed."""
    plain = ("", ".txt") if step.kind == "note" and file.name != "CMakeLists.txt" else ()
    return file.suffix.lower() in (*MARKDOWN, *plain)


def hand_in(
    run: Run,
    step_id: str,
    paths: Sequence[Path],
    accept: Callable[[RunStatus, StepRun], Accepted],
    say: Callable[[str], None],
) -> RunStatus:
    """`accept` refuses the submission, or writes its evidence.

    Those of the `paths` that were put in the repository only to be handed in are no change to the source. The
    submission is judged without them, but they leave the source only if it is accepted.
    """
    status = settle(run, say)
    own, adopted = run.history.own_files, _new_paths(run, paths)
    run.history.own_files = [*own, *adopted]
    try:
        status = RunStatus(run) if adopted else status
        step_run = status.step_run(step_id)
        check_may_submit(status, step_run)
        run.keep(status.source)
        out, fields = accept(status, step_run)
    finally:
        run.history.own_files = own
    for name in adopted:
        run.record("own", path=name)
    run.record("receipt", **step_run.place(run, out), outcome="done", needs=step_run.built_on(), **fields)
    return settle(run, say)


def _new_paths(run: Run, paths: Sequence[Path]) -> list[str]:
    """Those that are in today's source, and in none that the run's evidence speaks for."""
    source, history = run.workspace.source, run.history
    if not source or not history.base or history.finished:
        return []
    names = [name for path in paths if _is_among(name := from_root(path, run.workspace.root), source.files)]
    for tree in {history.base, *(receipt.source for receipt in history.latest.values() if receipt.source)}:
        files = list_tree(source.root, tree) if names else {}
        names = [name for name in names if not _is_among(name, files)]
    return names


def _is_among(name: str, files: Iterable[bytes]) -> bool:
    """Whether it is one of the files, or a folder that holds one."""
    prefix = os.fsencode(name) + b"/"
    return any((file + b"/").startswith(prefix) for file in files)


def check_may_submit(status: RunStatus, step_run: StepRun) -> None:
    run, step = status.run, step_run.step
    if not step.waits:
        message = t("passgate runs this step itself, so its result cannot be handed in.")
        why = t("Only what the engine saw is evidence.")
        raise Refusal([Reason("recorded", message, step.id, why, run.command("run"))])
    status.insist(step_run)
    if step_run.state == "skipped" or (step_run.closed and step_run.holds):
        skipped = step_run.state == "skipped"
        message = t("It was skipped: {}", step_run.skipped_because) if skipped else t("The run has finished.")
        raise Refusal([Reason("recorded", message, step.id, command=run.command("status"))])
