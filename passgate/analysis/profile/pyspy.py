"""Records Python frames with py-spy. As the workload's ancestor, it needs no privilege."""

from __future__ import annotations

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from passgate.analysis.profile.folded import read_folded
from passgate.analysis.profile.frames import without_processes
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.perf import complaint
from passgate.analysis.profile.sources import Sources
from passgate.errors import PassgateError, ToolError
from passgate.language import phrase, t

HIGHEST_FREQUENCY = 499
"""py-spy stops the process for each sample, and falls behind at higher rates."""

_BUSY = "import time\nend = time.process_time() + 0.4\nwhile time.process_time() < end: pass"  # not a message
MISSED = phrase(
    "py-spy misses a process that becomes Python late, as through pyenv's shims, unless it is the workload's first "
    "Python. Start such a one by the interpreter's own path."
)


def _program() -> str:
    """passgate's own copy comes first. Its folder need not be on PATH."""
    own = [Path(sysconfig.get_path("scripts"), "py-spy")]
    for distribution in metadata.distributions(name="py-spy"):
        own += [Path(file.locate()).resolve() for file in distribution.files or () if file.name == "py-spy"]
    if found := next((str(path) for path in own if path.is_file()), None) or shutil.which("py-spy"):
        return found
    raise ToolError(t("py-spy is not found. Install it: `{} -m pip install py-spy`.", sys.executable))


def record_command(output: Path, frequency: int) -> list[str]:
    """The words to put before a command to profile it, with all the Python processes that it starts."""
    to, rate = str(output.absolute()), str(min(frequency, HIGHEST_FREQUENCY))
    options = ["--format", "raw", "--full-filenames", "--subprocesses", "--rate", rate, "--output", to]
    return [sys.executable, "-IS", str(Path(__file__).with_name("_spy.py")), to, _program(), "record", *options, "--"]


def read_recording(output: Path, sources: Sources | None = None) -> Profile:
    """py-spy samples by the wall clock, so the CPU time that was measured says what a sample is worth."""
    if not output.is_file():
        return Profile({})
    with output.open(encoding="utf-8", errors="replace") as file:
        waiter = f"({Path(__file__).with_name('_spy.py')}:"  # py-spy samples it too, and it is no part of the workload
        profile = read_folded((line for line in without_processes(file) if waiter not in line), output, sources)
    cpu = Path(f"{output}.cpu")
    seconds = float(cpu.read_text() or 0) if cpu.is_file() else 0
    return replace(profile, seconds_per_sample=seconds / profile.samples if seconds and profile.samples else None)


def failure() -> str:
    """Why a moment's work could not be recorded, with the way on; empty if it could."""
    with tempfile.TemporaryDirectory(prefix="passgate-py-spy-") as folder:
        data = Path(folder, "stacks")
        try:
            command = [*record_command(data, 99), sys.executable, "-ISc", _BUSY]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
            if read_recording(data).samples:
                return ""
            cause = complaint(Path(f"{data}.log").read_bytes(), done.returncode)
        except (OSError, subprocess.TimeoutExpired, PassgateError) as error:
            return str(error)
    way_on = t("kernel.yama.ptrace_scope must be 1 or 0; an old container needs `--cap-add SYS_PTRACE`.")
    return t("py-spy took no samples ({}). {} Or give another profiler as profile.command.", cause, way_on)
