"""`capture` with the real torch and msprobe. PASSGATE_TEST_MSPROBE_PYTHON names a Python that has them."""

import os
from pathlib import Path

import pytest

from passgate.analysis.dumps.read import read_dumps

PYTHON = os.environ.get("PASSGATE_TEST_MSPROBE_PYTHON")
pytestmark = [pytest.mark.real, pytest.mark.skipif(not PYTHON, reason="PASSGATE_TEST_MSPROBE_PYTHON is not set")]
NET = """\
import sys
import torch
from torch import nn
from torch.nn.functional import gelu

class Net(nn.Module):
    def __init__(net):
        super().__init__()
        net.first, net.relu, net.last = nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3)

    def forward(net, x):
        return net.last(net.relu(gelu(net.relu(net.first(x)))))

net, x = Net(), torch.randn(2, 8)
"""
TRAIN = """\
optimiser = torch.optim.SGD(net.parameters(), 0.1)
for _ in range(3):
    loss = nn.CrossEntropyLoss()(CALL(x), torch.tensor([1, 2]))
    print(loss)
    loss.backward()
    optimiser.step()
"""
FORWARD = ["linear", "relu", "gelu", "relu", "linear"]


def capture(project, script, *options, code=0):
    project.write("m.py", NET + script)
    return project("capture", "--json", *options, "--", PYTHON, "m.py", code=code).json


def calls(dump, direction="forward"):
    return [each.key.split(".")[1] for each in dump.operators if not each.is_module and each.direction == direction]


@pytest.mark.parametrize("call", ["net", "torch.compile(net).forward"])
def test_a_training_step_has_its_loss_and_gradients_and_nothing_else(project, call):
    result = capture(project, TRAIN.replace("CALL", call), "-o", "a 目录", "--step", "0", "--step", "2")
    assert (result["model"], result["steps"]) == ("Net", [0, 2])
    assert ("torch.compile" in "".join(result["reasons"])) == ("compile" in call)
    for dump in read_dumps(project.root / "a 目录"):
        assert calls(dump) == [*FORWARD, "cross_entropy"] == calls(dump, "backward")[::-1]
        assert "Module.last.Linear.parameters_grad.0" in [each.key for each in dump.operators]


def test_the_model_is_chosen_among_several_and_a_lacking_step_is_refused(project):
    script = "with torch.no_grad():\n    net(nn.Linear(8, 8)(nn.Tanh()(x))).softmax(-1)\n"
    result = capture(project, script)
    assert result["model"] == "Linear" and "ran too: Net" in result["reasons"][0]
    result = capture(project, script, "-o", "net", "--model", "Net", "--step", "0", "--step", "1", code=3)
    assert "called 1 time," in result["reasons"][0]
    assert [calls(dump) for dump in read_dumps(project.root / "net")] == [FORWARD]


def test_fp8_tensors_on_a_cpu_are_still_whole_after_they_are_saved(project):
    script = """\
class Eight(nn.Module):
    def __init__(layer):
        super().__init__()
        layer.weight = nn.Parameter(torch.randn(8, 3).to(torch.float8_e4m3fn), requires_grad=False)

    def forward(layer, x):
        return x.to(torch.float8_e5m2).float() @ layer.weight.float()

net.last = Eight()
with torch.no_grad():
    assert net(x).equal(net(x))  # only the first call is recorded
"""
    for side in ("golden", "actual"):
        assert capture(project, script, "-o", side)["verdict"] == "pass"
    assert project("compare", "golden", "actual", "--json").json["verdict"] == "pass"


def test_a_program_that_fails_keeps_its_dump(project):
    project.write("config.json", '{"task": "statistics"}')
    result = capture(project, "net.last = nn.Linear(7, 3)\nnet(x)\n", "--config", "config.json", code=1)
    assert "cut short" in result["reasons"][0]
    assert calls(read_dumps(project.root / "dump")[0])[:4] == FORWARD[:4]
    assert not list(project.root.rglob("*.pt"))


def test_a_program_with_its_own_harness_is_told_so(project):
    script = "from msprobe.pytorch import PrecisionDebugger\nPrecisionDebugger(dump_path='own')\n"
    assert "starts msprobe itself" in capture(project, script, code=2)["error"]


def test_triage_records_both_sides(project):
    project.write("m.py", NET + "net.last.weight.data *= float(sys.argv[1])\nnet.half()(x.half())\n")
    project.write("reference.py", NET + "net(x)\n")
    project.commit()
    settings = ("target=host", "capture.enabled=true", "until=compare", "sanitize.not_needed=only PyTorch's operators")
    settings += (f"program={PYTHON} m.py 2", f"golden.command={PYTHON} reference.py")
    status = project("start", "triage", *(f"--set={each}" for each in settings), "--json").json
    assert status["next"] == "compare" and "last" in status["reasons"][0]["message"]
    status = project("run", "--set", f"program={PYTHON} m.py 1", "--json", code=0).json
    assert "only PyTorch" in Path(status["report"]).read_text()
