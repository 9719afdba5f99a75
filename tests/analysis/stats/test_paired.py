import json
import math
import random
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.stats.paired import judge, noise_of, orders, plan_pairs
from passgate.analysis.stats.paired_runs import judge_pairs, planned_pairs
from passgate.errors import Inconclusive, InputError


def accepted(gain, pairs, noise, *, drift=0.0, trials=1500, order=orders):
    """The share of simulated measurements called faster. `drift` speeds the machine up with every run."""
    rng, count = random.Random(1), 0
    for trial in range(trials):
        baseline, candidate = [], []
        for index, candidate_first in enumerate(order(pairs, trial)):
            first, second = (math.exp(rng.gauss(0, noise) - drift * (2 * index + run)) for run in (0, 1))
            baseline.append(second if candidate_first else first)
            candidate.append((first if candidate_first else second) * (1 - gain))
        count += judge(baseline, candidate).verdict == "faster"
    return count / trials


def test_against_a_t_table():
    # Log ratios -0.5, -0.6 and -0.7 have a standard deviation of 0.1; t(0.99, 2) is 6.965.
    result = judge([1, 2, 4], [math.exp(-0.5), 2 * math.exp(-0.6), 4 * math.exp(-0.7)])
    margin = 6.965 * 0.1 / math.sqrt(3)
    assert (result.verdict, result.pairs) == ("faster", 3)
    ratios = [1 - result.gain, 1 - result.low, 1 - result.high, result.speedup, (1 - result.detectable) / 0.99]
    assert [math.log(r) for r in ratios] == pytest.approx([-0.6, margin - 0.6, -margin - 0.6, 0.6, -margin], abs=1e-4)


def test_verdicts():
    assert judge([100] * 6, [120, 121, 119, 122, 120, 118]).verdict == "slower"
    assert judge([1000] * 6, [995] * 6).verdict == "inconclusive"
    assert judge([1000] * 6, [995] * 6, min_gain=0).verdict == "faster"
    assert judge([100] * 2, [10] * 2).verdict == "inconclusive"


@pytest.mark.parametrize("pairs", [3, 6])
def test_false_accepts_stay_at_the_stated_rate(pairs):
    assert 0.004 < accepted(0.01, pairs, 0.1) < 0.018
    assert accepted(0, pairs, 0.02) < 0.01


def test_the_coin_is_what_defeats_drift():
    assert accepted(0, 6, 0.01, drift=0.03) < 0.02
    assert accepted(0, 6, 0.01, drift=0.03, trials=200, order=lambda n, _: [False] * n) > 0.3


@pytest.mark.parametrize("noise", [0.02, 0.05, 0.09])
def test_the_planned_pairs_prove_a_tenth_four_times_in_five(noise):
    assert accepted(0.10, plan_pairs(noise, 1, 1000), noise, trials=600) > 0.77


def test_plan():
    assert [plan_pairs(noise, 1, 1000) for noise in (None, 0, 0.02, 0.5)] == [6, 6, 6, 30]
    assert [plan_pairs(0.5, 100, budget) for budget in (0, 450, 1200, math.inf)] == [3, 4, 12, 30]
    assert plan_pairs(None, 0, 0) == 6
    assert (noise_of([5]), noise_of([1, math.e, math.e**2])) == (None, pytest.approx(1))


def test_orders_are_fair_and_repeatable():
    assert orders(40, "a") == orders(40, "a") != orders(40, "b")
    assert 450 < sum(orders(1000, 3)) < 550


@given(st.lists(st.tuples(*[st.floats(1e-300, 1e300)] * 2), min_size=1, max_size=8))
def test_figures_are_finite_and_ordered(pairs):
    result = judge(*zip(*pairs, strict=True))
    json.dumps(asdict(result), allow_nan=False)
    assert result.low <= result.gain <= result.high


def test_bad_input():
    for arguments in (([1], [1, 2]), ([1], [math.nan]), ([-1], [1]), ([1], [1], 99), ([1], [1], 0.99, 1)):
        with pytest.raises(InputError):
            judge(*arguments)
    for arguments in (([], []), ([1], [0])):
        with pytest.raises(Inconclusive):
            judge(*arguments)


def test_resumed_pairs_keep_their_order_and_warm_up_once():
    calls = []
    pairs = planned_pairs(6, "a", lambda done: calls.append(done) or True, lambda *run: calls.append(run))
    firsts = [next(iter(take())) == "candidate" for take in list(pairs)[2:]]
    assert firsts == orders(6, "a")[2:]
    assert calls[:3] == [2, ("baseline", "warm-up"), ("candidate", "warm-up")]
    assert [label for _, label in calls[3:]] == ["03", "03", "04", "04", "05", "05", "06", "06"]


def test_a_gain_of_one_tick_of_the_log_is_not_proven():
    times = [(20, 19)] * 6
    assert [judge_pairs(times, 0.99, 0.01, tick).verdict for tick in (0, 0.06)] == ["faster", "inconclusive"]
