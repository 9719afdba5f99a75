"""The folder whose source a run speaks for, and the `.passgate/` folder in it."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from passgate._util.files import write_atomically
from passgate.engine.source import keeping
from passgate.engine.source.digests import Digests
from passgate.engine.source.git import git_folders, store_of
from passgate.engine.source.snapshots import Source
from passgate.errors import ToolError
from passgate.language import phrase, t

_README = phrase("""This folder belongs to passgate.
runs/   journals and evidence; read them, but a changed file is damaged evidence
        In a repository this is a link into git's own folder, which `git clean` leaves alone.
work/   incremental build folders; safe to delete when nothing runs
cache/  safe to delete
""")
_WAY_BACK = "checkout-path"
"""This file of the store holds the path from there to the checkout."""


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / ".passgate"
        self.work = self.state / "work"
        self._shown = self.state / "runs"

    @classmethod
    def around(cls, folder: Path | None = None) -> Workspace:
        """The repository that holds the folder; outside one, the folder itself."""
        workspace = cls._find((folder or Path.cwd()).resolve())
        workspace._protect()
        return workspace

    @classmethod
    def _find(cls, folder: Path) -> Workspace:
        for parent in (folder, *folder.parents):
            if workspace := cls.of_runs(parent):  # somebody is reading evidence, or filling in a form
                return workspace
        repositories = [parent for parent in (folder, *folder.parents) if (parent / ".git").exists()]
        for repository in repositories:
            if (repository / ".passgate").is_dir() or (store_of(repository) / "runs").is_dir():
                return cls(repository)
            if not _is_submodule(repository):
                break
        return cls(repositories[0] if repositories else folder)

    @classmethod
    def of_runs(cls, folder: Path) -> Workspace | None:
        """The workspace that keeps its runs in this folder, if one does."""
        if folder.name != "runs":
            return None
        if folder.parent.name == ".passgate":
            return cls(folder.parents[1])
        with suppress(OSError):
            return cls((folder.parent / os.fsdecode((folder.parent / _WAY_BACK).read_bytes())).resolve())
        return None

    @cached_property
    def _store(self) -> Path | None:
        """None outside a repository, and where a link of the user's own already takes the runs out of git's reach."""
        if not os.path.exists(self.root / ".git") or self.state.is_symlink():  # noqa: PTH110 (it never raises)
            return None
        store = store_of(self.root).resolve()
        if not store.parent.is_dir():
            return None
        if self._shown.is_symlink() and self._shown.is_dir():
            target = self._shown.resolve()
            if target != (store / "runs").resolve() and not (target.parent / _WAY_BACK).exists():
                return None
        return store

    @property
    def runs(self) -> Path:
        """Where the runs really are. Steps are given this path, since a `git clean` of theirs removes the link."""
        if self._store and ((self._store / "runs").is_dir() or not self._shown.is_dir()):
            return self._store / "runs"
        return self._shown

    def holds(self, folder: Path) -> bool:
        """Whether this is the folder of one of its own runs."""
        return folder.parent in (self.runs, self._shown)

    def shown(self, path: Path) -> Path:
        """The same place by way of `.passgate/runs`, if that leads there."""
        if path.is_relative_to(runs := self.runs) and path != runs:
            inside = path.relative_to(runs)
            if (self._shown / inside.parts[0]).resolve() == runs / inside.parts[0]:
                return self._shown / inside
        return path

    @cached_property
    def source(self) -> Source | None:
        return Source(self.root, self.state / "cache" / "source") if (self.root / ".git").exists() else None

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.state / "cache" / "digests")

    def _protect(self) -> None:
        """Any command of the checkout's owner brings back the link, and moves runs that lie in git's reach."""
        store = self._store
        if not store or (self._shown.is_symlink() and self._shown.resolve() == store / "runs" and self.runs.is_dir()):
            return
        with suppress(OSError, ToolError):
            has_runs = (store / "runs").is_dir() or self._shown.is_dir()
            is_owner = store.parent.stat().st_uid == os.geteuid() and os.access(store.parent, os.W_OK)
            if has_runs and is_owner and (self.state.exists() or not keeping.is_stashed(self.root)):
                self.prepare()

    def prepare(self) -> None:
        for name, content in ((".gitignore", b"*\n"), ("README", t(_README).encode())):
            if not (self.state / name).exists():
                write_atomically(self.state / name, content)
        (self.state / "cache").mkdir(exist_ok=True)
        if self._store:
            keeping.outlive_worktree(self.root)
            del self._store  # it may have become a link
        if not (store := self._store):
            if self._shown.is_symlink() and not self._shown.exists() and not self.source:  # its repository is gone
                self._shown.unlink()
            return
        (store / "runs").mkdir(parents=True, exist_ok=True)
        way_back, file = os.fsencode(os.path.relpath(self.root, store)), store / _WAY_BACK
        if not file.exists() or file.read_bytes() != way_back:
            write_atomically(file, way_back)
        if self._shown.is_symlink() or not self._shown.exists():
            keeping.link(self._shown, store / "runs")
        else:
            with suppress(OSError):  # the runs that could not be moved still work where they are
                keeping.adopt(self._shown, store / "runs")

    def run_folders(self) -> list[Path]:
        """Oldest first."""
        places = {self.runs: None} if self._shown.is_symlink() else dict.fromkeys([self._shown, self.runs])
        folders = {path.parent.name: path.parent for place in places for path in place.glob("[!.]*/journal.jsonl")}
        return sorted(folders.values(), key=lambda folder: (run_number(folder.name), folder.name))


def run_number(name: str) -> int:
    head = name.partition("-")[0]
    return int(head) if head.isdecimal() else 0


def _is_submodule(repository: Path) -> bool:
    own, shared = git_folders(repository)
    return own == shared and (repository / ".git").is_file() and "modules" in own.parts
