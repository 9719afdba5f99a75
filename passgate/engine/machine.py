"""No two measurements overlap on a machine, whoever runs them and in whichever repository."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from passgate.errors import InputError

# Not $TMPDIR, which often differs between users.
_LOCK = "/tmp/passgate-measurement.lock"


def _open(path: str) -> int:
    try:  # O_CREAT is refused on another user's file in a sticky folder
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except PermissionError:  # a file can be locked without the right to write it
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_CREAT, 0o666)
        with suppress(PermissionError):
            os.fchmod(descriptor, 0o666)
        return descriptor


def _sign(descriptor: int, holder: str) -> None:
    """Say who holds the lock, unless the file cannot be written or holds something else."""
    with suppress(OSError):
        if os.pread(descriptor, 4, 0) in (b"", b"run "):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, os.fsencode(holder))


@contextmanager
def alone(run: str, env: Mapping[str, str], say: Callable[[str], None]) -> Iterator[None]:
    """`run` tells those who wait which run has the machine."""
    path = env.get("PASSGATE_MEASUREMENT_LOCK") or _LOCK
    try:
        descriptor = _open(path)
    except OSError as error:
        raise InputError(
            f"The measurement lock {path} cannot be opened: {error.strerror}. "
            "Name another file in PASSGATE_MEASUREMENT_LOCK."
        ) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(descriptor, 512, 0).decode(errors="replace").strip()
            say(f"Waiting for another measurement on this machine: {holder}")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _sign(descriptor, f"run {run}, process {os.getpid()}")
        yield
    finally:
        os.close(descriptor)
