"""The sequential rule and the waits for a core, on seeded machines. `benchmarks/risk.py` has the long form."""

from dataclasses import replace
from statistics import median

import pytest

from passgate.analysis.stats.sequential import confidence_at, plan_looks
from passgate.analysis.timings.core_waits import without_waits
from passgate.analysis.timings.proof import Rule
from tests.support.machines import NOISE, Machine, Program, share, verdicts

BASE = Program()


def pairs(baseline=BASE, candidate=BASE, **noise):
    machine = Machine(**noise)
    return [machine.pair(baseline, candidate, False) for _ in range(12)]


@pytest.mark.parametrize("early", [True, False])
def test_the_looks_share_one_risk(early):
    for most in range(3, 70):
        looks = plan_looks(most, early=early)
        assert list(looks) == sorted(looks) and max(looks) == most
        assert 0.009 < sum(1 - confidence_at(looks, count, 0.99) for count in looks) < 0.01 + 1e-12


def test_unchanged_code_is_rarely_accepted_in_any_noise():
    results = [each for noise in NOISE.values() for each in verdicts(BASE, 25, **noise)]
    assert share(results) <= 0.01


def test_a_tenth_is_proven_through_bursts():
    assert share(verdicts(Program(work=18_000), 40, bursts=True)) >= 0.9


@pytest.mark.parametrize("noise", [{}, {"bursts": True}])
def test_a_fourfold_gain_takes_about_three_pairs(noise):
    results = verdicts(Program(work=5000), 20, **noise)
    assert share(results) == 1 and median(taken for _, taken in results) <= 4


def test_a_tenth_is_proven_while_the_speed_halves_and_comes_back():
    assert share(verdicts(Program(work=18_000), 30, jumps=0.15)) >= 0.9


def test_a_slow_run_is_set_aside_only_if_the_other_passes_were_slow_too():
    runs = pairs()
    runs[1] = runs[1][0], replace(runs[1][1], pass_us=60_000, others_us=450)
    runs[2] = runs[2][0], replace(runs[2][1], pass_us=40_000, others_us=1000)
    assert Rule(plan_looks(12), 0.99, 0.01, 6).look(runs).is_kept[1:3] == [True, False]
    assert all(Rule({12: 1}, 0.99, 0.01, 6).look(runs).is_kept)


def test_a_goal_within_the_bounds_gets_more_pairs():
    taken = [Machine(scatter=0.03).judge(BASE, Program(work=5000), goal)[1] for goal in (None, 0.735)]
    assert taken[0] == 3 < taken[1]


@pytest.mark.parametrize(
    "candidate", [Program(work=10_000, sleep=21_000), Program(threads=4), Program(work=10_000, sleep=21_000, threads=2)]
)
def test_sleep_and_threads_are_no_gain(candidate):
    assert without_waits(pairs(candidate=candidate, bursts=True)) is None
    assert share(verdicts(candidate, 20, bursts=True)) == 0


def test_less_sleep_is_a_gain_only_inside_the_pass():
    assert share(verdicts(BASE, 10, Program(sleep=60_000), bursts=True)) == 1
    assert share(verdicts(BASE, 20, Program(sleep_outside=60_000), bursts=True)) == 0


def test_a_saving_outside_the_pass_is_not_the_passs():
    assert share(verdicts(BASE, 30, Program(unlogged=4000), bursts=True)) == 0


def test_sleep_that_both_sides_have_stays_in_the_time():
    sleeper = Program(sleep=40_000)
    own = without_waits(pairs(sleeper, sleeper, bursts=True))
    assert median(run.pass_us for pair in own for run in pair) == pytest.approx(60_000, rel=0.03)


@pytest.mark.parametrize("moved", [Program(work=10_000, others=6500), Program(work=10_000, unlogged=7000)])
@pytest.mark.parametrize("noise", [{"scatter": 0.05}, {"bursts": True}])
def test_stopping_early_lets_no_moved_work_through(moved, noise):
    results = verdicts(moved, 15, **noise)
    assert share(results) == 0 and share(results, "false gain") > 0.8


def test_the_passs_own_cpu_time_is_used_where_it_is_known():
    known = [tuple(replace(run, pass_cpu_us=17_000) for run in pair) for pair in pairs(bursts=True)]
    assert min(run.pass_us for pair in without_waits(known) for run in pair) == 17_200


def test_times_stand_on_an_idle_machine_in_a_log_of_cpu_time_and_in_stored_pairs():
    busy = pairs(bursts=True)
    assert without_waits(busy) and without_waits(pairs()) is None
    for change in ({"pass_us": 18_000, "others_us": 400}, {"running_us": None}, {"ran_to_limit": True}):
        assert without_waits([tuple(replace(run, **change) for run in pair) for pair in busy]) is None
