"""Telling other people's commits from the user's edit, after a rebase, merge or pull in the middle of a run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source import worktree
from passgate.engine.source.git import File, Files, ask, commit_of, git, git_folders, list_tree, write_tree
from passgate.engine.source.snapshots import Source
from passgate.engine.store.run import Run
from passgate.language import t

_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge"}
_ARRIVAL = re.compile(r"(?:rebase|pull)[^:]*(?:\(start\)|: checkout )|(?:pull|merge)\b[^(]*: Fast-forward")
_MERGE = re.compile(r"commit \(merge\)|(?:pull|merge)\b.*: Merge made")
_JUMP = ("checkout:", "reset:")


def insist_on_no_rebase(run: Run) -> None:
    """Half-way through one, the working tree holds neither the edit nor the new base."""
    own = git_folders(run.workspace.root)[0]
    if verb := next((verb for name, verb in _UNFINISHED.items() if (own / name).exists()), None):
        way_on = t("`git {0} --continue` or `git {0} --abort`, then `{1}`", verb, run.command("run", "--restart"))
        message = t("A {} is not finished, so your edit cannot be told from the new base.", verb)
        raise Refusal([Reason("source", message, command=way_on)])


def new_base(run: Run, now: str) -> str | None:
    """The run's base with the commits that have come in since, and without the edit. None if none has come in."""
    source, history = run.workspace.source, run.history
    assert source and history.base
    head = source.head()
    if not head or head == history.commit or not source.changed(history.base, now):
        return None
    edits = (each for each in history.latest.values() if run.flow.by_id[each.step].kind == "edit")
    last = max((each for each in edits if each.outcome == "done"), key=lambda each: each.seq, default=None)
    loops = [each for each in history.latest.values() if each.step in history.rounds and last and each.seq > last.seq]
    candidate = last.source if last else None
    old, today = list_tree(source.root, history.base), list_tree(source.root, now)
    edited = set(map(os.fsencode, source.changed(history.base, candidate)))
    # Only what differs from the old base can be part of the edit.
    paths = run.scope.select(worktree.differing(old, today))
    base: dict[bytes, File | None] = {path: old.get(path) for path in paths}

    if arrivals := list(_arrivals(source.root, history.based_at, head)):
        for before, commit in arrivals:
            fork = _fork(source.root, before, commit) or before
            theirs, shared = (list_tree(source.root, source.of_commit(each, run.scope)) for each in (commit, fork))
            source.fetch_blobs({path: theirs[path] for path in paths if path in theirs})
            for path in paths:
                if path not in old and path in shared and path not in edited:  # it was not source before
                    base[path] = today.get(path)
                else:
                    otherwise = today if candidate and path not in edited else theirs
                    base[path] = _merged(source, base[path], shared.get(path), theirs.get(path), otherwise.get(path))
    elif candidate and not edited.issuperset(paths) and not any(each.facts.get("met") for each in loops):
        # Git's log does not tell whose commits these are. What was submitted is then the edit, and the rest the base.
        # A source that has met its goal is different: a restart from there means to go further.
        submitted = list_tree(source.root, candidate)
        for path in paths:
            base[path] = _merged(source, today.get(path), submitted.get(path), old.get(path), old.get(path))
    else:
        return None
    files: Files = {path: file for path, file in (today | base).items() if file}
    return write_tree(source.root, files)


def _merged(
    source: Source, ours: File | None, shared: File | None, theirs: File | None, otherwise: File | None
) -> File | None:
    if theirs in (shared, ours):
        return ours
    return theirs if ours == shared else worktree.merge_blobs(source, ours, shared, theirs) or otherwise


def _arrivals(root: Path, since: float, head: str) -> Iterator[tuple[str, str]]:
    """Oldest first: where HEAD was, and the commit of others that it then took in and still holds."""
    log = git(root, "log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    moves = [line.decode(errors="replace").split(" ", 2) for line in reversed(log.splitlines())]
    made_here = set()
    for (before, *_), (commit, selector, what) in pairwise(moves):
        if int(selector.partition("{")[2].rstrip("}")) < int(since):
            continue
        made_here.add(before)
        if _MERGE.match(what):
            commit = commit_of(root, f"{commit}^2") or before
        elif not _ARRIVAL.match(what) and not (what.startswith(_JUMP) and commit not in made_here):
            continue
        if _fork(root, commit, head) == commit and _fork(root, before, commit) != commit:
            yield before, commit


def _fork(root: Path, one: str, other: str) -> str | None:
    """None if they share no history, or a shallow clone lacks it."""
    return ask(root, "merge-base", one, other).decode().strip() or None
