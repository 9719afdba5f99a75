"""Files' digests, cached by inode, size, mtime and ctime. A program can put an mtime back, but not a ctime."""

from __future__ import annotations

import hashlib
import json
import marshal
import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from passgate._util.files import write_atomically
from passgate.engine.source.scope import is_litter

Signature = tuple[int, int, int, int]

ABSENT = 0
_UNKNOWN = -1  # which no hash is
TICK_NS = 20_000_000
"""File times are no finer than this."""
_WORTH_WAITING_BYTES = 8 << 20
signature: Callable[[os.stat_result], Signature] = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


def settled(status: os.stat_result, now_ns: int) -> bool:
    """Whether another write would be sure to change the ctime. File clocks tick coarsely, some in whole seconds."""
    whole_seconds = status.st_ctime_ns % 1_000_000_000 == 0
    return now_ns - status.st_ctime_ns > (2_000_000_000 if whole_seconds else TICK_NS)


def stamp(status: os.stat_result) -> int:
    """The signature as one number, since tens of thousands of those load and compare quickly."""
    return hash(signature(status))


def stamps(folder: str | Path, names: Iterable[str | bytes], *, follow: bool = False) -> list[int]:
    """The stamp of each name in a folder. This loop is most of what `status` costs."""
    found = []
    look, descriptor = os.stat if follow else os.lstat, os.open(folder, os.O_PATH)
    try:
        for name in names:
            try:
                found.append(hash(signature(look(name, dir_fd=descriptor))))
            except (FileNotFoundError, NotADirectoryError):
                found.append(ABSENT)
            except OSError:
                found.append(_UNKNOWN)
    finally:
        os.close(descriptor)
    return found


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


def write_record(path: Path, record: dict[Any, Any]) -> None:
    """For `load_cache` to read."""
    data = marshal.dumps(record, 2)  # later versions spend most of their time on finding repeats
    write_atomically(path, _checksum(data) + data)


def save_cache(path: Path, cache: dict[Any, Any]) -> None:
    with suppress(OSError):  # a full or read-only disk costs only speed
        if path.parent.is_dir():  # merely looking at a copied run must leave nothing in the reader's repository
            write_record(path, cache)


def walk(
    folder: str, prefix: str = "", leave_out: tuple[str, ...] = (), stamped: dict[str, int | None] | None = None
) -> Iterator[tuple[str, str]]:
    """(relative name, path) of everything but folders. Links to folders are not followed.

    `stamped` is given each folder's stamp from before it was listed, or None if that is too new to be trusted.
    """
    with suppress(FileNotFoundError, NotADirectoryError):
        if stamped is not None:
            now, status = time.time_ns(), Path(folder).stat()
            stamped[prefix or "."] = stamp(status) if settled(status, now) else None
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in leave_out:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from walk(entry.path, f"{prefix}{entry.name}/", leave_out, stamped)
                else:
                    yield prefix + entry.name, entry.path


class Digests:
    def __init__(self, cache_file: Path | None = None) -> None:
        """With no cache file, every byte is read."""
        self._file = cache_file
        cache = load_cache(cache_file) if cache_file else {}
        self._files: dict[str, tuple[int, str]] = cache.get("files", {})
        self._folders: dict[str, tuple[list[str], list[int | None], list[str]]] = cache.get("folders", {})
        """Names, stamps and digests. The names go on with its folders, whose stamps show that a file was added."""
        self._in_folders: dict[str, tuple[int, str]] = {}
        """Like `_files`, but not saved."""
        self._changed = False

    def file(self, path: str | Path) -> str | None:
        """SHA-256 of the content, through links; None if there is no readable regular file."""
        key = os.fspath(path)
        trusted, digest = self._read(key)
        if trusted and digest and self._files.get(key) != (trusted, digest):
            self._files[key], self._changed = (trusted, digest), True
        return digest

    def _read(self, path: str) -> tuple[int | None, str | None]:
        """The digest, after the stamp if another write would be sure to change that."""
        try:
            status = os.stat(path)  # noqa: PTH116 (pathlib doubles the cost on large inputs)
            if not stat.S_ISREG(status.st_mode):
                return None, None
            for cached in (self._files.get(path), self._in_folders.get(path)):
                if cached and cached[0] == stamp(status):
                    return cached
            if status.st_size > _WORTH_WAITING_BYTES and not settled(status, time.time_ns()):
                time.sleep(TICK_NS / 1e9)
            now = time.time_ns()
            with Path(path).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return None, None
        return stamp(status) if settled(status, now) else None, digest

    def folder(self, path: str | Path) -> dict[str, str]:
        key = os.fspath(path)
        names, then, digests = self._folders.get(key, ([], [], []))
        with suppress(OSError):
            if names and stamps(key, names, follow=True) == then:
                return dict(zip(names, digests, strict=False))
        for name, trusted, digest in zip(names, then, digests, strict=False):
            if trusted:
                self._in_folders[f"{key}/{name}"] = trusted, digest
        folders: dict[str, int | None] = {}
        files: dict[str, tuple[int | None, str]] = {}
        for name, file in sorted(walk(key, stamped=folders)):
            trusted, read = self._read(file)
            files[name] = trusted, read or _special(Path(file))
            if trusted and read:
                self._in_folders[file] = trusted, read
        now = [*(trusted for trusted, _ in files.values()), *folders.values()]
        record = [*files, *folders], now, [digest for _, digest in files.values()]
        self._changed |= record != (names, then, digests)
        self._folders[key] = record
        return {name: digest for name, (_, digest) in files.items()}

    def path(self, path: Path) -> str | None:
        """One digest for an input: a file, or a folder less what git, passgate, editors and Python keep in it."""
        if not path.is_dir():
            return self.file(path)
        files = (each for each in walk(str(path), leave_out=(".git", ".passgate")) if not is_litter(each[0]))
        return of_value({name: self.file(file) or _special(Path(file)) for name, file in files})

    @contextmanager
    def saved_once(self) -> Iterator[None]:
        """At the end of the block, however often it asks."""
        file, self._file = self._file, None
        try:
            yield
        finally:
            self._file = file
        self.save()

    def save(self) -> None:
        if self._file and self._changed:
            folders = {key: record for key, record in self._folders.items() if os.path.lexists(key)}
            save_cache(self._file, {"files": self._files, "folders": folders})
            self._changed = False


def _special(path: Path) -> str:
    return f"link:{path.readlink()}" if path.is_symlink() else "unreadable"
