"""The debug flow on real Paddle, on the CPU. PASSGATE_PADDLE_PYTHON names the Python that has it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

PYTHON = os.environ.get("PASSGATE_PADDLE_PYTHON")
pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not PYTHON, reason="needs PASSGATE_PADDLE_PYTHON: a Python with paddlepaddle 3.3.1 and pytest"),
]

NORM = """\
import paddle


def norm(x):
    squares = paddle.sum(x * x)
    return paddle.sqrt(squares)
"""
GRADIENT = """\
import paddle
from norm import norm

x = paddle.zeros([3])
x.stop_gradient = False
norm(x).backward()
"""
JOB = """\
import paddle
from norm import norm

weight = paddle.create_parameter([3], "float32", default_initializer=paddle.nn.initializer.Constant(0))
optimizer = paddle.optimizer.SGD(0.1, [weight])
for _ in range(20):
    (paddle.sum((weight - 1) ** 2) + 0.01 * norm(weight)).backward()
    optimizer.step()
    optimizer.clear_grad()
assert float(paddle.min(weight)) > 0.9, weight
"""
SETTINGS = """\
target: paddle
language: zh
debug:
  command: ["{{ params.python }}", reproduce.py]
  pattern: 'gradient: .*nan'
  runs: 2
  job: ["{{ params.python }}", train.py]
  test: ["{{ params.python }}", -m, pytest, -q, -p, "no:cacheprovider", test_norm.py]
"""
FINDINGS = """\
## 观察结论
- H1：排除。平方和是有限的 0（observe-1.log）。
- H2：证实。第一个非有限值来自 sqrt_grad（observe-1.log）。
"""
ANALYSIS = """\
## 复现方式
`python reproduce.py`，CPU。
## 现象描述
梯度全是 NaN，退出码却是 0。
## 根因分析
sqrt 在 0 处的导数是 Inf，再乘以 0 就成了 NaN。
## 关键证据
```
probe: squares=0.0
[PRECISION] [ERROR] in [device=cpu, op=sqrt_grad, ... num_nan=0, num_inf=1
gradient: [nan, nan, nan]
```
"""


@pytest.fixture
def model(project):
    project.write(".gitignore", "build/\n__pycache__/\n")
    project.write("norm.py", NORM)
    project.write("reproduce.py", GRADIENT + 'print("gradient:", x.grad.tolist())\n')
    project.write("train.py", JOB)
    project.write("passgate.yaml", f"{SETTINGS}python: '{PYTHON}'\n")
    project.commit()
    return project


def facts(project, step):
    return project.receipts(step)[-1]["facts"]


def test_the_nan_of_sqrt_grad_goes_through_the_whole_flow(model):
    model("start", "debug", code=4)
    seen = facts(model, "reproduce")
    assert (seen["failed"], seen["runs"], seen["failure"]["kind"]) == (2, 2, "pattern")
    assert [process["exit_code"] for process in model.receipts("reproduce")[-1]["processes"]] == [0, 0]
    assert "sqrt_grad" not in seen["digest"]

    model.note("hypotheses", "## 假设\n- H1：前向的平方和已经溢出\n- H2：sqrt 的反向在 0 处发散\n")
    model.write("norm.py", NORM.replace("    return", '    print(f"probe: squares={float(squares)}")\n    return'))
    model("submit", "probe", code=0)
    model("run", code=4)
    observed = facts(model, "observe")
    assert observed["same"] and "sqrt_grad" in observed["digest"]

    model.note("findings", FINDINGS)
    model("run", code=4)
    assert model.read("norm.py") == NORM
    model.note("analysis", ANALYSIS.replace("num_nan=0", "num_nan=1"), code=3)
    model.note("analysis", ANALYSIS)
    assert len(facts(model, "analysis")["quotes"]) == 3

    model.write("norm.py", NORM.replace("sqrt(squares)", "sqrt(squares + 1e-12)"))
    model.write("test_norm.py", GRADIENT + "\n\ndef test_at_zero():\n    assert x.grad.tolist() == [0, 0, 0]\n")
    model.note("fix", "## 结论\n在根号下加 1e-12。应当找第一个非有限值，而不是第一个 NaN。\n")
    model("run", "--strict", code=0)
    assert "test_at_zero" in facts(model, "test-without-fix")["how"]

    (report,) = model.root.glob(".paddle-agent/debug-analysis/**/*.md")
    for words in ("复现方式", "现象描述", "根因分析", "关键证据", "op=sqrt_grad", "在根号下加 1e-12"):
        assert words in report.read_text()
    (log,) = model.root.glob(".paddle-agent/debug-logs/**/*observe-1.log")
    assert "op=sqrt_grad" in log.read_text()
    model("verify", code=0)


def test_the_wheels_libraries_are_held_against_those_in_the_build_folder(model):
    where = "import importlib.util as u; print(u.find_spec('paddle').origin)"
    package = Path(subprocess.check_output([PYTHON, "-c", where], text=True).strip()).parent
    built = {
        "build/paddle/common/libcommon.so": package / "libs/libcommon.so",
        "build/paddle/fluid/pybind/libpaddle.so": package / "base/libpaddle.so",
        "build/paddle/phi/libphi.so": package / "libs/libphi.so",
        "build/paddle/phi/libphi_core.so": package / "libs/libphi_core.so",
    }
    for name, library in built.items():
        (model.root / name).parent.mkdir(parents=True, exist_ok=True)
        (model.root / name).symlink_to(library)
    core = model.root / "build/paddle/phi/libphi_core.so"
    core.unlink()
    shutil.copyfile(package / "libs/libphi.so", core)  # other code under its name, as after a rebuild

    message = model("start", "debug", "--json", code=3).reason["message"]
    assert message.startswith("It loaded a stale library: /")
    assert message.endswith("/libs/libphi_core.so (built: build/paddle/phi/libphi_core.so).")
    assert len(facts(model, "reproduce")["stale"]) == 1

    core.unlink()
    core.symlink_to(package / "libs/libphi_core.so")
    model("run", code=4)
    assert facts(model, "reproduce")["loaded"] == list(built)
