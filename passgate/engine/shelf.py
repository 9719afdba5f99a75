"""Taking a change out of the working tree without losing it: `shelve` and `revert`."""

from __future__ import annotations

import os
from collections.abc import Callable

from passgate.engine import worktree
from passgate.engine.journal import Entry
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.errors import InputError, PassgateError

_REF_NAMES = {"shelve": "shelved", "revert": "reverted", "unprobe": "probe"}
_MOVING = "moving"
"""This file of the run names the ref whose change is on its way out of the working tree."""


def shelve(standing: Standing) -> Entry | None:
    """Park an early change until the edit opens. None if there is no change."""
    if standing.edit_is_open:
        message = "The edit is open, so the change may stay. To put it aside all the same, revert."
        raise Refusal([Reason("source", message, command=standing.run.command("revert"))])
    return _set_aside(standing, "shelve")


def revert(standing: Standing) -> Entry | None:
    """Return to the round's base. None if the working tree is there already."""
    return _set_aside(standing, "revert")


def set_probe_aside(standing: Standing, say: Callable[[str], None]) -> None:
    if entry := _set_aside(standing, "unprobe"):
        say(f"The probe has served, and is set aside. It is kept: git show {entry['ref']}")


def _set_aside(standing: Standing, kind: str) -> Entry | None:
    run, source = standing.run, standing.run.workspace.source
    if run.history.finished or run.history.aborted:
        raise InputError(f"run {run.id} has ended, so it has no base to go back to. Use git for that.")
    if not standing.edit or not source or not standing.edit.source or not standing.source:
        raise InputError(f"the flow '{run.flow.name}' has no edit step, so it has no base to go back to.")
    if run.journal.damaged_line:
        raise Refusal(standing.blockers)
    base, now = standing.edit.source, standing.source
    if now == base:
        return None
    # Saved, then recorded, then undone: a crash between any two loses nothing. The ref's name is never used twice.
    ref = f"refs/passgate/{run.id}/{_REF_NAMES[kind]}-{os.urandom(3).hex()}"
    saved = worktree.save(source, base, now, ref, f"passgate {kind} in run {run.id}")
    if saved == base:
        message = "No file differs from the base. What differs is which files count as source:"
        way_on = (
            f"undo the change to 'generated', 'source' or git's ignore rules; or `{run.command('run', '--restart')}`"
        )
        raise Refusal([Reason("settings", message, command=way_on, files=run.changed(base, now))])
    (run.folder / _MOVING).write_text(ref)
    entry = run.record(kind, ref=ref, base=base, source=saved, files=run.changed(base, saved))
    _move(run, entry)
    return entry


def _move(run: Run, entry: Entry) -> None:
    assert run.workspace.source
    try:
        worktree.move(run.workspace.source, entry["source"], entry["base"])
    except (PassgateError, OSError):  # unlike a kill, this is reported, and must not stop every later command
        (run.folder / _MOVING).unlink()
        raise
    (run.folder / _MOVING).unlink()


def finish_moving(run: Run, say: Callable[[str], None]) -> None:
    """After a kill, take the rest of a change out: half a probe would pass for the beginning of an edit."""
    mark, source = run.folder / _MOVING, run.workspace.source
    if not mark.exists() or not source or run.journal.damaged_line:
        return
    entry = next(each for each in reversed(run.journal.entries) if each["kind"] not in ("set", "gc"))
    if entry["kind"] not in _REF_NAMES or entry["ref"].encode() != mark.read_bytes():
        mark.unlink()
    elif worktree.is_between(source, entry["source"], entry["base"]):
        _move(run, entry)
        say(f"An interrupted command was setting a change aside, and that is now done. See it: git show {entry['ref']}")
    else:
        mark.unlink()
        say(
            "An interrupted command was setting a change aside. Its files have been edited since, so they stay as they "
            f"are. See the change: git show {entry['ref']}"
        )


def unshelve(run: Run, say: Callable[[str], None]) -> None:
    source = run.workspace.source
    assert source
    for parked in run.history.shelf:
        applied = worktree.reapply(source, parked["base"], parked["source"])
        run.record("unshelve", ref=parked["ref"], applied=applied)
        if applied:
            say(f"The edit is open, so the shelved change is back: {', '.join(parked['files'][:10])}")
        else:
            say(f"The shelved change conflicts with later ones, so it stays aside. See it: git show {parked['ref']}")
