"""Runs perf: how to record, whether recording works here, and reading a recording back."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any, Literal

from passgate.analysis.profile.script import COUNTERS, read_script
from passgate.errors import InputError, PassgateError, ToolError
from passgate.language import phrase, sentences, t

_INSTALL = phrase("Install it: `apt-get install linux-perf` on Debian, `linux-tools-generic` on Ubuntu, else `perf`.")
# perf's default of 8 kB of stack often ends before the Pass's frame in unoptimised C++.
_CALL_GRAPHS = {"fp": "fp", "dwarf": "dwarf,16384"}
_BUSY = "import time\nend = time.process_time() + 0.05\nwhile time.process_time() < end: pass"  # not a message


@dataclass(frozen=True)
class PerfSupport:
    usable: bool
    counters: bool
    why: str
    """What is missing and the way on; empty when nothing is."""


def record_command(output: Path, stacks: Literal["fp", "dwarf"], frequency: int, counters: bool) -> list[str]:
    """The words to put before a command to profile it. cpu-clock is always recorded, as its period is a time."""
    if stacks not in _CALL_GRAPHS:
        raise InputError(t("stacks must be fp or dwarf, not '{}'.", stacks))
    if frequency < 1:
        raise InputError(t("the sampling frequency must be at least 1 Hz, not {}.", frequency))
    events = ",".join(["cpu-clock", *(COUNTERS if counters else ())])
    return [
        *("perf", "record", "--no-buildid-cache", "--no-buildid", "-e", events, "-F", str(frequency)),
        *("--call-graph", _CALL_GRAPHS[stacks], "-o", str(output.absolute()), "--"),
    ]


def _environment() -> dict[str, str]:
    # perf would ask these servers for the symbols of every stripped library.
    return {**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C"}


def complaint(stderr: bytes, exit_code: int) -> str:
    return shorten(stderr.decode(errors="replace"), 300) or t("exit code {}", exit_code)


def run_briefly(under: list[str]) -> subprocess.CompletedProcess[bytes]:
    """A moment's work under a profiler."""
    command = [*under, sys.executable, "-ISc", _BUSY]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=_environment(), timeout=60)


@contextmanager
def script_lines(path: Path) -> Iterator[Iterator[str]]:
    """The text of `perf script` for a recording, as it is made."""
    if not shutil.which("perf"):
        raise ToolError(t("reading {} needs perf. {} Or run `perf script` where it was recorded.", path, t(_INSTALL)))
    # --no-inline: expanding inlined calls is several times slower, and gives frames without scope or module.
    # --force: a recording made with sudo, or copied here, has another owner.
    command = ["perf", "script", "--header", "--no-inline", "--force", "-i", str(path.absolute())]
    reading: dict[str, Any] = {"stdout": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=errors, env=_environment(), **reading) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except BaseException:
            process.kill()
            raise
        if process.wait():
            errors.seek(0)
            way_on = t("A recording is damaged when perf is killed or the disk fills. Record it again.")
            cause = complaint(errors.read(), process.returncode)
            raise InputError(t("perf cannot read {}: {}\n{}", path, cause, way_on))


def _failure(counters: bool) -> str:
    """Why a short recording failed, or nothing if it gave samples."""
    with tempfile.TemporaryDirectory(prefix="passgate-perf-") as folder:
        data = Path(folder, "perf.data")
        try:
            if (done := run_briefly(record_command(data, "fp", 999, counters))).returncode:
                return complaint(done.stderr, done.returncode)
            with script_lines(data) as lines:
                profile = read_script(lines, data)
        except (OSError, subprocess.TimeoutExpired, PassgateError) as error:
            return str(error)
    # Some virtual machines accept the counters and then never count.
    return "" if profile.samples and (not counters or profile.counters.get("instructions")) else t("it took no samples")


def probe() -> PerfSupport:
    """Find out what perf can do here, by recording a moment's work."""
    if not shutil.which("perf"):
        return PerfSupport(False, False, t("perf is not on PATH. {}", t(_INSTALL)))
    if not _failure(counters=True):
        return PerfSupport(True, True, "")
    if failure := _failure(counters=False):
        way_on = t("Allow it with `sudo sysctl kernel.perf_event_paranoid=2`; a container needs `--cap-add PERFMON`.")
        return PerfSupport(False, False, t("perf cannot record here ({}). {}", failure, way_on))
    lack = t("perf has no hardware counters here, as in most virtual machines.")
    way_on = t("Profiles use the CPU clock; for cycles, instructions and cache misses, run on a host that has them.")
    return PerfSupport(True, False, sentences([lack, way_on]))
