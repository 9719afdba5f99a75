import math
import random

import pytest

from passgate.analysis.stats.growth import Growth
from passgate.errors import InputError

SIZES = (1000, 3000, 10_000, 30_000)
TARGET = 200_000
SHAPES = {
    "linear": lambda n: 50 * n,
    "n log n": lambda n: 5 * n * math.log(n),
    "quadratic": lambda n: n * n / 100,
    "cubic": lambda n: n**3 / 1e5,
    "linear, turning quadratic": lambda n: 50 * n + n * n / 1000,
    "fixed, turning quadratic": lambda n: 500_000 + n * n / 2000,
}


def runs(shape, noise=0.0, seed=0):
    draw = random.Random(seed)
    return {size: [shape(size) * draw.lognormvariate(0, noise) for _ in range(3)] for size in SIZES}


def test_an_interval_worked_by_hand():
    # Slope 1, residuals of 0.1, Sxx = 4: the standard error is sqrt(0.04 / 2 / 4), and t(0.95, 2) is 2.920.
    growth = Growth({math.exp(x): [math.exp(x + 10 + error) for error in (-0.1, 0.1)] for x in (0, 2)})
    assert (growth.exponent.value, growth.exponent.high) == pytest.approx((1, 1.2065), abs=1e-4)


@pytest.mark.parametrize("name", SHAPES)
def test_the_interval_holds_the_truth_nine_times_in_ten(name):
    shape = SHAPES[name]
    projections = [Growth(runs(shape, 0.1, seed), TARGET).at(TARGET) for seed in range(100)]
    assert sum(each.low <= shape(TARGET) <= each.high for each in projections) >= 82


@pytest.mark.parametrize("name", ["linear, turning quadratic", "fixed, turning quadratic"])
def test_a_quadratic_part_that_has_only_begun_to_show_is_not_passed(name):
    growth = Growth(runs(SHAPES[name]), TARGET)
    assert growth.exponent.high < 1.3
    assert growth.bends
    assert growth.at(TARGET).value == pytest.approx(SHAPES[name](TARGET))
    assert growth.verdict(20e6) in ("miss", "may miss")


@pytest.mark.parametrize(("allowed", "verdict"), [(5e6, "miss"), (10e6, "may miss"), (30e6, "meets")])
def test_the_verdict_is_the_intervals(allowed, verdict):
    assert Growth(runs(SHAPES["linear"], 0.03), TARGET).verdict(allowed) == verdict


@pytest.mark.parametrize(
    ("target", "near"), [(TARGET, [10_000, 30_000]), (2000, [1000, 3000]), (None, [10_000, 30_000])]
)
def test_the_line_goes_through_the_sizes_nearest_the_target(target, near):
    assert Growth(runs(SHAPES["quadratic"]), target).near_sizes == near


@pytest.mark.parametrize(
    ("times", "resolution", "target", "verdict"),
    [
        ((2, 3, 20, 900), 1, TARGET, "meets"),
        ((0, 0, 10_000, 30_000), 10_000, TARGET, "meets"),
        ((0, 0, 10_000, 30_000), 10_000, 10**7, "too quick"),
        ((0, 0, 0, 0), 1, TARGET, "meets"),
    ],
)
def test_times_at_the_logs_resolution_raise_no_alarm(times, resolution, target, verdict):
    growth = Growth({size: [us] * 3 for size, us in zip(SIZES, times, strict=True)}, target, resolution)
    assert (growth.exponent, growth.at(target), growth.verdict(20e6)) == (None, None, verdict)


def test_a_leap_from_nothing_is_growth():
    assert Growth({1000: [0, 0], 3000: [9, 10], 10_000: [5e6, 5.1e6]}, TARGET).verdict(20e6) == "miss"


def test_noise_cannot_project_a_time_below_the_one_measured():
    assert Growth({1000: [90e6, 91e6], 3000: [30e6, 31e6]}, TARGET).verdict(20e6) == "miss"


@pytest.mark.parametrize("bad", [{}, {0: [1]}, {1: []}, {1: [-1]}])
def test_nonsense_is_refused(bad):
    with pytest.raises(InputError):
        Growth(bad)
