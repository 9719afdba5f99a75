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
from typing import Literal

from passgate.analysis.profile.script import COUNTERS, read_script
from passgate.errors import InputError, PassgateError, ToolError

_INSTALL = "Install it: `apt-get install linux-perf` on Debian, `linux-tools-generic` on Ubuntu, `perf` elsewhere."
# perf's default of 8 kB of stack often ends before the Pass's frame in unoptimised C++.
_CALL_GRAPHS = {"fp": "fp", "dwarf": "dwarf,16384"}
_BUSY = "import time\nend = time.process_time() + 0.03\nwhile time.process_time() < end: pass"


@dataclass(frozen=True)
class PerfSupport:
    usable: bool
    counters: bool
    why: str
    """What is missing and the way on; empty when nothing is."""


def record_command(output: Path, stacks: Literal["fp", "dwarf"], frequency: int, counters: bool) -> list[str]:
    """The words to put before a command to profile it. cpu-clock is always recorded, as its period is a time."""
    if stacks not in _CALL_GRAPHS:
        raise InputError(f"stacks must be fp or dwarf, not '{stacks}'.")
    if frequency < 1:
        raise InputError(f"the sampling frequency must be at least 1 Hz, not {frequency}.")
    events = ",".join(["cpu-clock", *(COUNTERS if counters else ())])
    return [
        *("perf", "record", "--no-buildid-cache", "--no-buildid", "-e", events, "-F", str(frequency)),
        *("--call-graph", _CALL_GRAPHS[stacks], "-o", str(output.absolute()), "--"),
    ]


def _environment() -> dict[str, str]:
    # perf would ask these servers for the symbols of every stripped library.
    return {**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C"}


def _gist(stderr: bytes) -> str:
    return " ".join(stderr.decode(errors="replace").split())[:300]


@contextmanager
def script_lines(path: Path) -> Iterator[Iterator[str]]:
    """The text of `perf script` for a recording, as it is made."""
    if not shutil.which("perf"):
        raise ToolError(f"reading {path} needs perf. {_INSTALL} Or run `perf script` where it was recorded.")
    # --no-inline: expanding inlined calls is several times slower, and gives frames without scope or module.
    # --force: a recording made with sudo, or copied here, has another owner.
    command = ["perf", "script", "--header", "--no-inline", "--force", "-i", str(path.absolute())]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=_environment(),
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except BaseException:
            process.kill()
            raise
        if process.wait():
            errors.seek(0)
            raise InputError(
                f"perf cannot read {path}: {_gist(errors.read()) or f'exit code {process.returncode}'}\n"
                "A recording is damaged when perf is killed or the disk fills. Record it again."
            )


def _failure(counters: bool) -> str:
    """Why a short recording failed, or nothing if it gave samples."""
    with tempfile.TemporaryDirectory(prefix="passgate-perf-") as folder:
        data = Path(folder, "perf.data")
        command = [*record_command(data, "fp", 999, counters), sys.executable, "-ISc", _BUSY]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, env=_environment(), timeout=60
            )
            if done.returncode:
                return _gist(done.stderr) or f"exit code {done.returncode}"
            with script_lines(data) as lines:
                profile = read_script(lines, data)
        except (OSError, subprocess.TimeoutExpired, PassgateError) as error:
            return str(error)
    # Some virtual machines accept the counters and then never count.
    return "" if profile.samples and (not counters or profile.counters.get("instructions")) else "it took no samples"


def probe() -> PerfSupport:
    """Find out what perf can do here, by recording a moment's work."""
    if not shutil.which("perf"):
        return PerfSupport(False, False, f"perf is not on PATH. {_INSTALL}")
    if not _failure(counters=True):
        return PerfSupport(True, True, "")
    if failure := _failure(counters=False):
        return PerfSupport(
            False,
            False,
            f"perf cannot record here ({failure}). Allow it with `sudo sysctl kernel.perf_event_paranoid=2`; "
            "a container also needs `--cap-add PERFMON`.",
        )
    return PerfSupport(
        True,
        False,
        "perf has no hardware counters here, as in most virtual machines. Profiles use the CPU clock; "
        "for cycles, instructions and cache misses, run on a host that has them.",
    )
