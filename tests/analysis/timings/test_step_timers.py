import pytest

from passgate.analysis.timings import regex
from passgate.analysis.timings.model import StepTimer
from passgate.analysis.timings.read import read_timings
from tests.analysis.timings.test_llvm import table
from tests.analysis.timings.test_spirv_opt import REPORT


@pytest.mark.parametrize(
    ("reader", "log"), [("llvm", table([("ccp", 0.5)])), ("spirv-opt", REPORT), ("regex", "ccp took 5 ms\n")]
)
def test_every_format_may_hold_step_timers(tmp_path, reader, log):
    (tmp_path / "log").write_text(f"[ccp] Step build index cost 120 us\n{log}")
    patterns = regex.patterns(r"(?P<name>\S+) took (?P<time>\S+) ms", "ms")
    timings = read_timings(tmp_path / "log", reader, clean_exit=True, patterns=patterns)
    assert (timings.steps, timings.problems) == ([StepTimer("ccp", "build index", 120)], [])
