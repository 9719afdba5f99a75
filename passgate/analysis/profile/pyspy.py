"""Records Python frames with py-spy. As the workload's parent, it needs no privilege."""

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
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.perf import complaint
from passgate.analysis.profile.sources import Sources
from passgate.errors import PassgateError, ToolError
from passgate.language import t

HIGHEST_FREQUENCY = 499
"""py-spy stops the process for each sample, and falls behind at higher rates."""

# py-spy exits with 0 whatever its child did, prints on the child's output, and under sudo runs it as another user.
_AROUND = (  # not a message
    'to=$1; shift; trap : INT; unset SUDO_UID; "$@" 3>&1 4>&2 >"$to.log" 2>&1; '
    '[ -s "$to.end" ] || { cat "$to.log" >&2; exit 125; }; read -r status _ <"$to.end"; exit "$status"'
)
# py-spy gives up unless it finds a Python process at once, so this one waits for the workload, which may be a script.
_INSIDE = """import os, signal, sys  # not a message
for ours, theirs in (3, 1), (4, 2):
    os.dup2(ours, theirs), os.close(ours)
signal.signal(signal.SIGINT, signal.SIG_IGN)
try:
    pid = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, setsigdef=(signal.SIGINT, signal.SIGPIPE))
    _, status, usage = os.wait4(pid, 0)
    code, seconds = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
except OSError as error:
    print(error, file=sys.stderr)
    code, seconds = 127, 0
with open(sys.argv[1] + ".end", "w") as file:
    print(code if code >= 0 else 128 - code, seconds, file=file)
"""
_BUSY = "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass"  # not a message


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
    inside = [sys.executable, "-ISc", _INSIDE, to]
    return ["/bin/sh", "-c", _AROUND, "py-spy", to, _program(), "record", *options, "--", *inside]


def read_recording(output: Path, sources: Sources | None = None) -> Profile:
    """py-spy samples by the wall clock, so the CPU time that was measured says what a sample is worth."""
    if not output.is_file():
        return Profile({})
    with output.open(encoding="utf-8", errors="replace") as file:
        profile = read_folded(file, output, sources)
    end = Path(f"{output}.end")
    seconds = float(end.read_text().partition(" ")[2] or 0) if end.is_file() else 0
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
