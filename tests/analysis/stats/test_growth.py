import math
import random
from collections import Counter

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


def profiled(costs, noise=0.0, seed=0, target=TARGET):
    """A Pass made of these places, with 150 to 600 samples at each of the three largest sizes."""
    draw = random.Random(seed)
    samples = {
        size: Counter(draw.choices(list(costs), [cost(size) for cost in costs.values()], k=count))
        for size, count in zip(SIZES[1:], (150, 600, 600), strict=True)
    }
    return Growth(runs(lambda n: sum(cost(n) for cost in costs.values()), noise, seed), target, samples=samples)


def holds(projection, us):
    return projection.low <= us <= (projection.high or math.inf)


def test_an_interval_worked_by_hand():
    # Slope 1, residuals of 0.1, Sxx = 4: the standard error is sqrt(0.04 / 2 / 4), and t(0.95, 2) is 2.920.
    growth = Growth({math.exp(x): [math.exp(x + 10 + error) for error in (-0.1, 0.1)] for x in (0, 2)})
    assert (growth.exponent.value, growth.exponent.high) == pytest.approx((1, 1.2065), abs=1e-4)


@pytest.mark.parametrize("name", SHAPES)
def test_the_interval_holds_the_truth_nine_times_in_ten(name):
    shape = SHAPES[name]
    projections = [Growth(runs(shape, 0.1, seed), TARGET).at(TARGET) for seed in range(100)]
    assert sum(holds(each, shape(TARGET)) for each in projections) >= 90


@pytest.mark.parametrize("name", ["linear, turning quadratic", "fixed, turning quadratic"])
def test_a_quadratic_part_that_has_only_begun_to_show_is_not_passed(name):
    growth = Growth(runs(SHAPES[name]), TARGET)
    assert growth.exponent.high < 1.3
    assert growth.bends
    assert growth.at(TARGET).value == pytest.approx(SHAPES[name](TARGET))
    assert growth.verdict(20e6) in ("miss", "may miss")


@pytest.mark.parametrize(("allowed", "verdict"), [(5e6, "miss"), (30e6, "may miss"), (45e6, "meets")])
def test_the_verdict_is_the_intervals(allowed, verdict):
    assert Growth(runs(SHAPES["linear"], 0.03), TARGET).verdict(allowed) == verdict


def test_a_square_has_only_a_lower_bound_which_a_cache_cannot_break():
    growth = Growth(runs(SHAPES["quadratic"], 0.03), TARGET)
    projected = growth.at(TARGET)
    assert (growth.no_upper_bound, projected.high) == ("superlinear", None)
    assert 0.7 * SHAPES["quadratic"](TARGET) < projected.low < SHAPES["quadratic"](TARGET)


@pytest.mark.parametrize("cliff", [2000, 20_000, 100_000])
def test_linear_work_that_leaves_a_cache_stays_within_its_bounds_and_names_no_square(cliff):
    def cost(n):
        return 4 * n * (3 if n > cliff else 1)

    growth = profiled({("Walk", ""): cost, ("Hash", ""): lambda n: 3 * n}, 0.03)
    assert holds(growth.at(TARGET), cost(TARGET) + 3 * TARGET)
    assert growth.verdict(20e6) == "meets"
    assert all(part.power == 1 for part in growth.growing)


def test_the_profile_turns_a_doubt_into_a_miss_and_names_the_function():
    costs = {("Scan", ""): lambda n: n * n / 1100, ("Emit", ""): lambda n: 9 * n}
    assert Growth(runs(lambda n: n * n / 1100 + 9 * n), TARGET).verdict(20e6) == "may miss"
    growth = profiled(costs, 0.03)
    (scan,) = growth.growing
    assert (growth.verdict(20e6), scan.function, scan.power) == ("miss", "Scan", 2)
    assert (scan.share, growth.share_at_target(scan)) == pytest.approx((0.75, 0.95), abs=0.04)


def test_a_quadratic_line_is_found_in_a_function_that_is_mostly_linear():
    costs = {("Run", "a.c:7"): lambda n: n * n / 3000, ("Run", "a.c:3"): lambda n: 20 * n, ("Run", ""): lambda n: n}
    growth = profiled(costs)
    (run,) = growth.growing
    assert [line.line for line in run.lines] == ["a.c:7"]
    assert growth.share_at_target(run, run.lines[0]) > 2 * run.share - 0.05


def test_chance_names_no_function_of_a_linear_pass():
    costs = {(f"F{index}", f"a.c:{index}"): lambda n, index=index: n * index for index in range(1, 21)}
    assert sum(bool(profiled(costs, 0.1, seed).growing) for seed in range(50)) <= 2


def test_a_busy_machine_does_not_make_linear_work_a_square():
    stretched = runs(lambda n: 10 * n * {10_000: 3, 30_000: 8}.get(n, 1))
    samples = {size: {("Walk", ""): 400} for size in SIZES[1:]}
    growth = Growth(stretched, TARGET, samples=samples, cpu_us={size: 11 * size for size in SIZES[1:]})
    assert (growth.growing, growth.verdict(20e6)) == ([], "may miss")
    assert growth.at(TARGET).low <= 10.1 * TARGET


def test_a_short_point_raises_no_doubt_unless_its_growth_is_proven():
    stalled = {3000: [1000, 1100, 1050], 10_000: [1200, 1500, 9000], 30_000: [19_000, 20_000, 90_000]}
    assert Growth(stalled, TARGET).verdict(20e6) == "meets"
    assert Growth(stalled, 10**7).verdict(20e6) == "too quick"
    assert Growth(runs(lambda n: n * n / 40_000), 10**7).verdict(20e6) == "miss"


def test_runs_are_repeated_only_where_noise_makes_the_doubt():
    busy = {3000: [50e3, 60e3], 10_000: [170e3, 300e3], 30_000: [900e3, 1500e3]}
    assert Growth(busy, TARGET).no_upper_bound == "noisy"
    assert Growth(busy, TARGET).sizes_to_repeat(20e6) == [3000, 10_000, 30_000]
    assert Growth(busy | {30_000: [900e3, 1500e3, 520e3]}, TARGET).verdict(20e6) == "meets"
    steady = Growth(runs(lambda n: 30 * n, 0.01), TARGET)
    assert (steady.verdict(20e6), steady.sizes_to_repeat(20e6)) == ("may miss", [])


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
