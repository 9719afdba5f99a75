import json
import subprocess
import sys

import pytest

from passgate._util.templating import render
from passgate.analysis.failures.digest import digest
from passgate.analysis.shipped import shipped_data
from passgate.language import speaking

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n'
PRECISION = "[PRECISION] [ERROR] in [device=cpu, op={}, tensor=, dtype=fp32], numel=3, num_nan={}, num_inf={}\n"


@pytest.fixture
def of(tmp_path):
    def of(text, encoding="utf-8"):
        (tmp_path / "log").write_bytes(text.encode(encoding))
        return digest(tmp_path / "log")

    return of


def test_paddles_own_logs(samples):
    for name, expected in json.loads((samples / "onnx/expected.json").read_text())["paddle_logs"].items():
        result = digest(samples / "paddle" / name)
        assert result.first_nonfinite.op == expected["first_op"] == "sqrt_grad"
        assert (result.first_nan and result.first_nan.op) == expected.get("first_nan_op")
        assert result.summary == "line 1: the first Inf or NaN comes from sqrt_grad"


def test_an_inf_comes_before_the_first_nan(of):
    finite = "[PRECISION] in [device=cpu, op=add, tensor=, dtype=fp32], numel=1, max=1\n"
    result = of(finite + PRECISION.format("log", 0, 2) + PRECISION.format("mul", 3, 0) + "loss nan\n")
    assert (result.first_nonfinite.op, result.first_nonfinite.line, result.first_nonfinite.num_inf) == ("log", 2, 2)
    assert result.first_nan.op == "mul"
    assert result.switches == []


def test_a_printed_nan_is_no_error_but_suggests_the_check(of):
    result = of("paddle 3.0.0\ny 0.0 grad [nan, nan]\n")
    assert (result.verdict, result.summary, result.switches) == ("pass", "", ["FLAGS_check_nan_inf=1"])


@pytest.mark.parametrize(
    "line",
    [
        "step 3 loss nan",
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "RuntimeError: CUDA error: operation not permitted when stream is capturing",
        "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
    ],
)
def test_paddles_advice_is_only_for_paddles_logs(of, line):
    other, paddle = of(line), of(f"W0101 10:00:00.1 7 gpu_resources.cc:119] PaddlePaddle 3.0\n{line}")
    assert other.advice and not any(word in str(other.advice) for word in ("FLAGS_", "Paddle"))
    assert paddle.switches[0].startswith("FLAGS_")


def test_numpys_own_warnings(of, tmp_path):
    def run(*lines):
        (tmp_path / "m.py").write_text("\n".join(["import numpy as np", "x = np.float16([1, 20])", *lines]))
        return of(subprocess.getoutput(f"{sys.executable} -u {tmp_path}/m.py"))

    result = run("e = np.exp(x)", "print('loss', (e / e.sum()).mean())")
    assert (result.verdict, result.summary) == ("fail", "line 1: the first Inf or NaN comes from exp")
    assert (result.first_nan.op, result.first_nan.line) == ("divide", 3)
    assert result.switches == ["PYTHONWARNINGS=error::RuntimeWarning"] and len(result.advice) == 1
    assert run("print('info', np.minimum(1 / (1 + np.exp(x)), np.inf))").verdict == "warning"

    result = run("np.log(x - 1)", "{}['key']")
    assert (result.errors[0].text, result.first_nonfinite.op) == ("KeyError: 'key'", "log")
    result = run("np.seterr(all='raise')", "np.float32([1e9]).astype('f2')")
    assert ([error.kind for error in result.errors], result.first_nonfinite.op) == (["exception"], "cast")


def test_errors_come_in_order_with_context_and_repeats_folded(of):
    retries = "".join(f"ERROR retry {n}\n" for n in range(5))
    result = of("10%\r50%\r100%\n" + retries + TRACEBACK + "KeyError: 'k'\na\nb\nc\nd\n")
    assert [(e.line, e.text, e.count) for e in result.errors] == [(2, "ERROR retry 0", 5), (10, "KeyError: 'k'", 1)]
    assert [number for number, _ in result.errors[1].context] == list(range(6, 14))
    assert result.summary == "line 2: ERROR retry 0"


