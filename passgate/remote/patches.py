"""A change on its way from a user's working tree to a deployed run's."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from passgate.engine.flow.settings import from_root
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source import worktree
from passgate.engine.source.git import git, list_tree, scratch_index
from passgate.engine.source.scope import Scope
from passgate.engine.source.snapshots import Source
from passgate.engine.steps import rounds
from passgate.engine.steps.intake import check_may_submit
from passgate.engine.store.run import Run
from passgate.errors import InputError, ToolError
from passgate.language import some, t
from passgate.operations.results import Json, Say


def of_working_tree(root: Path, base: Json, notes: Sequence[Path]) -> tuple[bytes, list[str]]:
    """The working tree as a patch to the run's commit, which both sides have, and the files that it changes."""
    if not (root / ".git").exists():
        raise InputError(t("{} is not a git repository. Run this in a clone, or name a patch with --patch FILE.", root))
    scope = Scope(**base["scope"])
    with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        source = Source(root, Path(scratch, "cache"))
        old = source.of_commit(base["commit"], scope)
        known = list_tree(root, old)
        own = [name for note in notes if os.fsencode(name := from_root(note, root)) not in known]
        new = source.snapshot(replace(scope, own=[*scope.own, *own]))
    changed = source.changed(old, new)
    if missing := sorted(set(base["changed"]) - set(changed)):
        way_on = t("`passgate remote fetch` brings that as base-*.diff for `git apply`; or use --patch FILE.")
        raise InputError(t("this working tree lacks what earlier rounds changed in {}. {}", some(missing), way_on))
    for name in changed if (root / ".gitmodules").exists() else ():
        holder = next(folder for folder in (root / name).parents if (folder / ".git").exists())
        if holder != root and (before := known.get(os.fsencode(name))):  # only the submodule has that version
            git(root, "hash-object", "-w", "--stdin", stdin=git(holder, "cat-file", "blob", before[1].decode()))
    return source.diff(old, new), changed


def lay_over(run: Run, step: str, patch: bytes, commit: str | None, say: Say) -> None:
    """Make the run's working tree the round's base, or `commit`, with the patch. Doing it twice changes nothing."""
    status = rounds.settle(run, say)
    step_run, source = status.step_run(step), run.workspace.source
    check_may_submit(status, step_run)
    assert source and step_run.source and status.source

    def refuse(message: str, files: Sequence[str] = ()) -> Refusal:
        way_on = t("make a patch to the round's base, then `{}`", run.command("submit", step))
        return Refusal([Reason("source", message, step, command=way_on, files=list(files))])

    base = source.of_commit(commit, run.scope) if commit else step_run.source
    try:
        wanted = _applied(source, base, patch)
    except ToolError as error:
        raise refuse(t("The patch does not apply: {}", error)) from error
    paths = [os.fsencode(name) for name in source.changed(base, wanted)]
    outside = t("The patch changes files that are not source, which no gate would see:")
    if others := sorted(set(paths) - set(run.scope.select(paths))):
        raise refuse(outside, list(map(os.fsdecode, others)))
    if status.source not in (step_run.source, wanted):
        ref = f"refs/passgate/{run.id}/replaced-{status.source[:12]}"
        subject = f"passgate remote submit in run {run.id}"  # not a message
        worktree.save(source, step_run.source, status.source, ref, subject)
    worktree.move(source, status.source, wanted)
    if ignored := source.changed(wanted, run.snapshot()):
        worktree.move(source, wanted, status.source)
        raise refuse(outside, ignored)


def _applied(source: Source, base: str, patch: bytes) -> str:
    if not patch.strip():
        return base
    if patch.count(b"\n") == patch.count(b"\r\n"):  # git ends its own header lines in LF, so an editor did this
        patch = patch.replace(b"\r\n", b"\n")
    with scratch_index(source.root, list_tree(source.root, base)) as index:
        patch = patch.removeprefix(b"\xef\xbb\xbf")
        git(source.root, "apply", "--cached", "--whitespace=nowarn", stdin=patch, index=index)
        return git(source.root, "write-tree", index=index).decode().strip()
