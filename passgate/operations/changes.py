"""Changing a run without taking a step: submit, skip, shelve, revert and abort."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from passgate.engine import notes
from passgate.engine.flow import allowance
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Refusal
from passgate.engine.steps import inbox, rounds, shelf
from passgate.engine.steps.imports import take_in
from passgate.engine.steps.intake import submit_text
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import some, t
from passgate.operations.results import Say
from passgate.operations.status import Status, described, refused
from passgate.operations.writing import announced, as_writer, tell_prefect


@dataclass
class Moved(Status):
    """A change has left the working tree, or come back to it."""

    ref: str | None = None
    files: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


def submit(
    run: Run, say: Say, *, step: str, files: Sequence[Path] = (), note: str | None = None, reason: str = ""
) -> Status:
    """Hand in files, or a note as a file or as text. With none of these, the step's form is read."""
    kind, file = run.flow.step(step).kind, files[0] if files else None
    if note is not None and (files or kind == "files"):
        raise InputError(t("a step takes either a note or files. `next` says which."))
    if kind != "files":
        require_one_note(step, files)
        note = notes.read_text(file) if file else note  # only once, since it may be a pipe
    try:
        if kind == "note" and run.is_busy() and inbox.send(run, step, file, note, say):
            return described(RunStatus(Run(run.workspace, run.folder)), t("Accepted '{}'.", step))
    except Refusal as refusal:
        tell_prefect(run, [], step, refusal.reasons)
        return refused(RunStatus(run), refusal.reasons)

    @as_writer
    def hand_in(run: Run, *, step: str) -> Status:
        if kind == "files":
            return announced(take_in(run, step, files, reason.strip(), say), t("Accepted '{}'.", step))
        return announced(submit_text(run, step, file, note, say), t("Accepted '{}'.", step))

    return hand_in(run, step=step)


def require_one_note(step: str, files: Sequence[Path]) -> None:
    if len(files) > 1:
        raise InputError(t("the step '{}' takes one note, and {} files were named.", step, len(files)))


@as_writer
def skip(run: Run, say: Say, *, step: str, reason: str) -> Status:
    if not reason.strip():
        raise InputError(t("--reason is empty. Say why; the report shows it."))
    now = rounds.settle(run, say)
    rounds.skip(now, now.step_run(step), reason.strip())
    return announced(rounds.settle(run, say), t("Skipped '{}'.", step))


@as_writer
def shelve(run: Run, say: Say) -> Moved:
    return _set_aside(run, shelf.shelve(rounds.settle(run, say)), t("Shelved until the edit opens"))


@as_writer
def revert(run: Run, say: Say) -> Moved:
    return _set_aside(run, shelf.revert(rounds.settle(run, say)), t("Reverted"))


def _set_aside(run: Run, entry: Entry | None, done: str) -> Moved:
    if not entry:
        return Moved(**vars(described(RunStatus(run), t("The working tree is at the round's base already."))))
    text = t("{}: {}\nThe change is kept: git show {}", done, some(entry["files"]), entry["ref"])
    text += t("\nTo have it back as it was: {}", shelf.command_to_undo(run, entry))
    text += t("\nNo longer staged: {}", some(entry["unstaged"])) if entry["unstaged"] else ""
    return Moved(**vars(described(RunStatus(run), text)), ref=entry["ref"], files=entry["files"])


@as_writer
def bring_back(run: Run, ref: str = "") -> Moved:
    """Undo a `shelve` or a `revert`; by default the last."""
    entry, conflicts = shelf.bring_back(run, ref)
    text = t("The change is back: {}", some(entry["files"]))
    if conflicts:
        text += t("\nResolve the conflicts, marked in the file or beside it as *.orig: {}", some(conflicts))
    return Moved(**vars(described(RunStatus(run), text)), ref=entry["ref"], files=entry["files"], conflicts=conflicts)


@allowance.shared()
@as_writer
def abort(run: Run, reason: str = "") -> Status:
    if run.history.finished:
        raise InputError(t("run {} has finished, so there is nothing to abort.", run.id))
    if run.journal.damaged_line:
        raise Refusal(RunStatus(run).blockers)
    if not run.history.aborted:
        run.record("abort", reason=reason)
    return announced(RunStatus(run))
