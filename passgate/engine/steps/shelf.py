"""Taking a change out of the working tree without losing it: `shelve` and `revert`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source import staging, worktree
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run
from passgate.errors import InputError, PassgateError
from passgate.language import listed, sentences, some, t

_REF_NAMES = {"shelve": "shelved", "revert": "reverted", "unprobe": "probe"}
_MOVING = "moving"
"""This file of the run names the ref whose change is on its way out of the working tree."""


def shelve(status: RunStatus) -> Entry | None:
    """Park an early change until the edit opens. None if there is no change."""
    if status.edit_is_open:
        message = t("The edit is open, so the change may stay. To put it aside all the same, revert.")
        raise Refusal([Reason("source", message, command=status.run.command("revert"))])
    return _set_aside(status, "shelve")


def revert(status: RunStatus) -> Entry | None:
    """Return to the round's base. None if the working tree is there already."""
    return _set_aside(status, "revert")


def set_probe_aside(status: RunStatus, say: Callable[[str], None]) -> None:
    if entry := _set_aside(status, "unprobe"):
        say(t("The probe is no longer needed, and is set aside. It is kept: git show {}", entry["ref"]))
        if entry["unstaged"]:
            say(t("It is no longer staged either: {}", some(entry["unstaged"])))


def _set_aside(status: RunStatus, kind: str) -> Entry | None:
    run, source = status.run, status.run.workspace.source
    if run.history.ended:
        raise InputError(t("run {} has ended, so it has no base to go back to. Use git for that.", run.id))
    if not status.edit or not source or not status.edit.source or not status.source:
        raise InputError(t("the flow '{}' has no edit step, so it has no base to go back to.", run.flow.name))
    if run.journal.damaged_line:
        raise Refusal(status.blockers)
    base, now = status.edit.source, status.source
    if now == base:
        return None
    change, restart = save(run, kind, base, now), run.command("run", "--restart")
    if change["source"] == base and not change["left"]:
        message = t("No file differs from the base. What differs is which files count as source:")
        way_on = t("undo the change to 'generated', 'source' or git's ignore rules; or `{}`", restart)
        raise Refusal([Reason("settings", message, command=way_on, files=run.changed(base, now))])
    entry = take_out(run, kind, change)
    if not entry["files"] and not entry["unstaged"]:
        message = t("Git ignored these files when the run began, so they are never moved. They now count as source:")
        way_on = t("have git ignore them again (`git rm --cached`); or `{}`", restart)
        raise Refusal([Reason("source", message, command=way_on, files=change["left"])])
    return entry


def save(run: Run, kind: str, base: str, now: str) -> dict[str, Any]:
    """Saved, then recorded, then undone: a crash between any two loses nothing. No ref's name is used twice."""
    source = run.workspace.source
    assert source
    ref = f"refs/passgate/{run.id}/{_REF_NAMES[kind]}-{os.urandom(3).hex()}"
    left = worktree.were_ignored(source, base, now, run.history.ignored)
    saved = worktree.save(source, base, now, ref, f"passgate {kind} in run {run.id}", left)  # not a message
    files = run.changed(base, saved)
    return {"ref": ref, "base": base, "source": saved, "files": files, "left": list(map(os.fsdecode, left))}


def take_out(run: Run, kind: str, change: Mapping[str, Any]) -> Entry:
    """Remove a saved change from git's index and from the working tree."""
    assert run.workspace.source
    paths = [os.fsencode(name) for name in (*change["files"], *change["left"])]
    unstaged = staging.unstage(run.workspace.source, change["base"], paths, change["ref"])
    (run.folder / _MOVING).write_text(change["ref"])
    entry = run.record(kind, **change, unstaged=unstaged)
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
        done = t("An interrupted command was setting a change aside, and that is now done.")
        say(sentences([done, t("See it: git show {}", entry["ref"])]))
    else:
        mark.unlink()
        left = t("An interrupted command was setting a change aside. Its files were edited since, so they stay.")
        say(sentences([left, t("See it: git show {}", entry["ref"])]))


def unshelve(run: Run, say: Callable[[str], None]) -> None:
    source = run.workspace.source
    assert source
    for parked in run.history.shelf:
        conflicts = worktree.reapply(source, parked["base"], parked["source"], parked["ref"])
        run.record("unshelve", ref=parked["ref"], applied=not conflicts)
        if conflicts:
            aside = t("The shelved change conflicts with later ones in {}, so it stays aside.", some(conflicts))
            say(sentences([aside, t("See it: git show {}", parked["ref"])]))
            say(t("To merge it by hand: {}", command_to_undo(run, parked)))
        else:
            say(t("The edit is open, so the shelved change is back: {}", listed(parked["files"][:10])))


def command_to_undo(run: Run, entry: Entry) -> str:
    return run.command("revert", f"--undo={entry['ref'].rpartition('/')[2]}")


def bring_back(run: Run, name: str) -> tuple[Entry, list[str]]:
    """Put a change that was set aside, by default the latest, into the working tree. Returns it and its conflicts."""
    source = run.workspace.source
    aside = {entry["ref"]: entry for entry in run.journal.entries if entry["kind"] in _REF_NAMES}
    entry = next((aside[ref] for ref in reversed(aside) if name in ("", ref, ref.rpartition("/")[2])), None)
    if not entry or not source:
        known = t("It has: {}.", some([ref.rpartition("/")[2] for ref in aside])) if aside else ""
        none = t("run {} has set aside no change{}.", run.id, name and t(" called {}", name))
        raise InputError(sentences([none, known]))
    conflicts = worktree.reapply(source, entry["base"], entry["source"], entry["ref"], mark_conflicts=True)
    if entry in run.history.shelf and not (run.history.ended or run.journal.damaged_line):
        run.record("unshelve", ref=entry["ref"], applied=True)
    return entry, conflicts
