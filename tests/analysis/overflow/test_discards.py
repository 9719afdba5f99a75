"""The calls are as msprobe 26.2.0 dumps them."""

import numpy as np
import pytest

from passgate.analysis.overflow.find import find_overflow
from tests.analysis.overflow.recording import call, half, record

INF, NAN, GARBAGE = float("inf"), float("nan"), np.iinfo(np.int64).min
X, LOGS = half(0, 1, 8), half(-INF, 0, 2.08)
POSITIVE, SMALL = np.array([False, True, True]), np.array([True, True, False])
LOG = call("Torch.log.0.forward", [X], LOGS)
DROP = call("Torch.where.0.forward", [POSITIVE, LOGS, 1.0], half(1, 0, 2.08))
CAST = call("Tensor.long.0.forward", [LOGS], np.array([GARBAGE, 0, 2]))
SHIFT = call("Tensor.__radd__.0.forward", [np.array([GARBAGE, 0, 2]), 4], np.array([GARBAGE + 4, 4, 6]))
CLAMP = call("Torch.clamp.0.forward", [LOGS], half(-5, 0, 2.08), min=-5.0)


def choose(condition, first, second):
    return call("Torch.where.0.forward", [condition, first, second], np.where(condition, first, second))


BUCKETS = choose(~POSITIVE, np.array([0, 1, 8]), np.array([GARBAGE + 4, 4, 6]))
DISCARDED = {
    "where": [DROP],
    "masked_fill": [call("Tensor.masked_fill_.0.forward", [LOGS, ~POSITIVE, 0], half(0, 0, 2.08))],
    "as an integer": [CAST, SHIFT, BUCKETS],
    "behind an undumped cast": [SHIFT, BUCKETS],
    "assignment": [call("Tensor.__setitem__.0.forward", [LOGS, ~POSITIVE, 0], None)],
    "as a mask": [call("Tensor.softmax.0.forward", [LOGS, -1], half(0, 0.111, 0.889))],
    "as NaN, under a mask of -inf": [
        call("Tensor.__mul__.0.forward", [X, LOGS], half(NAN, 0, 16.6)),
        call("Tensor.isnan.0.forward", [half(NAN, 0, 16.6)], ~POSITIVE),
        call("Tensor.masked_fill.0.forward", [half(NAN, 0, 16.6), ~POSITIVE, -INF], half(-INF, 0, 16.6)),
    ],
}
USED = {
    "by no reader": [],
    "chosen": [choose(SMALL, LOGS, X)],
    "chosen as an integer": [SHIFT, choose(POSITIVE, np.array([0, 1, 8]), np.array([GARBAGE + 4, 4, 6]))],
    "by a second reader": [DROP, call("Torch.tanh.0.forward", [LOGS], half(-1, 0, 0.97))],
    "clamped and chosen": [CLAMP, choose(SMALL, half(-5, 0, 2.08), X)],
    "by a module that shows no calls": [DROP, call("Module.m.M.forward.0", [LOGS], half(1, 2, 3))],
    "after an assignment elsewhere": [
        call("Tensor.__setitem__.0.forward", [LOGS, ~SMALL, 0], None),
        call("Torch.tanh.0.forward", [half(-INF, 0, 0)], half(-1, 0, 0)),
    ],
    "by nan_to_num, which clamps it": [call("Torch.nan_to_num.0.forward", [LOGS], half(-65504, 0, 2.08))],
}


@pytest.mark.parametrize("tensors", [True, False])
@pytest.mark.parametrize("case", [*DISCARDED, *USED])
def test_only_a_value_that_nothing_uses_passes(tmp_path, case, tensors):
    result = find_overflow(record(tmp_path, LOG, *(DISCARDED | USED)[case], tensors=tensors))
    expected = ("pass", None, [LOG[0]]) if case in DISCARDED else ("fail", LOG[0], [])
    assert (result.verdict, result.first, result.discarded) == expected


@pytest.mark.parametrize(("tensors", "verdict"), [(True, "pass"), (False, "fail")])
@pytest.mark.parametrize(
    "calls",
    [
        [CLAMP, choose(POSITIVE, half(-5, 0, 2.08), X)],
        [call("Tensor.__gt__.0.forward", [X, 0], POSITIVE), call("Tensor.sum.0.forward", [LOGS[1:]], half(2.08))],
    ],
)
def test_what_statistics_do_not_show_needs_saved_tensors(tmp_path, calls, tensors, verdict):
    assert find_overflow(record(tmp_path, LOG, *calls, tensors=tensors)).verdict == verdict


@pytest.mark.parametrize(
    "later",
    [
        call("Torch.matmul.0.forward", [half([300]), half([-300])], half([-INF])),
        call("Torch.log.1.forward", [X], LOGS),
        call("Torch.log.0.backward", [half(0, 1, 1)], half(NAN, 1, 0.125)),
    ],
)
def test_a_discarded_value_hides_no_later_overflow(tmp_path, later):
    result = find_overflow(record(tmp_path, LOG, DROP, later))
    assert (result.verdict, result.first, result.origins) == ("fail", later[0], 1)


def test_missing_data_that_a_mask_drops(tmp_path):
    assert find_overflow(record(tmp_path, choose(POSITIVE, half(NAN, 1, 2), X))).verdict == "pass"


@pytest.mark.parametrize("side", ["golden", "actual"])
def test_t5s_position_buckets(samples, side):
    result = find_overflow(samples.parent / "faults/dumps/mini_t5log" / side)
    assert (result.verdict, result.discarded) == ("pass", ["Torch.log.0.forward"])