def test_a_flood_does_not_hide_the_exception(of):
    result = of("".join(f"ERROR key_{n}\n" for n in range(500)) + TRACEBACK + "KeyError: 'k'\n")
    assert (len(result.errors), result.more, result.errors[-1].text) == (21, 480, "KeyError: 'k'")


def test_a_runners_lists_and_totals_do_not_repeat_its_reports(of):
    verbose = "test_a (m.T.test_a) ... FAIL\n"
    report = f"=====\nFAIL: test_a (m.T.test_a)\n---\n{TRACEBACK}KeyError: 1\n\nRan 1 test in 0.1s\nFAILED (errors=1)\n"
    assert [(e.test, e.text) for e in of(verbose + report).errors] == [("test_a (m.T.test_a)", "KeyError: 1")]
    assert of("t.py::test_a FAILED   [ 50%]\n").summary == "line 1: t.py::test_a: failed"


def test_a_cut_traceback_is_an_error(of):
    assert of(TRACEBACK).summary == "line 3: a Python traceback that is cut short"


@pytest.mark.parametrize(
    "line",
    [
        "0 errors, 0 failed",
        "max error: 0.001",
        "cc -Werror -DERROR_LEVEL=2 -c src/error.c",
        "tests/test_error.py::test_raises[ERROR] PASSED",
        "tests/test_a.py::test_b XFAIL",
        "W1225 14:03:20.106931  9961 a.cc:6] ERROR is only a word here",
        "CUDA error: no error",
        "CUDA error(0)",
        "using cuda 12.4, the cache is out of memory budget",
        "export FLAGS_check_nan_inf=1 FLAGS_check_cuda_error=1",
    ],
)
def test_a_healthy_line_is_no_error(of, line):
    result = of(line + "\n")
    assert (result.verdict, result.advice) == ("pass", [])


@pytest.mark.parametrize("code", shipped_data("cuda_errors"))
def test_every_cuda_error_is_known_in_three_forms(of, code):
    entry = shipped_data("cuda_errors")[code]
    for text in (f"OSError: CUDA error({code}), x", f"got {entry['name']}", f"CUDA error: {entry['prints']}"):
        assert [(error.code, error.meaning) for error in of(text).cuda] == [(code, entry["what"])]


def test_common_words_alone_are_not_cudas(of):
    assert of("OSError: [Errno 22] Invalid argument\nERROR: out of memory\n").cuda == []
    assert of("RuntimeError: CUDA out of memory. Tried to allocate 2 GiB\n").cuda[0].code == 2
    assert of("launch: invalid configuration argument\n").cuda[0].code == 9


def test_a_code_outside_the_table_is_still_named(of):
    assert [(error.code, error.name) for error in of("CUDA error(999)\nx: cudaErrorNew\n").cuda] == [
        (999, ""),
        (None, "cudaErrorNew"),
    ]


def test_what_follows_a_sticky_error_gets_no_advice(of):
    result = of("CUDA error(700)\nCUDA error(3)\n")
    assert [error.sticky for error in result.cuda] == [True, False]
    assert "FLAGS_check_cuda_error=1" in result.switches
    assert not any("fork" in item.text for item in result.advice)
    assert "fork" in of("CUDA error(3)\n").advice[0].text


def test_the_usual_switch_is_not_suggested_during_a_capture(of):
    assert of("CUDA error(9)\nCUDA error(906)\n").switches == ["FLAGS_check_cuda_error=0"]


@pytest.mark.parametrize(
    ("line", "switch"),
    [
        ("OSError: (External) CUDNN error(8), CUDNN_STATUS_EXECUTION_FAILED.", "FLAGS_cudnn_deterministic=1"),
        ("OSError: (External) NCCL error(2), unhandled system error", "NCCL_DEBUG=INFO"),
        ("run.sh: line 3:  4242 Segmentation fault      (core dumped) python a.py", "PYTHONFAULTHANDLER=1"),
    ],
)
def test_other_switches(of, line, switch):
    assert switch in of(line).switches


