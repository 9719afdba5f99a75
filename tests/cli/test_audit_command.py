import json
import subprocess
import sys
from xml.etree import ElementTree

import onnx
import pytest
from onnx import helper

from tests.support.project import Project


@pytest.fixture
def folder(tmp_path):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "x"], ["y"], "a|<b>$\\x$")],
        "g",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", "N"])],
        [onnx.ValueInfoProto(name="y")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    return Project(tmp_path, git=False)


def test_the_outputs(folder):
    words = ["audit", "m.onnx", "--input-shape", "N=16", "--soc", "910b3"]
    shown = folder(*words, "--verbose", "--output", "r.json", "--report", "out/my r.md", code=0).out
    assert shown.startswith("[PASS]")
    assert "4,096 MACs / (20 x 1024 x 1800 MHz x 0.7)" in shown
    assert json.loads(folder.read("r.json")) == folder(*words, "--json").json
    report = folder.read("out/my r.md")
    assert "(my%20r.memory.svg)" in report
    assert "| `a\\|<b>$\\x$` | MatMul | 4,096 |" in report
    assert "peak 2 KiB at a|<b>$\\x$" in "".join(ElementTree.fromstring(folder.read("out/my r.memory.svg")).itertext())
    assert "Memory Limit Exceeded" in folder(*words, "--budget", "1KiB", code=1).out


def test_unknown_shapes_still_get_a_report(folder):
    assert "N=SIZE" in folder("audit", "m.onnx", "--report", "r.md", code=3).out
    assert "shapes are unknown" in folder.read("r.memory.svg")


@pytest.mark.parametrize("words", [["--output", "m.onnx"], ["--report", "m.onnx"], ["--output", "link.json"]])
def test_the_model_is_never_overwritten(folder, words):
    model = folder.root / "m.onnx"
    (folder.root / "link.json").hardlink_to(model)
    before = model.read_bytes()
    assert "is an input" in folder("audit", "m.onnx", *words, code=2).err
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--soc", "Ascend910B"], "910B1, 910B2"),
        (["--budget", "big"], "512MiB"),
        (["--input-shape", "N=0"], "every input empty"),
        (["--target", "generic", "--soc", "910B4"], "has no chip"),
    ],
)
def test_wrong_options(folder, words, message):
    assert message in folder("audit", "m.onnx", *words, code=2).err


@pytest.mark.parametrize(
    ("words", "code", "tag"), [(["--audit", "--input-shape", "N=4"], 0, "[PASS]"), (["--verbose"], 3, "[FAIL]")]
)
def test_htf_inspect(folder, words, code, tag):
    script = "import sys; from passgate.cli.runbook.htf_inspect import entry; sys.exit(entry())"
    command = [sys.executable, "-c", script, "m.onnx", "--target", "ascend", "--output", "report.json", *words]
    done = subprocess.run(command, cwd=folder.root, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[0]) == (code, tag)
    assert ("Weight Type" in done.stdout) == ("--audit" in words)
    assert json.loads(folder.read("report.json"))["chip"]["name"] == "910B4"


@pytest.mark.parametrize(("op", "verdict", "macs"), [("BatchMatMul", "warning", None), ("AscendDequant", "pass", 0)])
def test_an_operator_of_atcs_own_is_not_taken_to_cost_nothing(folder, op, verdict, macs):
    model = onnx.load(folder.root / "m.onnx")
    model.graph.node[0].op_type = op
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    onnx.save(model, folder.root / "m.onnx")
    result = folder("audit", "m.onnx", "--soc", "910B4", "--input-shape", "N=4", "--json", code=0).json
    assert (result["verdict"], result["macs"]) == (verdict, macs)
