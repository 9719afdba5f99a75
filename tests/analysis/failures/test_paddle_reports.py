import pytest

from passgate.analysis.failures.digest import digest

SIGNAL = """--------------------------------------
C++ Traceback (most recent call last):
--------------------------------------
0   phi::AddKernel(phi::DenseTensor const&)

----------------------
Error Message Summary:
----------------------
FatalError: `Segmentation fault` is detected by the operating system.
  [SignalInfo: *** SIGSEGV (@0x0) received by PID 7 (TID 0x7f00) from PID 0 ***]
"""


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "log").write_text(text)
        return digest(tmp_path / "log")

    return run


def test_a_native_stack_is_no_python_traceback(read):
    assert [(error.kind, error.line) for error in read(SIGNAL).errors] == [("fatal", 9)]


@pytest.mark.parametrize(
    "report",
    [
        "===ERROR: in [op=log] [tensor=x] find nan or inf===",
        "There are NAN or INF (num_nan=1, num_inf=0, num_zero=0) in [device=gpu:0, op=log, tensor=x, dtype=fp32].",
    ],
)
def test_a_nan_on_a_gpu(read, report):
    result = read(
        f"idx:2 value:nan\nError: /src/check.cu:105 Assertion `false` failed. {report}\n"
        f"OSError: (External) CUDA error(719), unspecified launch failure.\n{SIGNAL}"
    )
    assert result.summary == "line 2: the first Inf or NaN comes from log"
    assert (len(result.advice), result.switches) == (1, [])


@pytest.mark.parametrize("sign", ["In block 0, there has 1,0,3 nan,inf,num", "+ export FLAGS_check_nan_inf=1"])
def test_no_advice_to_set_a_flag_that_is_on(read, sign):
    assert read("import paddle\nloss: nan\n").switches == ["FLAGS_check_nan_inf=1"]
    assert read(f"loss: nan\n{sign}\n").switches == []
