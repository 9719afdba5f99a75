"""What a task may read of a run and of its repository. Nothing here writes to a journal or to the source."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from passgate.engine.gates import candidates, rules
from passgate.engine.source.git import ask, fields, git, list_tree
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.history import Receipt
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run


class RunHistory:
    """What has happened in one run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.id, self.folder, self.flow, self.contains = run.id, run.folder, run.flow, run.contains
        self.started: float = run.history.start["time"]

    @property
    def receipts(self) -> Sequence[Receipt]:
        """Of the attempts at every step and in every round, rejected ones too, oldest first."""
        return tuple(self._run.history.receipts)

    @property
    def entries(self) -> Sequence[Entry]:
        return tuple(self._run.journal.entries)

    def is_intact(self, receipt: Receipt, *, with_bulk: bool = False) -> bool:
        """Whether its files are as they were recorded. With `with_bulk`, `gc` must have deleted none either."""
        return not (with_bulk and receipt.seq in self._run.history.collected) and not rules.damage(self._run, receipt)

    def same_to_a_check(self, then: str | None, now: str | None, *, same_build: bool) -> bool:
        """Whether two snapshots differ only in what no test can see."""
        return candidates.same_to_a_check(self._run, then, now, "", same_build=same_build)

    def snapshot_of(self, commit: str) -> str | None:
        source = self._run.workspace.source
        return source.of_commit(commit, self._run.scope) if source else None


class Repository:
    """The user's checkout. A `tree` is a snapshot's id. Outside git it is None, which has no files."""

    def __init__(self, root: Path | Workspace) -> None:
        self._workspace = workspace = root if isinstance(root, Workspace) else Workspace(root)
        self.root, self.work, self.cache = workspace.root, workspace.work, workspace.state / "cache"
        self.digests, self.shown = workspace.digests, workspace.shown
        self._listing = cache(partial(list_tree, self.root))

    def runs(self) -> Iterator[RunHistory]:
        """Newest first, less those that cannot be opened."""
        return map(RunHistory, Run.readable(self._workspace))

    def head(self) -> str | None:
        return self._workspace.source.head() if self._workspace.source else None

    def files(self, tree: str | None) -> list[str]:
        return list(map(os.fsdecode, self._listing(tree))) if tree else []

    def working_files(self) -> list[str]:
        """Those that git does not ignore today. This needs no snapshot, so `check` can ask for it."""
        listed = git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return list(map(os.fsdecode, fields(listed)))

    def read(self, tree: str | None, name: str, *, filters: bool = True) -> bytes | None:
        """A file as git would check it out or, without `filters`, as git holds it. None if the tree lacks it."""
        if not tree or not (entry := self._listing(tree).get(os.fsencode(name))):
            return None
        return git(
            self.root, "cat-file", *(["--filters", f"--path={name}"] if filters else ["blob"]), entry[1].decode()
        )

    def has_line_with(self, tree: str, words: Sequence[str]) -> bool:
        terms = [term for word in words for term in ("--and", "-e", word)][1:]
        return bool(ask(self.root, "grep", "--files-with-matches", "--fixed-strings", *terms, tree))

    def changed(self, old: str | None, new: str | None) -> list[str]:
        return self._workspace.source.changed(old, new) if self._workspace.source else []

    def diff(self, old: str | None, new: str | None) -> bytes:
        return self._workspace.source.diff(old, new) if self._workspace.source and old and new else b""
