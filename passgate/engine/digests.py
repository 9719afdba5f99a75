"""Files' digests, cached by inode, size, mtime and ctime. A program can put an mtime back, but not a ctime."""

from __future__ import annotations

import hashlib
import json
import marshal
import os
import stat
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from passgate.engine.files import write_atomically
from passgate.engine.scope import is_litter

Signature = tuple[int, int, int, int]

_TICK_NS = 20_000_000
_WORTH_WAITING_BYTES = 8 << 20


signature: Callable[[os.stat_result], Signature] = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


def settled(status: os.stat_result, now_ns: int) -> bool:
    """Whether another write would be sure to change the ctime. File clocks tick coarsely, some in whole seconds."""
    whole_seconds = status.st_ctime_ns % 1_000_000_000 == 0
    return now_ns - status.st_ctime_ns > (2_000_000_000 if whole_seconds else _TICK_NS)


def of_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def load_cache(path: Path) -> dict[Any, Any]:
    """Empty if the file is missing or damaged."""
    try:
        data = memoryview(path.read_bytes())
        cache = marshal.loads(data[4:]) if data[:4] == _checksum(data[4:]) else None
    except (OSError, EOFError, ValueError, TypeError):
        return {}
    return cache if isinstance(cache, dict) else {}


def save_cache(path: Path, cache: dict[Any, Any]) -> None:
    with suppress(OSError):  # a full or read-only disk costs only speed
        if path.parent.is_dir():  # merely looking at a copied run must leave nothing in the reader's repository
            data = marshal.dumps(cache, 2)  # later versions spend most of their time on finding repeats
            write_atomically(path, _checksum(data) + data)


def walk(folder: str, prefix: str = "", leave_out: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """(relative name, path) of everything but folders. Links to folders are not followed."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in leave_out:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{prefix}{entry.name}/", leave_out)
            else:
                yield prefix + entry.name, entry.path


class Digests:
    def __init__(self, cache_file: Path | None = None) -> None:
        """With no cache file, every byte is read."""
        self._file = cache_file
        self._cache: dict[str, tuple[Signature, str]] = load_cache(cache_file) if cache_file else {}
        self._changed = False

    def file(self, path: str | Path) -> str | None:
        """SHA-256 of the content, through links; None if there is no readable regular file."""
        key = os.fspath(path)
        try:
            status = os.stat(key)  # noqa: PTH116 (pathlib doubles the cost of `status` on large evidence)
            if not stat.S_ISREG(status.st_mode):
                return None
            cached = self._cache.get(key)
            if cached and cached[0] == signature(status):
                return cached[1]
            if status.st_size > _WORTH_WAITING_BYTES and not settled(status, time.time_ns()):
                time.sleep(_TICK_NS / 1e9)
            now = time.time_ns()
            with Path(key).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return None
        if settled(status, now):
            self._cache[key] = signature(status), digest
            self._changed = True
        return digest

    def folder(self, path: Path) -> dict[str, str]:
        return {name: self.file(file) or _special(Path(file)) for name, file in sorted(walk(str(path)))}

    def path(self, path: Path) -> str | None:
        """One digest for an input: a file, or a folder less what git, passgate, editors and Python keep in it."""
        if not path.is_dir():
            return self.file(path)
        files = (each for each in walk(str(path), leave_out=(".git", ".passgate")) if not is_litter(each[0]))
        return of_value({name: self.file(file) or _special(Path(file)) for name, file in files})

    def save(self) -> None:
        if self._file and self._changed:
            save_cache(self._file, self._cache)
            self._changed = False


def _special(path: Path) -> str:
    return f"link:{path.readlink()}" if path.is_symlink() else "unreadable"
