import json
from contextlib import contextmanager

import numpy as np
import pytest

from passgate import language
from passgate._util.templating import render
from passgate.analysis.compare.compare import compare
from passgate.analysis.verdicts import plain
from passgate.errors import InputError

ACT, POST = "Module.act.Block.forward.0", "Module.post.Block.forward.0"


class Recorder:
    """Writes what msprobe would."""

    def __init__(self, folder, tensors, level):
        self.folder, self.tensors, self.level = folder, tensors, level
        self.data, self.parents, self.counts, self.inside = {}, {}, {}, None
        (folder / "dump_tensor_data").mkdir(parents=True)

    def item(self, name, x):
        wide = x.astype("f8")
        item = {"type": "torch.Tensor", "dtype": f"torch.{x.dtype}", "shape": x.shape}
        item |= {"Max": wide.max(), "Min": wide.min(), "Mean": wide.mean(), "Norm": np.linalg.norm(wide)}
        if self.tensors:
            np.save(self.folder / "dump_tensor_data" / f"{name}.npy", x)
        return item | ({"data_name": f"{name}.npy"} if self.tensors else {})

    def record(self, key, inputs, output, **parameters):
        if self.level != ("L1" if key.startswith("Module") else "L0"):
            self.parents[key] = self.inside if self.level == "mix" else None
            self.data[key] = {
                "input_args": [self.item(f"{key}.input.{i}", x) for i, x in enumerate(inputs)],
                "output": [self.item(f"{key}.output.0", output)],
                "parameters": {name: self.item(f"{key}.parameters.{name}", x) for name, x in parameters.items()},
            }

    def call(self, api, output, *inputs):
        self.counts[api] = self.counts.get(api, -1) + 1
        self.record(f"Torch.{api}.{self.counts[api]}.forward", inputs, output)
        self.last = output
        return output

    @contextmanager
    def module(self, name, x, **parameters):
        key = self.inside = f"Module.{name}.Block.forward.0"
        yield
        self.inside = None
        self.record(key, [x], self.last, **parameters)


@np.errstate(all="ignore")
def dump(root, fault="", dtype="f2", place="step0/proc1", tensors=True, level="mix", layers=3):
    run, rng = Recorder(root / place, tensors, level), np.random.default_rng(0)
    x = (rng.standard_normal((64, 32)) + (fault == "input") * 0.002).astype(dtype)
    for layer in range(layers):
        w = (np.linalg.qr(rng.standard_normal((32, 32)))[0] * (1.1 if (fault, layer) == ("weight", 1) else 1)).astype(
            dtype
        )
        with run.module(f"fc{layer}", x, weight=w):
            if (fault, layer) == ("extra", 0):
                run.call("matmul", (x + 1) @ w, x + 1, w)
            y = x @ w
            if (fault, layer) == ("element", 1):
                y[63, 31] += 0.25
            y = y * (1.003 if fault == "creep" else 1)
            x = run.call("matmul", y, x, w)
    with run.module("act", x):
        big = (
            run.call("pow", (x.astype("f8") ** 9 * 10).astype(dtype), x)
            if level != "L0" and fault.startswith("cube")
            else x
        )
        if fault == "cube-nan":
            big = run.call("mul", big / np.abs(big) if dtype == "f2" else big, big)
        source = big * 2 if fault == "undumped" else big
        x = run.call("sin", np.sin(x), x) if fault == "swap" else run.call("tanh", np.tanh(source), source)
    if fault != "cut":
        with run.module("post", x):
            picks = x.argmin(-1) if fault == "argmin" else x.argmax(-1)
            if fault == "pick":
                picks[5] = x[5].argmin()
            run.call("argmin" if fault == "argmin" else "argmax", picks, x)
    (run.folder / "dump.json").write_text(json.dumps({"task": "tensor", "level": level, "data": run.data}))
    (run.folder / "construct.json").write_text(json.dumps(run.parents))
    return root


@pytest.fixture
def against(tmp_path):
    def run(fault="", golden_fault="", tolerances=None, final=None, **options):
        golden = dump(tmp_path / "golden", golden_fault, "f4", "step0/proc77", **options)
        return compare(golden, dump(tmp_path / "actual", fault, **options), tolerances, final)

    return run


@pytest.mark.parametrize("level", ["L0", "L1", "mix"])
def test_half_precision_passes(against, level):
    assert against(level=level).verdict == "pass"


def test_with_no_replay_an_operator_answers_only_for_what_it_adds(against):
    result = against("creep", layers=8, level="L0")
    assert max(row.rel_l2 for row in result.tensors if not row.discrete) > 0.02
    assert (result.verdict, result.methods) == ("pass", {"formula": 10})


def test_a_replay_sees_what_the_formula_allows(against):
    result = against("creep", layers=2)
    assert [finding.name for finding in result.findings] == ["Torch.matmul.0.forward", "Torch.matmul.1.forward"]


