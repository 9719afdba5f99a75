"""Records with gperftools' CPU profiler, which runs inside the workload and so needs no privilege."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from passgate.analysis.binaries.tracer import compile_c
from passgate.analysis.profile import cpuprofile
from passgate.analysis.profile.origin import PRELOAD
from passgate.analysis.profile.perf import complaint, run_briefly
from passgate.errors import PassgateError, ToolError
from passgate.language import phrase, t

_LIBRARY = "libprofiler.so.0"
_NOT_FOUND = phrase(
    "gperftools' {} is not found. Install it: `apt-get install libgoogle-perftools4`. Without root, unpack that "
    "package and libunwind8 (`apt-get download`, `dpkg -x`) and put their library folder on LD_LIBRARY_PATH."
)
# A shell, because the workload's own LD_PRELOAD is not known until it starts.
_LAUNCH = (  # not a message
    'export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$1" PASSGATE_SAMPLES="$2" CPUPROFILE_FREQUENCY="$3" '
    'CPUPROFILE_PER_THREAD_TIMERS=1; unset CPUPROFILE CPUPROFILESIGNAL CPUPROFILE_REALTIME; shift 3; exec "$@"'
)


def highest_frequency() -> int:
    return round(1 / cpuprofile.tick_seconds())


@functools.cache
def _preload() -> bytes:
    """_preload.c, compiled against this machine's libprofiler."""
    if not shutil.which("c++filt"):
        raise ToolError(t("gperftools needs a C compiler and c++filt beside it. Install them: `apt-get install gcc`."))
    folders = [Path(name).absolute() for name in os.environ.get("LD_LIBRARY_PATH", "").split(":") if name]
    own = [f"{flag}{path}" for path in folders if (path / _LIBRARY).exists() for flag in ("-L", "-Wl,-rpath,")]
    # libgcc_s comes first, or the libunwind that libprofiler brings would take over C++ exceptions.
    libraries = ["-Wl,--no-as-needed,--disable-new-dtags", "-lgcc_s", *own, f"-l:{_LIBRARY}", "-ldl", "-pthread"]
    with tempfile.TemporaryDirectory(prefix="passgate-preload-") as folder:
        source, built = Path(__file__).with_name("_preload.c"), Path(folder, PRELOAD)
        try:
            return compile_c(source, built, "-O2", "-shared", "-fPIC", *libraries).read_bytes()
        except ToolError as error:
            raise ToolError(t(_NOT_FOUND, _LIBRARY)) if _LIBRARY in str(error) else error from None


@contextmanager
def recording(output: Path, frequency: int) -> Iterator[list[str]]:
    """The words to put before a command to profile it. Afterwards `output` holds the samples of all its processes."""
    with tempfile.TemporaryDirectory(prefix="passgate-samples-") as folder:
        if set(folder) & set(" :"):
            raise ToolError(t("LD_PRELOAD cannot name {}. Set TMPDIR to a folder with no space or colon.", folder))
        library, samples = Path(folder, PRELOAD), Path(folder, "samples")
        library.write_bytes(_preload())
        samples.mkdir()
        rate = min(frequency, highest_frequency())
        yield ["/bin/sh", "-c", _LAUNCH, "gperftools", str(library), str(samples), str(rate)]
        with output.open("wb") as file:
            file.write(cpuprofile.empty(unfinished=False))
            file.writelines(map(_part, sorted(samples.iterdir())))


def _part(path: Path) -> bytes:
    """A finished process has put its CPU time after a dot in the name."""
    if not path.suffix:
        return cpuprofile.empty(unfinished=True)
    return cpuprofile.with_cpu_time(path.read_bytes(), int(path.suffix[1:]))


def failure() -> str:
    """Why a moment's work could not be recorded, with the way on; empty if it could."""
    with tempfile.TemporaryDirectory(prefix="passgate-gperftools-") as folder:
        data = Path(folder, "cpu.prof")
        try:
            with recording(data, highest_frequency()) as under:
                done = run_briefly(under)
            if cpuprofile.read_cpuprofile(data.read_bytes(), data).samples:
                return ""
        except (OSError, subprocess.TimeoutExpired, PassgateError) as error:
            return str(error)
    cause = complaint(done.stderr, done.returncode)
    return t("gperftools took no samples ({}). Check that TMPDIR is not mounted noexec.", cause)
