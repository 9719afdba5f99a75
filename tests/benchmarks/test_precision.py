"""How the benchmark of verdicts decides that a blame is right."""

import json

import pytest

from benchmarks.precision import Case, Verdict, counts, msprobe

ATTENTION = "Module.module.layers.1.attn.Attention.forward.0"
TREE = {
    "Functional.softmax.1.forward": ATTENTION,
    "Torch.matmul.3.forward": ATTENTION,
    "Functional.linear.4.forward": "Module.module.layers.1.attn.q.Linear.forward.0",
    "Functional.cross_entropy.0.forward": None,
}
FAULT = {"kind": "kernel", "modules": ["layers.1.attn"], "operator": "softmax", "backward": False}


@pytest.fixture
def case(tmp_path):
    folder = tmp_path / "dev/net/case"
    (folder / "dump/step0/proc1").mkdir(parents=True)
    (folder / "dump/step0/proc1/construct.json").write_text(json.dumps(TREE))
    (folder / "answer.json").write_text(json.dumps({"golden": "dump", "fault": FAULT | {"above_rounding": True}}))
    return Case(tmp_path, folder / "answer.json")


@pytest.mark.parametrize(
    ("name", "blame"),
    [
        ("Functional.softmax.1.forward.output.0", "operator"),
        ("Torch.matmul.3.forward", "module"),
        (ATTENTION, "module"),
        ("Functional.softmax.1.backward", None),
        ("Functional.linear.4.forward", None),
        ("Module.module.layers.1.Layer.forward.0", None),
        ("Functional.cross_entropy.0.forward", None),
        (None, None),
    ],
)
def test_neither_a_child_nor_a_parent_nor_the_other_direction_counts(case, name, blame):
    assert case.blame(name) == blame


def test_msprobe_is_also_counted_without_its_rule_on_types(case):
    types = "error: The dtype of NPU and Bench are inconsistent."
    rows = [["Functional.linear.4.forward.input.0", "error", json.dumps([types])]]
    rows += [["Functional.softmax.1.forward.output.0", "error", json.dumps([types, "error: other"])]]
    (case.folder / "msprobe.json").write_text(json.dumps({"flagged": rows}))
    assert [case.blame(msprobe(case, but).first) for but in ((), [types])] == [None, "operator"]
    assert counts([(case, Verdict(0, ATTENTION))])["First blame on the right operator or its module"] == (0, 1)
