"""Whether what git has staged may be committed.

A commit changes no file, so it is the staged content that is judged, not the moment: an accepted candidate may be
committed while the next round's edit is shut, and a probe not even after it has left the working tree.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from passgate.engine.gates import guard
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.git import fields, git, list_tree
from passgate.engine.store.run import Run
from passgate.errors import InputError, ToolError
from passgate.language import phrase, t

Staged = dict[str, bytes | None]
"""Path from a workspace's root -> blob id; None for a deletion."""

_UNSTAGE = phrase("unstage them with `git restore --staged`")


def objections(here: Path) -> list[Reason]:
    blobs = _staged(here)
    reasons: list[Reason] = []
    for workspace in guard.workspaces(here, list(blobs)):
        root = workspace.root
        staged = {str(path.relative_to(root)): blob for path, blob in blobs.items() if path.is_relative_to(root)}
        of_probes = []
        for folder in workspace.run_folders():
            with suppress(Refusal, ToolError):  # an unreadable run, or one copied here without its trees
                of_probes += _earlier_probes(Run(workspace, folder), staged)
        reasons += of_probes
        for run in [] if of_probes else filter(guard.is_open, guard.current_runs(workspace)):
            reasons += guard.signed(run, _of_open_run(RunStatus(run), staged))
    return reasons


def _staged(here: Path) -> dict[Path, bytes | None]:
    try:
        top = Path(os.fsdecode(git(here, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    except ToolError as error:
        raise InputError(t("--staged needs a git repository, and {} is in none.", here)) from error
    index = os.environ.get("GIT_INDEX_FILE")  # `git commit -a` stages into an index of its own
    options = ("--cached", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=all")
    words = fields(git(top, "diff", *options, index=index and str(here / index)))
    return {
        top / os.fsdecode(name): None if record.endswith(b"D") else record.split()[3]
        for record, name in zip(words[::2], words[1::2], strict=True)
    }


def _as_in(run: Run, tree: str, staged: Staged) -> set[str]:
    """The staged paths that are just as that tree has them."""
    blobs = {os.fsdecode(name): blob for name, (_, blob) in list_tree(run.workspace.root, tree).items()}
    return {name for name, blob in staged.items() if blobs.get(name) == blob}


def _probes(run: Run) -> Iterator[tuple[str, list[str]]]:
    """The tree and the files of each probe: those submitted, and those that `skip` took out of the working tree."""
    for before, entry in pairwise(run.journal.entries):
        if run.flow.probe and entry["kind"] == "receipt" and entry["step"] == run.flow.probe.id:
            if entry["outcome"] == "done":
                yield entry["source"], entry["facts"]["files"]
            elif before["kind"] == "revert":
                yield before["source"], before["files"]


def _earlier_probes(run: Run, staged: Staged) -> list[Reason]:
    found: set[str] = set()
    for tree, names in _probes(run):
        if touched := {name: staged[name] for name in names if name in staged}:
            found |= _as_in(run, tree, touched)
    for receipt in run.history.receipts:
        if found and receipt.source and run.flow.by_id[receipt.step].kind == "edit":
            found -= _as_in(run, receipt.source, staged)  # such as a test, which the fix has kept
    return [_probe(t("A probe of run {} is staged:", run.id), sorted(found))] if found else []


def _probe(message: str, files: list[str]) -> Reason:
    return Reason("source", message, None, t("A probe is a temporary change, and must not ship."), t(_UNSTAGE), files)


def _of_open_run(status: RunStatus, staged: Staged) -> list[Reason]:
    run, edit = status.run, status.edit
    locks = [each for each in status.blockers if each.rule == "settings" and staged.keys() & each.files]
    if not edit or not edit.source or status.edit_is_open:
        return locks
    source = {os.fsdecode(name) for name in run.scope.select(map(os.fsencode, staged))}
    if not (changed := sorted(source - _as_in(run, edit.source, staged))):
        return locks
    if status.probing.open:
        return [_probe(t("The run is at its probe, so these staged changes are one:"), changed)]
    early, *others = guard.too_early(status, changed)
    return [replace(early, command=t("{}, and see `{}`", t(_UNSTAGE), early.command)), *others]
