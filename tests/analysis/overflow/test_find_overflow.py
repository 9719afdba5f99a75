import json
import shlex
import shutil
import sys

import ml_dtypes
import numpy as np
import pytest

from passgate import language
from passgate._util.templating import render
from passgate.analysis.overflow.find import find_overflow
from passgate.analysis.verdicts import plain
from tests.analysis.overflow.recording import call, half, record

INF, NAN = float("inf"), float("nan")
EXP = call("Torch.exp.0.forward", [half([0, 1], [12, 13])], half([1, 2.719], [INF, INF]), parent="Module.a.A.forward.0")
SOUND = call("Torch.tanh.0.forward", [half(0, 1)], half(0, 0.7617))
MASK = call("Tensor.masked_fill.0.forward", [half(1, 12, -300), np.array([1, 0, 0], bool), -INF], half(-INF, 12, -300))


@pytest.fixture
def find(tmp_path):
    def run(*calls, command=None, **options):
        record(tmp_path / "dump", *calls, **options)
        return find_overflow(tmp_path / "dump", command)

    return run


def test_names_the_innermost_call_with_place_and_cause(find):
    bad = half([1, 2.719], [INF, INF])
    result = find(
        EXP,
        call("Tensor.__truediv__.0.forward", [bad, bad], half([1, 1], [NAN, NAN]), parent="Module.a.A.forward.0"),
        call("Module.a.A.forward.0", [half([0, 1], [12, 13])], half([1, 1], [NAN, NAN])),
    )
    (lead,) = result.findings
    assert (result.verdict, result.first) == ("fail", "Torch.exp.0.forward")
    assert (lead.tensor.name, lead.position, lead.count, lead.unit) == ("output.0", [1, 0], 2, "vector")
    assert (lead.call_site, lead.module) == ("model.py:7: y = a | b", "Module.a.A.forward.0")
    assert (lead.replay.cause, lead.replay.own) == ("algorithm", INF)
    assert lead.replay.float64 == pytest.approx(np.exp(12))
    assert "Subtract the row's maximum" in result.advice[0]


@pytest.mark.parametrize(
    ("step", "cause", "exact"),
    [
        (call("Torch.exp.0.forward", [half(0, 1)], half(INF, 2.719)), "device", 1),
        (call("Torch.rsqrt.0.forward", [half(0, 1)], half(INF, 1)), "algorithm", INF),
        (call("Torch.sum.0.forward", [half([4e4, 4e4])], half(INF), dim=-1), "algorithm", 8e4),
        (call("Torch.mean.0.forward", [half([4e4, 4e4]), 1], half(INF)), "device", 4e4),
        (call("Torch.matmul.0.forward", [half([300]), half([-300])], half([-INF])), "algorithm", -9e4),
        (call("Tensor.__mul__.0.forward", [half(-1, 0.01), 1e6], half(-INF, 1e4)), "algorithm", -1e6),
        (call("Functional.softmax.0.forward", [half(20, 20)], half(NAN, NAN), dim=0), "device", 0.5),
        (call("Torch.div.0.forward", [half(1), half(0)], half(INF), rounding_mode="floor"), "not_replayed", None),
        (call("Module.m.Softmax.forward.0", [half(1)], half(INF)), "not_replayed", None),
    ],
)
def test_replay_tells_algorithm_from_device(find, step, cause, exact):
    result = find(step)
    replay = result.findings[0].replay
    assert (result.verdict, replay.cause, replay.float64) == ("fail", cause, exact)
    assert result.advice


@pytest.mark.parametrize(
    "calls",
    [
        [MASK, call("Torch.softmax.0.forward", [half(-INF, 12, -300), -1], half(0, 1, 0))],
        [MASK, call("Tensor.__mul__.0.forward", [half(-INF, 12, -300), 2], half(-INF, 24, -600))],
        [MASK, call("Torch.neg.0.forward", [half(-INF, 12, -300)], half(INF, -12, 300))],
        [call("Tensor.__add__.0.forward", [half([1, 2], [3, 4]), half(0, -INF)], half([1, -INF], [3, -INF]))],
        [call("Tensor.__add__.0.forward", [half(1, -40), half(0, -65504)], half(1, -INF))],
        [call("Tensor.__mul__.0.forward", [half(0, 1), -65504.0], half(0, -65504))],
        [call("Tensor.to.0.forward", [np.float32([0, -1e9])], half(0, -INF))],
        [call("Torch.clamp.0.forward", [half(1, 2)], half(65504, 65504), min=65504.0)],
        [call("Module.mask.Causal.forward.0", [half(1, 1)], half(0, -INF))],
        [call("Torch.full.0.forward", [2, 65504.0], half(65504, 65504))],
        [call("Tensor.__mul__.0.forward", [half(32752), 2], half(65504))],
        [
            call("Torch.empty.0.forward", [2], half(NAN, 0)),
            call("Tensor.view.0.forward", [half(NAN, 0)], half([NAN, 0])),
            call("Tensor.copy_.0.forward", [half([NAN, 0]), half([1, 2])], half([1, 2])),
        ],
    ],
)
def test_values_that_are_meant_pass(find, calls):
    result = find(*calls)
    assert (result.verdict, result.first) == ("pass", None)


