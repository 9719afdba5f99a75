"""No two measurements overlap on a machine, whoever runs them and in whichever repository.

The lock is an `flock` on one file, in which its holder signs. The queue is in the same file: whoever asks takes a
ticket, a read lock on the byte whose offset is the time of asking. So it needs no right to write, can be looked at
without being joined, and never holds a dead process's place.
"""

from __future__ import annotations

import fcntl
import json
import os
import pwd
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from passgate._util.durations import moment
from passgate._util.files import lock_range, try_lock, write_atomically
from passgate.engine.process.owners import end_orphans, mark, owner
from passgate.errors import InputError
from passgate.language import sentences, t

# Not $TMPDIR, which often differs between users.
_LOCK = "/tmp/passgate-measurement.lock"
_SIGNED = b"run "

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 3.0
"""How long the machine is left free for each waiter ahead, who may have been suspended with Ctrl-Z."""

_held: list[int] = []


@dataclass(frozen=True)
class Holder:
    run: str
    step: str
    repository: str
    user: str
    pid: int
    since: float

    def __str__(self) -> str:
        step = self.step and t(" at '{}'", self.step)
        where = self.repository and t(" in {}", self.repository)
        who = t("by {} (process {}), since {}", self.user, self.pid, moment(self.since))
        return t("run {run}{step}{where}, {who}", run=self.run, step=step, where=where, who=who)


@dataclass(frozen=True)
class Wait:
    holder: Holder | None
    """None if it could not sign the lock's file."""
    ahead: int
    """The other waiters that come first."""
    since: float

    def __str__(self) -> str:
        ahead = t("{0:# more is|# more are} ahead in the queue.", self.ahead) if self.ahead else ""
        holder = str(self.holder or t("it has left no name"))
        return sentences([t("Waiting for another measurement on this machine: {}.", holder), ahead])


def _user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # a container's user often has no name
        return f"uid {os.geteuid()}"


@dataclass(frozen=True)
class _Signature:
    holder: Holder
    ticket: int
    owner: str


class _LockFile:
    def __init__(self, path: str) -> None:
        try:
            self.descriptor = _open(path)
        except OSError as error:
            problem = t("The measurement lock {} cannot be opened: {}.", path, error.strerror)
            raise InputError(sentences([problem, t("Name another file in PASSGATE_MEASUREMENT_LOCK.")])) from error
        self.ticket = time.time_ns()
        with suppress(OSError):  # the lock works without its queue
            lock_range(self.descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, self.ticket, 1)

    def tickets(self, start: int, end: int) -> list[int]:
        """Other processes' tickets in that range. The kernel names one at a time, in no order."""
        found = lock_range(self.descriptor, fcntl.F_OFD_GETLK, start=start, length=end - start) if start < end else None
        if found is None or found < start:
            return []
        return [*self.tickets(start, found), found, *self.tickets(found + 1, end)]

    def signature(self) -> _Signature | None:
        """Anybody may have written anything there."""
        try:
            fields = json.loads(os.pread(self.descriptor, 1 << 16, len(_SIGNED)))
            words = (str(fields[key]) for key in ("run", "step", "repository", "user"))
            run, step, repository, user = (" ".join(word.splitlines()) for word in words)
            holder = Holder(run, step, repository, user, int(fields["pid"]), float(fields["since"]))
            moment(holder.since)
            found = _Signature(holder, int(fields["ticket"]), fields["owner"])
            return found if 0 < found.ticket < (1 << 63) - 1 and re.fullmatch(r"\d{1,9}_\w+", found.owner) else None
        except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
            return None

    def sign(self, text: bytes) -> None:
        """Unless the file cannot be written, or holds something else."""
        with suppress(OSError):
            if os.pread(self.descriptor, len(_SIGNED), 0) in (b"", _SIGNED):
                os.ftruncate(self.descriptor, 0)
                os.pwrite(self.descriptor, text, 0)

    def close(self) -> None:
        """Closing alone would leave it with any daemon that a workload has started."""
        with suppress(OSError):
            lock_range(self.descriptor, fcntl.F_OFD_SETLK, fcntl.F_UNLCK, self.ticket, 1)
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        os.close(self.descriptor)


def _open(path: str) -> int:
    try:  # O_CREAT is refused on another user's file in a sticky folder
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except PermissionError:  # a file can be locked without the right to write it
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            return _open(path)
        with suppress(PermissionError):
            os.fchmod(descriptor, 0o666)
        return descriptor


def held() -> list[int]:
    """The descriptors for a command to inherit, so that if passgate is killed the lock lasts as long as the command."""
    return list(_held)


def _queue(lock: _LockFile, env: Mapping[str, str], tell: Callable[[Wait], None]) -> bool:
    """Wait for the lock. False if its holder started this process, which is then part of that measurement."""
    since, told, last_in_use = round(time.time(), 3), None, time.monotonic()
    while True:
        signed = lock.signature()
        if signed and not lock.tickets(signed.ticket, signed.ticket + 1):
            signed = None
        if signed and mark(signed.owner) in env:
            return False
        if signed:
            last_in_use = time.monotonic()
        ahead = sum(not signed or ticket != signed.ticket for ticket in lock.tickets(0, lock.ticket))
        free_for = time.monotonic() - last_in_use
        if free_for >= ahead * _PATIENCE_SECONDS and try_lock(lock.descriptor):
            return True
        # Between two holders there is no name for a moment, which is not worth a line.
        wait = Wait(signed.holder, ahead, since) if signed else Wait(None, max(0, ahead - 1), since)
        if wait != told and (signed or free_for > _PATIENCE_SECONDS):
            tell(told := wait)
        time.sleep(_POLL_SECONDS)


@contextmanager
def alone(
    run: str,
    env: Mapping[str, str],
    say: Callable[[str], None],
    *,
    step: str = "",
    repository: str = "",
    notice: Path | None = None,
) -> Iterator[None]:
    """`run`, `step` and `repository` tell those who wait who has the machine. `notice` is for `waiting` to read."""

    def tell(wait: Wait) -> None:
        if notice:
            with suppress(OSError):
                write_atomically(notice, json.dumps({"owner": owner(), **asdict(wait)}).encode())
        say(str(wait))

    lock = _LockFile(env.get("PASSGATE_MEASUREMENT_LOCK") or _LOCK)
    try:
        try:
            taken = _queue(lock, env, tell)
        finally:
            if notice:
                with suppress(OSError):
                    notice.unlink()
        if not taken:
            yield
            return
        if killed := lock.signature():  # one that ends in good order takes its name away
            end_orphans(killed.owner)
        holder = Holder(run, step, repository, _user(), os.getpid(), round(time.time(), 3))
        lock.sign(_SIGNED + json.dumps({**asdict(holder), "ticket": lock.ticket, "owner": owner()}).encode())
        _held.append(lock.descriptor)
        try:
            yield
        finally:
            _held.remove(lock.descriptor)
            lock.sign(b"")
    finally:
        lock.close()


def notice_of(state: Path, run: str) -> Path:
    """Where a run that queues says so. `state` is its repository's `.passgate/`."""
    return state / "cache" / "queued" / run


def waiting(notice: Path, owner: str) -> Wait | None:
    """What that process waits for, if it does."""
    try:
        fields = json.loads(notice.read_bytes())
        wait = Wait(fields["holder"] and Holder(**fields["holder"]), fields["ahead"], fields["since"])
        return wait if fields["owner"] == owner else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
