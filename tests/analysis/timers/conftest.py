import os
import subprocess
import time
from types import SimpleNamespace

import pytest

from passgate.analysis.timers.function import FunctionTimer


@pytest.fixture(scope="session")
def timer_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("timer cache")


@pytest.fixture
def timed(timer_cache):
    """Runs a command under the timer. `ms` is the function's time, and `outside_ms` the rest of the process's."""

    def run(function, argv, binaries=(), *, env=None, cwd=None):
        timer, env = FunctionTimer(function, timer_cache, binaries), os.environ | (env or {})
        with timer.attached(env) as reading:
            began = time.monotonic()
            done = subprocess.run(argv, env=env | reading.env, cwd=cwd, capture_output=True, text=True, timeout=60)
            whole_ms = 1000 * (time.monotonic() - began)
        assert (done.returncode, done.stderr) == (0, "")
        timings = timer.timings(reading, "P", ended=True)
        ms = timings.total_us("P") / 1000
        return SimpleNamespace(
            out=done.stdout,
            ms=ms,
            outside_ms=whole_ms - ms,
            calls=reading.calls,
            reading=reading,
            execution=next(iter(timings.executions), None),
            problem=" ".join(map(str, timings.problems_for("P"))),
            caveats=" ".join(timings.caveats),
        )

    return run
