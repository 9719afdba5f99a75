"""What git knows of measured sources: the commit that holds each, and which came from which."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from passgate.analysis.history.model import Measurement
from passgate.engine.source.git import git
from passgate.engine.source.scope import Scope
from passgate.engine.source.snapshots import Source
from passgate.errors import PassgateError, ToolError

_MOST_TRIED = 20
_MOST_PATHS = 100


def worktrees(root: Path) -> list[Path]:
    lines = git(root, "worktree", "list", "--porcelain").splitlines()
    return [Path(os.fsdecode(line.removeprefix(b"worktree "))) for line in lines if line.startswith(b"worktree ")]


def _ask(root: Path, *args: str) -> str | None:
    """None if git cannot tell, as when the run was made in another repository."""
    try:
        return git(root, *args).decode(errors="replace").strip()
    except ToolError:
        return None


def content_id(root: Path, tree: str | None, path: str) -> str | None:
    return tree and _ask(root, "rev-parse", "--verify", "--end-of-options", f"{tree}:{path}")


class Commits:
    def __init__(self) -> None:
        self._trees: dict[str, str] = {}

    def holding(self, source: Source, scope: Scope, tree: str, began_on: str, time: float) -> tuple[str, str] | None:
        """The id and subject of the commit whose source is exactly this one: the run's own, or one that followed it."""
        with suppress(PassgateError):
            base = self._tree(source, scope, began_on)
            tried = [began_on] if base == tree else _near(source, began_on, source.changed(base, tree), time)
            for commit in tried:
                if self._tree(source, scope, commit) == tree:
                    subject = _ask(source.root, "rev-list", "-1", "--format=%s", "--end-of-options", commit)
                    return commit, (subject or "").partition("\n")[2]
        return None

    def _tree(self, source: Source, scope: Scope, commit: str) -> str:
        key = repr((commit, astuple(scope)))
        if key not in self._trees:
            self._trees[key] = source.of_commit(commit, scope)
        return self._trees[key]


def _near(source: Source, base: str, changed: list[str], time: float) -> list[str]:
    """The commits after `base` that touch those files. Each costs a whole tree, so only the nearest in time."""
    paths = changed[:_MOST_PATHS]
    folders = {each for path in paths for each in Path(path).parents[:-1]}
    submodules = [str(folder) for folder in folders if (source.root / folder / ".git").exists()]
    tips = ("HEAD", "--branches", "--remotes", "--tags")
    options = ("--timestamp", "--full-history", "--ancestry-path", *tips, "--end-of-options", f"^{base}")
    found = _ask(source.root, "--literal-pathspecs", "rev-list", *options, "--", *paths, *submodules) or ""
    commits = sorted((abs(int(stamp) - time), commit) for stamp, commit in map(str.split, found.splitlines()))
    return [commit for _, commit in commits[:_MOST_TRIED]]


class Ancestry:
    """Of one series. If one of its sources has no place in this repository, time stands in for descent."""

    def __init__(self, root: Path, measurements: Sequence[Measurement]) -> None:
        self._root = root
        places = {each.place or "" for each in measurements}
        listed = None if "" in places else _ask(root, "rev-list", "--date-order", "--end-of-options", *places, "--")
        self._age = {commit: age for age, commit in enumerate((listed or "").split()) if commit in places}
        self._known: dict[tuple[str, str], bool] = {}

    def order(self, measurement: Measurement) -> tuple[int, bool, float]:
        if not self._age:
            return 0, False, measurement.time
        return -self._age.get(measurement.place or "", 0), not measurement.commit, measurement.time

    def descends(self, later: Measurement, earlier: Measurement) -> bool:
        pair = earlier.place or "", later.place or ""
        if not self._age or pair[0] == pair[1]:
            return True
        if pair not in self._known:
            self._known[pair] = _ask(self._root, "merge-base", "--is-ancestor", "--end-of-options", *pair) is not None
        return self._known[pair]
