"""A real model, dumped by the real msprobe.

PASSGATE_TEST_MSPROBE_PYTHON names a Python with torch, transformers and mindstudio-probe.
PASSGATE_TEST_MSPROBE_DUMPS may name a folder that dump_minilm.py has filled already.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    if made := os.environ.get("PASSGATE_TEST_MSPROBE_DUMPS"):
        return Path(made).resolve()
    if not (python := os.environ.get("PASSGATE_TEST_MSPROBE_PYTHON")):
        pytest.skip("PASSGATE_TEST_MSPROBE_PYTHON is not set")
    folder = tmp_path_factory.mktemp("minilm")
    subprocess.run([python, Path(__file__).with_name("dump_minilm.py"), folder], check=True, timeout=1200)
    return folder


def planted_in(root):
    """The keys of the module that holds the fault, and of the calls that it makes itself."""
    module = json.loads((root.parent / "answers.json").read_text())[root.name]
    parents = json.loads(next(root.rglob("construct.json")).read_text())
    (key,) = (key for key in parents if key.rsplit(".", 3)[0] == f"Module.{module}")
    return {key, *(call for call, parent in parents.items() if parent == key and not call.startswith("Module."))}


@pytest.mark.parametrize(
    ("golden", "actual"), [("golden", "healthy_fp16"), ("golden", "healthy_bf16"), ("healthy_fp16", "healthy_bf16")]
)
def test_healthy_half_precision_passes(project, dumps, golden, actual):
    result = project("compare", dumps / golden, dumps / actual, "--json").json
    assert (result["verdict"], result["first"]) == ("pass", None), result["reasons"]


@pytest.mark.parametrize("run", ["healthy_fp16", "healthy_bf16"])
def test_healthy_half_precision_has_no_overflow(project, dumps, run):
    result = project("overflow", dumps / run, "--json").json
    assert (result["verdict"], result["first"]) == ("pass", None), result["reasons"]


@pytest.mark.parametrize(
    ("fault", "operators"),
    [
        ("swapped_activation", ("Module.", "Functional.silu.")),
        ("one_element", ("Module.",)),
        ("missing_scale", ("Module.", "Tensor.__mul__.")),
        ("wrong_epsilon", ("Module.", "Functional.layer_norm.")),
        ("overflow", ("Module.", "Torch.exp.")),
    ],
)
def test_compare_names_the_planted_fault(project, dumps, fault, operators):
    result = project("compare", dumps / "golden", dumps / fault, "--json").json
    assert result["verdict"] == "fail", result["reasons"]
    assert result["first"] in {key for key in planted_in(dumps / fault) if key.startswith(operators)}


def test_overflow_names_the_exponential(project, dumps):
    assert project("overflow", dumps / "overflow", "--json", code=1).json["first"] == "Torch.exp.0.forward"
