"""Reads that never hang, writes that a crash leaves old or new, and locks that die with their process."""

from __future__ import annotations

import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from passgate.language import t

_FLOCK = "hhqqi4x"  # struct flock: type, whence, start, length, pid


def read_start(path: Path, size: int) -> bytes:
    """At most that many bytes. A pipe that nobody writes to is empty, where a plain `open` would wait for ever."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        return file.read(size)


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    import tempfile  # `status` seldom needs it

    with tempfile.TemporaryDirectory(prefix="passgate-") as folder:
        yield Path(folder)


def lock_range(descriptor: int, command: int, kind: int = fcntl.F_WRLCK, start: int = 0, length: int = 0) -> int | None:
    """Open-file locks, since they can be looked at without being taken: `status` must never turn a writer away.

    A look returns the start of a lock that is in the way, if one is.
    """
    answer = fcntl.fcntl(descriptor, command, struct.pack(_FLOCK, kind, os.SEEK_SET, start, length, 0))
    kind, _, found, _, _ = struct.unpack(_FLOCK, answer)
    return None if kind == fcntl.F_UNLCK else int(found)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return lock_range(file.fileno(), fcntl.F_OFD_GETLK) is not None
    except FileNotFoundError:
        return False


@contextmanager
def locked(path: Path, holder: str = "", busy: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Hold a lock. If somebody has it, `busy` is told who: it raises to give up, or returns to wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            lock_range(descriptor, fcntl.F_OFD_SETLK)
        except (BlockingIOError, PermissionError):
            busy(os.pread(descriptor, 512, 0).decode(errors="replace").strip() or t("another process"))
            lock_range(descriptor, fcntl.F_OFD_SETLKW)
        with suppress(OSError):  # on a full disk the lock still works, without its holder's name
            os.pwrite(descriptor, os.fsencode(holder)[:511].ljust(511) + b"\n", 0)
        yield
    finally:
        os.close(descriptor)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
