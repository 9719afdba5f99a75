"""Child processes: each in its own process group, under a time limit, and never outliving passgate."""

from __future__ import annotations

import marshal
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, Any, Literal

from passgate.engine.process import _watchdog, measurement_lock
from passgate.engine.process.capture import captured
from passgate.engine.process.owners import mark, owner
from passgate.errors import ToolError
from passgate.language import listed, t
from passgate.masking import mask

GRACE_SECONDS = {signal.SIGINT: 10.0, signal.SIGTERM: 5.0, signal.SIGKILL: 5.0}
"""At a time limit each signal is sent in turn, and given this long."""
MAX_OUTPUT_BYTES = 4 << 30

Ending = Literal["finished", "timeout", "stopped", "killed", "crashed"]

_POLL_SECONDS = 0.2
_OWN_FAULTS = {"SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS"}
_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    """`timeout` and `stopped` are passgate's doing, `killed` is somebody else's, and `crashed` is its own."""
    exit_code: int | None
    signal: str | None
    sent: list[str]
    limit: float | None
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    busiest_thread: list[float] | None = None
    """In a measurement: the seconds for which that thread ran, waited for a core, and was blocked."""

    @property
    def ok(self) -> bool:
        return self.ending == "finished" and self.exit_code == 0

    def describe(self) -> str:
        if self.ending == "killed":
            killed = t("was killed by {}, which passgate did not send", self.signal)
            return t("{} (out of memory?)", killed) if self.signal == "SIGKILL" else killed
        return {
            "finished": t("exited with code {}", self.exit_code),
            "timeout": t("reached its time limit of {:g} s and was sent {}", self.limit or 0, listed(self.sent)),
            "stopped": t("was stopped once its work was done"),
            "crashed": t("crashed with {}", self.signal),
        }[self.ending]


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    limit: float | None = None,
    stop_when: Callable[[], bool] | None = None,
    tick: Callable[[], None] | None = None,
    masked: bool = True,
    stdout: Path | None = None,
    own_watchdog: bool = True,
) -> Outcome:
    """Run a command and append its masked output to `log`, or its standard output to `stdout` if that is given.

    When this returns or raises, all that it started is gone. Without its own watchdog, which is for use within
    `one_watchdog`, that holds for its process group, and its peak memory is not known.
    """
    if any("\0" in word for word in argv):
        raise ToolError(t("the command holds a NUL, which no program can be given. Fix the value it came from."))
    mask.learn([list(argv), dict(env)])
    secrets = mask.current() if masked else mask.Mask((), shapes=False)
    with captured(log, secrets) as output, captured(stdout, secrets) if stdout else nullcontext(output) as printed:
        child = (_Child if own_watchdog else _DirectChild)(argv, cwd, env, printed.raw, output.raw)
        try:
            deadline = time.monotonic() + limit if limit else float("inf")
            cause: Ending | None = None
            while not cause and not child.wait(min(_POLL_SECONDS, max(0.0, deadline - time.monotonic()))):
                if max(output.size(), printed.size()) > MAX_OUTPUT_BYTES:
                    most = MAX_OUTPUT_BYTES >> 30
                    raise ToolError(t("{} printed over the limit of {} GiB. Reduce its output.", argv[0], most))
                output.copy_some()
                with suppress(FileNotFoundError):
                    if tick:
                        tick()
                cause = "stopped" if stop_when and stop_when() else "timeout" if time.monotonic() >= deadline else None
            sent = child.end(GRACE_SECONDS) if cause else []
        except KeyboardInterrupt:
            child.end({signal.SIGINT: 1.0})  # long enough for make to delete a half-written object file
            raise
        finally:
            child.close()
    if not log.exists():  # some commands begin by emptying their output folder
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()
    if not child.report:
        raise ToolError(t("{} does not end, even after SIGKILL. See what process {} waits for.", argv[0], child.pid))
    return _outcome(child.report, cause, sent, limit)


@contextmanager
def one_watchdog(cwd: Path) -> Iterator[None]:
    """One watchdog for many short commands, since starting one takes longer than they do. It ends what they leave."""
    with Path(os.devnull).open("wb") as nowhere:
        idle = _Child(["sleep", "100000000"], cwd, {"PATH": os.defpath}, nowhere, nowhere)
    try:
        idle.wait(0)
        yield
    finally:
        idle.close()