@pytest.mark.parametrize(
    ("fault", "level", "chain"),
    [
        ("element", "mix", ["Module.fc1.Block.forward.0", "Torch.matmul.1.forward"]),
        ("element", "L0", ["Module.fc1.Block.forward.0"]),
        ("swap", "L1", ["Torch.sin.0.forward"]),
        ("undumped", "mix", [ACT]),
        ("pick", "mix", [POST, "Torch.argmax.0.forward"]),
        ("pick", "L0", [POST]),
        ("argmin", "L1", ["Torch.argmin.0.forward"]),
    ],
)
def test_the_fault_is_named_and_nothing_after_it(against, fault, level, chain):
    result = against(fault, level=level)
    assert (result.verdict, result.first, result.chain, len(result.findings)) == ("fail", chain[-1], chain, 1)


@pytest.mark.parametrize("tensors", [True, False])
def test_a_swapped_operator_is_charged_to_its_module(against, tensors):
    result = against("swap", tensors=tensors)
    assert (result.first, result.chain) == (ACT, [ACT, "Torch.sin.0.forward"])
    assert (result.only_in_golden, result.only_in_actual) == (["Torch.tanh.0.forward"], ["Torch.sin.0.forward"])


@pytest.mark.parametrize("level", ["L1", "mix"])
def test_an_extra_call_does_not_shift_the_pairs(against, level):
    result = against("extra", level=level)
    assert (result.verdict, result.only_in_actual, result.mismatches) == ("warning", ["Torch.matmul.0.forward"], 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fault": "input"}, "inputs differ"),
        ({"fault": "weight"}, "weights differ"),
        ({"fault": "weight", "level": "L1"}, "Torch.matmul.1.forward.input.1"),
        ({"fault": "cut"}, "final output is not covered"),
        ({"golden_fault": "cut"}, "final output is not covered"),
        ({"final": "softmax"}, "final output is not covered"),
        ({"tensors": False}, "cannot prove a match"),
    ],
)
def test_refusals(against, options, words):
    result = against(**options)
    assert (result.verdict, result.first) == ("inconclusive", None)
    assert words in result.summary


@pytest.mark.parametrize("level", ["L1", "mix"])
def test_an_overflow_that_tanh_makes_good_passes(against, level):
    result = against("cube", "cube", level=level)
    assert result.verdict == "pass"
    assert "Torch.pow.0.forward" in result.summary


def test_an_overflow_that_spoils_something_is_the_lead(against):
    assert against("cube-nan", "cube-nan").first == "Torch.pow.0.forward"


def test_a_tolerance_lets_one_operator_through(against):
    assert against("element", tolerances={"Torch.matmul.1.*": "0.1"}).first is None


def test_steps_and_ranks_pair_by_number(tmp_path):
    for place in ("step2/rank0", "step2/rank1", "step10/rank0", "step10/rank1"):
        dump(tmp_path / "g", place=place)
        dump(tmp_path / "a", {"step2/rank1": "swap", "step10/rank0": "element"}.get(place, ""), place=place)
    (tmp_path / "a/step11").mkdir()
    result = compare(tmp_path / "g", tmp_path / "a")
    assert (result.first, result.findings[0].where) == (ACT, "step 2, rank 1")
    assert "step11 is empty" in result.reasons[-1]
    assert compare(tmp_path / "g/step2/rank0/dump.json", tmp_path / "a/step2/rank0").verdict == "pass"
    assert compare(tmp_path / "g/step2", tmp_path / "a/step2/rank0").verdict == "inconclusive"


def test_two_processes_are_not_guessed_between(tmp_path):
    dump(dump(tmp_path / "a"), place="step0/proc2")
    with pytest.raises(InputError, match="no rank to tell them apart"):
        compare(dump(tmp_path / "g"), tmp_path / "a")


@pytest.mark.parametrize("content", ['{"task": "tensor", "data": {}}', None])
def test_empty_dumps_are_no_evidence(tmp_path, content):
    for side in "ga":
        (tmp_path / side).mkdir()
        if content:
            (tmp_path / side / "dump.json").write_text(content)
    result = compare(tmp_path / "g", tmp_path / "a")
    assert result.verdict == "inconclusive"
    assert "no evidence" in result.summary


@pytest.mark.parametrize(("zh", "heading"), [(False, "| Worst position |"), (True, "| 误差最大的位置 |")])
def test_the_fragment_needs_no_unbounded_field(against, zh, heading):
    language.choose("zh" if zh else "en")
    result = plain(against("element"))
    del result["tensors"]
    text = render("findings/compare.md.j2", result=result)
    assert heading in text
    assert "| `[63, 31]` |" in text


def test_the_fragment_takes_a_result_that_an_earlier_version_stored(against):
    result = plain(against("element"))
    del result["methods"], result["test"]
    for row in (*result["shown"], result["findings"][0]["tensor"]):
        del row["method"], row["paired"]
    assert "| mismatch | - |" in render("findings/compare.md.j2", result=result)


def test_a_scope_that_ends_early_on_both_sides_is_refused(tmp_path):
    sides = [dump(tmp_path / side, "cut") for side in "ga"]
    for file in tmp_path.rglob("construct.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {POST: None}))
    assert f"not covered: {POST}" in compare(*sides).summary
    assert compare(*sides, final="act").verdict == "pass"


def test_a_long_flat_dump_pairs_across_windows(against, monkeypatch):
    monkeypatch.setattr("passgate.analysis.compare._align._WINDOW", 6)
    result = against("extra", level="L1", layers=12)
    assert (result.only_in_actual, result.only_in_golden, result.mismatches) == (["Torch.matmul.0.forward"], [], 0)
