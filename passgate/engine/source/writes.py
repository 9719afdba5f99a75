"""Writes to source files that no snapshot shows, and that would leave a build with objects of another source.

Two snapshots agree if a change was made and undone between them, though a compiler may have read it. And make and
ninja go by mtime, so they keep the object of a file that came back with an old one, or that changed while it was being
compiled.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from passgate.engine.source import digests
from passgate.engine.source.digests import TICK_NS
from passgate.engine.source.workspace import Workspace

_MANY = 20
"""If only the ctime of more files than this has moved, that was no edit, but hard links, chmod or a backup."""


class WriteWatch:
    """Watches the files of the latest snapshot during one step."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = os.fsencode(workspace.root) + b"/"
        self._record = workspace.work / "source-as-last-read"
        self._paths = workspace.source.paths if workspace.source else frozenset()
        self._seen: dict[bytes, digests.Signature] = {}
        self.written: list[str] = []
        """The files that were written while the step ran."""

    def __enter__(self) -> None:
        """Touch each file that has changed since the last step began, unless it is newer than all that step wrote."""
        last = digests.load_cache(self._record)
        self._seen = self._look(self._paths)
        then, ended = last.get("files", self._seen), last.get("ended")
        changed = [*_written(then, self._seen), *(self._seen.keys() - then.keys())]
        self.touch(os.fsdecode(path) for path in changed if not ended or self._seen[path][2] <= ended)

    def touch(self, names: Iterable[str]) -> None:
        """Have build tools take these files for changed."""
        paths = [path for path in map(os.fsencode, names) if path in self._seen]
        if paths:
            time.sleep(TICK_NS / 1e9)  # or they might get the very mtime of an object that was just written
        for path in paths:
            with suppress(OSError):
                os.utime(self._root + path, follow_symlinks=False)
        self._seen |= self._look(paths)
        if any(time.time_ns() - each[3] < TICK_NS for each in self._seen.values()):
            time.sleep(TICK_NS / 1e9)  # so that a further write is sure to move the ctime
        self._save(None)

    def __exit__(self, *_: object) -> None:
        now = self._look(self._paths)
        written = _written(self._seen, now)
        self._seen |= now | {path: self._seen[path] for path in written}
        self._save(time.time_ns())
        self.written = sorted(map(os.fsdecode, written))

    def _look(self, paths: Iterable[bytes]) -> dict[bytes, digests.Signature]:
        found = {}
        for path in paths:
            with suppress(OSError):
                found[path] = digests.signature(os.lstat(self._root + path))
        return found

    def _save(self, ended: int | None) -> None:
        if self._paths:
            self._record.parent.mkdir(parents=True, exist_ok=True)
            digests.save_cache(self._record, {"files": self._seen, "ended": ended})


def _written(then: dict[bytes, digests.Signature], now: dict[bytes, digests.Signature]) -> list[bytes]:
    moved = [path for path, signature in now.items() if then.get(path, signature) != signature]
    plainly = [path for path in moved if then[path][:3] != now[path][:3]]
    return plainly if len(moved) - len(plainly) > _MANY else moved