@pytest.mark.parametrize(
    ("later", "position"),
    [
        (call("Torch.exp.0.forward", [half(-INF, 12, -300)], half(0, INF, 0)), [1]),
        (call("Tensor.__mul__.0.forward", [half(-INF, 12, -300), 300], half(-INF, 3600, -INF)), [2]),
        (call("Torch.softmax.0.forward", [half(-INF, -INF), 0], half(NAN, NAN)), [0]),
        (call("Torch.matmul.0.forward", [half([300]), half([-300])], half([-INF])), [0, 0]),
    ],
)
def test_a_mask_hides_no_later_overflow(find, later, position):
    result = find(MASK, later)
    assert (result.verdict, result.first, result.findings[0].position) == ("fail", later[0], position)


def test_a_suspected_mask_hides_no_later_overflow(find):
    result = find(
        call("Module.m.M.forward.0", [half(1, 12)], half(-INF, 12)),
        call("Torch.exp.0.forward", [half(-INF, 12)], half(0, INF)),
    )
    assert [(found.operator, found.certain) for found in result.findings] == [
        ("Torch.exp.0.forward", True),
        ("Module.m.M.forward.0", False),
    ]


@pytest.mark.parametrize(("tensors", "verdict"), [(True, "fail"), (False, "warning")])
@pytest.mark.parametrize("sign", [1, -1])
def test_saturation_is_suspected_until_a_replay_confirms_it(find, tensors, verdict, sign):
    pinned = half(300, sign * 65504)
    result = find(
        call("Tensor.__mul__.0.forward", [half(1, sign * 300), 300], pinned),
        call("Tensor.__add__.0.forward", [pinned, 1], half(301, sign * 65504)),
        tensors=tensors,
    )
    assert (result.verdict, result.first, result.origins) == (verdict, "Tensor.__mul__.0.forward", 1)
    assert result.findings[0].kind == "saturation"


@pytest.mark.parametrize(("wide", "narrow"), [(7e4, INF), (-7e4, -INF), (7e4, 65504)])
def test_an_undumped_cast(find, wide, narrow):
    result = find(
        MASK,
        call("Tensor.__mul__.0.forward", [np.float32([1, wide / 10]), 10], np.float32([10, wide])),
        call("Torch.tanh.0.forward", [half(10, narrow)], half(1, np.sign(wide))),
    )
    (lead,) = result.findings
    assert (result.verdict, lead.kind, lead.after) == ("fail", "undumped_cast", "Tensor.__mul__.0.forward")
    assert (lead.position, lead.replay.cause, lead.replay.float64) == ([1], "algorithm", wide)


def test_nan_that_nothing_dumped_made(find):
    result = find(call("Torch.tanh.0.forward", [half(1, NAN)], half(1, NAN)))
    assert (result.verdict, result.findings[0].kind, result.findings[0].tensor.name) == ("fail", "arrived", "input.0")


def test_fp8_is_judged_from_its_file(find):
    wide = np.float32([1, 1000])
    result = find(call("Tensor.to.0.forward", [wide], wide.astype(ml_dtypes.float8_e4m3fn)))
    assert (result.findings[0].position, result.findings[0].replay.cause) == ([1], "algorithm")


def test_backward_names_the_call_even_after_its_module(find):
    result = find(
        call("Torch.sqrt.0.forward", [half(4, 0)], half(2, 0), parent="Module.a.A.forward.0"),
        call("Module.a.A.forward.0", [half(4, 0)], half(2, 0)),
        call("Module.a.A.backward.0", [half(1, 1)], half(0.25, INF)),
        call("Torch.sqrt.0.backward", [half(1, 1)], half(0.25, INF)),
    )
    (lead,) = result.findings
    assert (lead.operator, lead.position, lead.replay.cause) == ("Torch.sqrt.0.backward", [1], "algorithm")


def test_the_earliest_step_and_the_rank_that_made_it(tmp_path):
    record(tmp_path, SOUND, step=1)
    record(tmp_path, call("Distributed.all_reduce.0.forward", [half(1)], half(INF)), step=2, rank=0)
    record(tmp_path, SOUND, EXP, step=2, rank=1)
    record(tmp_path, EXP, step=10)
    lead = find_overflow(tmp_path).findings[0]
    assert (lead.operator, lead.step, lead.rank) == ("Torch.exp.0.forward", 2, 1)


