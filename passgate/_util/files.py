"""Writing files so that a crash leaves the old content or the new, and locks that die with their process."""

from __future__ import annotations

import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FLOCK = "hhqqi4x"  # struct flock: type, whence, start, length, pid


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _request(descriptor: int, command: int) -> int:
    """Open-file locks, since they can be looked at without being taken: `status` must never turn a writer away."""
    answer = fcntl.fcntl(descriptor, command, struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    return int(struct.unpack(_FLOCK, answer)[0])


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _request(file.fileno(), fcntl.F_OFD_GETLK) != fcntl.F_UNLCK
    except FileNotFoundError:
        return False


@contextmanager
def locked(path: Path, holder: str, busy: Callable[[str], None]) -> Iterator[None]:
    """Hold a lock. If somebody has it, `busy` is told who: it raises to give up, or returns to wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            _request(descriptor, fcntl.F_OFD_SETLK)
        except (BlockingIOError, PermissionError):
            busy(os.pread(descriptor, 512, 0).decode(errors="replace").strip() or "another process")
            _request(descriptor, fcntl.F_OFD_SETLKW)
        with suppress(OSError):  # on a full disk the lock still works, without its holder's name
            os.pwrite(descriptor, os.fsencode(holder)[:511].ljust(511) + b"\n", 0)
        yield
    finally:
        os.close(descriptor)