def test_a_log_that_shows_nothing_is_inconclusive(of):
    assert of("").verdict == of(" \n\n").verdict == of("ERROR: x\n", "utf-16").verdict == "inconclusive"


def test_a_windows_log_reads_the_same(of):
    text = TRACEBACK + "KeyError: 'k'\n"
    assert of(text) == of(text.replace("\n", "\r\n"), "utf-8-sig")


@pytest.mark.parametrize("zh", [False, True])
def test_the_page_keeps_the_log_as_text(of, zh):
    def page(text):
        with speaking("zh" if zh else "en"):
            result = of(text)
            return render("findings/digest.md.j2", result=result)

    shown = page("```\n# title\nERROR: a|b <i>\nCUDA error(9)\n" + PRECISION.format("log", 0, 2))
    assert "      2 | # title\n" in shown
    assert r"| 3 | `ERROR: a\|b <i>` | 1 |" in shown
    assert ("空 Tensor" if zh else "An empty tensor") in shown
    assert ("算子：log" if zh else "NaN: log") in shown
    assert "`FLAGS_check_cuda_error=1 " in shown
    assert ("无法判定" if zh else "Inconclusive") in page("")
    assert ("没有" if zh else "no error") in page("fine\n")


def test_the_command(project):
    project.write("bad.log", "start\nOSError: (External) CUDA error(9), invalid configuration argument.\n")
    assert "> 2 | OSError" in project("digest", "bad.log", code=1).out
    assert project("digest", "bad.log", "--json", code=1).json["cuda"][0]["code"] == 9
    assert "no error" in project("digest", project.write("good.log", "fine\n"), code=0).out
    assert "empty" in project("digest", project.write("empty.log", ""), code=3).out
    assert "No such file" in project("digest", "absent.log", code=2).err
    assert "directory" in project("digest", ".", code=2).err


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("ERROR: timeout (30s)", "message"),
        ("FAIL: conv2d (fp16) differs", "message"),
        ("=== FATAL ERROR: out of memory ===", "message"),
        ("Error: 3 tensors differ", "message"),
        ("error: -fPIC is needed", "message"),
        ("error: ./a.out is missing", "message"),
        ("[2024-01-01 10:00:00.123] [error] cannot open", "message"),
        ("EZ1001: self not implemented for DT_DOUBLE", "message"),
        ("CMake Error at CMakeLists.txt:3 (find_package):", "message"),
        ("./a: error while loading shared libraries: libf.so: cannot open shared object file", "message"),
        ("./a: symbol lookup error: ./a: undefined symbol: f", "message"),
        ("sh: 1: ./a: Permission denied", "message"),
        ("========= ERROR SUMMARY: 2 errors", "message"),
        ("ERROR: 0, FAILED: 2, SKIPPED: 1", "message"),
        ("rank 0 FAILED", "message"),
        ("Exception: boom", "exception"),
        ("malloc(): unaligned tcache chunk detected", "fatal"),
        ("===== 1 failed, 2 passed in 0.10s =====", "ending"),
        ("2 passed, 1 error in 0.10s", "ending"),
        ("FAILED (failures=1)", "ending"),
        ("50% tests passed, 1 tests failed out of 2", "ending"),
        ("make[1]: *** No rule to make target 'a'.  Stop.", "ending"),
        ("ninja: build stopped: subcommand failed.", "ending"),
    ],
)
def test_one_such_line_fails_a_log(of, line, kind):
    assert [error.kind for error in of(f"begin\n{line}\n").errors] == [kind]


@pytest.mark.parametrize(
    "line",
    [
        "==1== ERROR SUMMARY: 0 errors from 0 contexts (suppressed: 0 from 0)",
        "========= ERROR SUMMARY: 0 errors",
        "PASSED: 10, FAILED: 0, SKIPPED: 1",
        "10 PASSED, 0 FAILED",
        "===== 2 passed, 1 xfailed in 0.10s =====",
        "100% tests passed, 0 tests failed out of 2",
        "error: -1e-5 (within 1e-3)",
        "mismatch: 0 elements",
    ],
)
def test_a_count_of_none_or_a_measured_error_passes(of, line):
    assert of(f"{line}\n").verdict == "pass"
