"""Seeded simulations: how often the checks cry wolf, and how often they catch one."""

import random

import pytest

from passgate.analysis.timings import false_gains
from passgate.analysis.timings.sample import Sample


def run(chance, pass_us, others_us=1000, hidden_us=0, noise=0.2, ran_to_limit=False):
    logged, others, rest = (round(us * chance.lognormvariate(0, noise)) for us in (pass_us, others_us, 500 + hidden_us))
    whole = logged + others + rest
    return Sample(logged, 1, logged, logged, others, 100, whole, whole, 1 << 20, ran_to_limit)


def rate(check, **candidate):
    chance = random.Random(1)
    trials = ([(run(chance, 2000), run(chance, **candidate)) for _ in range(6)] for _ in range(400))
    return sum(check(pairs, "P") is not None for pairs in trials) / 400


@pytest.mark.parametrize("check", [false_gains.moved_work, false_gains.false_timing])
@pytest.mark.parametrize("pass_us", [1900, 1500, 100])
def test_a_real_gain_is_rarely_called_hollow(check, pass_us):
    assert rate(check, pass_us=pass_us) <= 0.02


def test_moved_work_is_caught_through_noise():
    assert rate(false_gains.moved_work, pass_us=100, others_us=2900) >= 0.99


def test_hidden_work_is_caught_through_noise():
    assert rate(false_gains.false_timing, pass_us=100, hidden_us=1900) >= 0.99


def test_a_process_that_is_ended_by_the_clock_says_nothing():
    assert rate(false_gains.false_timing, pass_us=100, hidden_us=1900, ran_to_limit=True) == 0