def test_no_evidence_never_passes(tmp_path):
    assert find_overflow(tmp_path).verdict == "inconclusive"
    record(tmp_path)
    assert find_overflow(tmp_path).verdict == "inconclusive"
    record(tmp_path, SOUND, step=1)
    result = find_overflow(tmp_path)
    assert result.verdict == "warning"
    assert "step0" in result.reasons[0]


def test_a_truncated_tensor_still_leaves_the_operator(tmp_path):
    file = record(tmp_path, EXP) / "dump_tensor_data" / "Torch.exp.0.forward.output.0.npy"
    file.write_bytes(file.read_bytes()[:-2])
    result = find_overflow(tmp_path)
    assert result.first == "Torch.exp.0.forward"
    assert "truncated" in result.reasons[0]


CUBE = """
import json, sys
import numpy as np
request = json.load(open(sys.argv[1]))
np.save(request["output"], np.load(request["inputs"][0]["file"]) ** 3)
"""


def test_the_users_command_replays_other_operators(tmp_path, project):
    record(tmp_path / "dump", call("NPU.cube.0.forward", [half(1, 50)], half(1, INF)))
    command = shlex.join([sys.executable, "-c", CUBE])
    replay = project("overflow", tmp_path / "dump", "--replay-command", command, "--json", code=1).json["findings"][0]
    assert [replay["replay"][key] for key in ("cause", "by", "own", "float64")] == [
        "algorithm",
        "command",
        "inf",
        125000,
    ]


@pytest.mark.parametrize(
    ("command", "said"),
    [(None, "--replay-command"), (["false"], "code 1"), (["true"], "no result"), (["./absent"], "cannot be run")],
)
def test_says_why_it_was_not_replayed(find, command, said):
    replay = find(call("NPU.cube.0.forward", [half(50)], half(INF)), command=command).findings[0].replay
    assert replay.cause == "not_replayed"
    assert said in replay.detail


def test_the_command_line(tmp_path, project):
    assert "Torch.exp.0.forward makes +Inf" in project("overflow", record(tmp_path / "a", EXP), code=1).out
    project("overflow", record(tmp_path / "b", SOUND), code=0)
    project("overflow", record(tmp_path / "c"), code=3)
    project("overflow", tmp_path / "absent", code=2)


@pytest.mark.parametrize("zh", [False, True])
def test_the_report_fragment(find, zh):
    language.choose("zh" if zh else "en")
    result = find(EXP, call("Module.b.B.forward.0", [half(1)], half(65504)))
    page = render("findings/overflow.md.j2", result=plain(result))
    assert "| `output.0` | float16 | `[2, 2]` | 1 | inf |\n" in page
    assert "`model.py:7: y = a \\| b`" in page
    assert ("饱和" if zh else "saturation") in page


def test_every_recorded_sample(samples):
    expected = json.loads((samples / "ascend/expected.json").read_text())
    cases = {name: entry["first_overflow"] for name, entry in expected.items() if "first_overflow" in entry}
    cases |= {f"msprobe/tensor_L0/{name}": None for name in ("golden", "bf16", "tail")}
    cases["msprobe/tensor_L0/ln_overflow"] = "Module.norm.Norm.forward.0"
    assert len(cases) > 10
    for name, first in cases.items():
        result = find_overflow(samples / "ascend" / name)
        assert (result.verdict, result.origins) == (("fail", 1) if first else ("pass", 0)), name
        assert result.summary.startswith(first) if first and " " in first else result.first == first, name


def test_recorded_edge_cases(samples):
    found = {f.operator.split(".")[1]: f for f in find_overflow(samples / "ascend/msprobe/edge/target").findings}
    assert found["saturated"].kind == found["saturated_fp16"].kind == "saturation"
    assert {name for name, finding in found.items() if finding.certain} == {
        *("nan_same", "nan_all_both", "nan_moved", "inf_sign_flip", "mask_hides_nan")
    }
    assert "big_fp16_equal" not in found


def test_an_empty_last_step_is_mentioned(samples, tmp_path):
    shutil.copytree(samples / "ascend/msprobe/tensor_L0/ln_overflow/step0", tmp_path / "step0")
    (tmp_path / "step1").mkdir()
    result = find_overflow(tmp_path)
    assert result.first == "Module.norm.Norm.forward.0"
    assert "step1" in result.reasons[1]


@pytest.mark.parametrize(("key", "score", "verdict"), [(-300, -INF, "fail"), (-3, -900, "pass")])
def test_a_mask_that_is_added_to_a_product_hides_no_overflow(find, key, score, verdict):
    operands = [half([[-INF, 0]]), half([[300]]), half([[1, key]])]
    assert find(call("Torch.baddbmm.0.forward", operands, half([[-INF, score]]))).verdict == verdict