def _outcome(report: list[str], cause: Ending | None, sent: list[str], limit: float | None) -> Outcome:
    code = int(report[0])
    # A shell reports its child's death by a signal as 128 plus the number.
    number = -code if code < 0 else code - 128 if code - 128 in _FROM_OUTSIDE else 0
    name = next((known.name for known in signal.Signals if known == number), f"SIG{number}") if number else None
    ending = cause or ("finished" if not name else "crashed" if name in _OWN_FAULTS else "killed")
    wall, cpu = (round(float(figure), 6) for figure in report[1:3])
    busiest = [round(float(figure), 6) for figure in report[4:]] or None
    return Outcome(ending, code if code >= 0 else None, name, sent, limit, wall, cpu, int(report[3]), busiest)


def _cannot_run(name: str, number: int) -> ToolError:
    return ToolError(t("cannot run '{}': {}. Install it, or fix its name.", name, os.strerror(number)))


def _spawn(argv: Sequence[str], cwd: Path, out: IO[bytes], err: IO[bytes], **more: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(argv, cwd=cwd, stdin=DEVNULL, stdout=out, stderr=err, start_new_session=True, **more)


class _Child:
    """A command under its watchdog."""

    def __init__(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdout: IO[bytes], stderr: IO[bytes]
    ) -> None:
        self._name = argv[0]
        self.pid = 0
        self.report: list[str] = []
        lifeline, self._lifeline = os.pipe()
        reports, report = os.pipe()
        self._reports = os.fdopen(reports, "rb", buffering=0)
        command = [sys.executable, "-I", "-S", _watchdog.__file__, str(lifeline), str(report), mark(owner())]
        try:
            held = measurement_lock.held()  # the machine is not free until they are gone
            command += [str(int(bool(held))), *argv]
            self._process = _spawn(command, cwd, stdout, stderr, pass_fds=(lifeline, report, *held))
        finally:
            os.close(lifeline)
            os.close(report)
        with suppress(BrokenPipeError), os.fdopen(self._lifeline, "wb", closefd=False) as pipe:
            marshal.dump(dict(env), pipe)

    def wait(self, seconds: float) -> bool:
        """Whether the command has ended, after waiting that long for it."""
        while not self.report and select.select([self._reports], [], [], seconds if self.pid else None)[0]:
            word, *rest = self._reports.readline().decode().split() or ["lost"]
            if word == "started":
                self.pid = int(rest[0])
            elif word == "ended":
                self.report = rest
            elif word == "error":
                raise _cannot_run(self._name, int(rest[0]))
            else:
                self.report = [str(-signal.SIGKILL), "0", "0", "0"]
        return bool(self.report)

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            if self.pid:
                os.killpg(self.pid, number)
                return True
        return False

    def _group_lives(self) -> bool:
        """Zombies do not count: a container's first process may never reap them."""
        for status in Path("/proc").glob("[0-9]*/stat") if self._signal(0) else ():
            with suppress(OSError, ValueError):
                state, _, group = status.read_bytes().rpartition(b")")[2].split()[:3]
                if int(group) == self.pid and state != b"Z":
                    return True
        return False

    def end(self, graces: Mapping[signal.Signals, float]) -> list[str]:
        sent = []
        for number, grace in graces.items():
            self._signal(number)
            sent.append(number.name)
            deadline = time.monotonic() + grace
            while time.monotonic() < deadline:
                if self.wait(0.02):
                    if not self._group_lives():
                        return sent
                    time.sleep(0.02)
        return sent

    def close(self) -> None:
        os.close(self._lifeline)
        with suppress(subprocess.TimeoutExpired):
            self._reports.close()
            if self._process.wait(None if self.report else 10):  # the watchdog was killed before it could tidy up
                self._signal(signal.SIGKILL)
                _watchdog.sweep(mark(owner()))


class _DirectChild(_Child):
    """A command that passgate waits for itself. Its mark lets any watchdog find it."""

    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdout: IO[bytes], stderr: IO[bytes]):
        self.report, self._began = [], time.monotonic()
        try:
            self._process = _spawn(argv, cwd, stdout, stderr, env={**env, mark(owner()): "1"})
        except OSError as error:
            raise _cannot_run(argv[0], error.errno or 0) from error
        self.pid = self._process.pid

    def wait(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            if not self.report:
                self.report = [str(self._process.wait(seconds)), str(time.monotonic() - self._began), "0", "0"]
        return bool(self.report)

    def end(self, graces: Mapping[signal.Signals, float]) -> list[str]:
        """It ignores what passgate ignores, such as SIGINT in a shell's background job, so that is not waited for."""
        return super().end({each: grace for each, grace in graces.items() if signal.getsignal(each) != signal.SIG_IGN})

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()
