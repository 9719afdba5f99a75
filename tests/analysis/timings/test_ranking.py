import json
from dataclasses import asdict

import pytest

from passgate.analysis.timings.compare import Change, compare
from passgate.analysis.timings.model import Execution, Problem, StepTimer, Timings
from passgate.analysis.timings.ranking import Goal, PassRow, StepRow, rank, step_totals
from passgate.analysis.timings.units import duration
from passgate.errors import Inconclusive, InputError


def timings(*executions, functions=None, **rest):
    return Timings([Execution(*execution) for execution in executions], functions or {"f": 100, "g": 300}, **rest)


def test_rows_use_the_sizes_of_their_own_functions():
    a, b, c = rank(timings(("C", "entry", 0), ("B", "g", 20_000), ("A", "f", 20_000), ("A", "g", 60_000)), Goal())
    assert a == PassRow("A", 2, 80_000, 40_000, 20_000, 60_000, 80, 200, 20_000, False, "f", 20_000, 100, 10_000)
    assert (b.ops, b.target_us, b.meets_target) == (300, 30_000, True)
    assert (c.ops, c.target_us, c.meets_target, c.worst_target_us) == (None, None, None, None)


def test_the_target_is_inclusive_and_follows_both_settings():
    on_target = timings(("A", "f", 10_000))
    goals = Goal(), Goal(ops=200_001), Goal(seconds=19.9)
    assert [rank(on_target, goal)[0].meets_target for goal in goals] == [True, False, False]


def test_a_mean_does_not_hide_a_bad_function():
    [row] = rank(timings(("A", "f", 10**7), ("A", "g", 1000), functions={"f": 100, "g": 300_000}), Goal())
    assert (row.meets_target, row.hides_a_miss, row.worst_function) == (True, True, "f")


def test_functions_of_unknown_size_do_not_dilute_a_miss():
    assert rank(timings(("A", "f", 15_000), ("A", "wrapper", 1)), Goal())[0].meets_target is False


@pytest.mark.parametrize(("kind", "expected"), [("skipped", [None, True]), ("cut", [None, None])])
def test_a_spoilt_figure_is_not_judged(kind, expected):
    rows = rank(timings(("A", "f", 2), ("B", "f", 1), problems=[Problem(kind, "", "A")]), Goal())
    assert [row.meets_target for row in rows] == expected


def test_zeros_give_strict_json():
    [row] = rank(timings(("A", "f", 0), functions={"f": 0}), Goal())
    assert json.loads(json.dumps(asdict(row), allow_nan=False))["share_pct"] == 0


@pytest.mark.parametrize("bad", [{"ops": 0}, {"seconds": -1}, {"seconds": float("nan")}, {"seconds": float("inf")}])
def test_a_senseless_goal(bad):
    with pytest.raises(InputError):
        Goal(**bad)


def test_step_totals():
    steps = [StepTimer("A", "x", 10), StepTimer("A", "y", 50), StepTimer("A", "x", 30), StepTimer("B", "x", 9)]
    rows = step_totals(timings(("A", "f", 200), steps=steps), "A")
    assert rows == [StepRow("y", 1, 50, 50, 25), StepRow("x", 2, 40, 20, 20)]


def test_a_comparison_lists_passes_on_one_side_only():
    old = timings(("A", "f", 200), ("Gone", "f", 1), ("Off", "f", 90))
    new = timings(("A", "f", 50), ("New", "f", 1), ("Off", "f", 1), problems=[Problem("skipped", "", "Off")])
    result = compare(old, new)
    assert result.changes == [Change("A", 200, 50, 75, 1, 1, 200, 50)]
    assert (result.only_old, result.only_new) == (["Gone", "Off"], ["New"])


def test_a_pass_that_runs_more_often_is_compared_by_its_total():
    old = timings(("A", "f", 100), ("B", "f", 10))
    new = timings(("A", "f", 190), ("A", "f", 5), ("A", "f", 5), ("B", "f", 10))
    change = compare(old, new).changes[0]
    assert (change.old_count, change.new_count, change.new_total_us, change.gain_pct) == (1, 3, 200, -100)


def test_more_runs_of_the_workload_on_one_side_are_no_gain():
    rows = ("A", "f", 100), ("B", "f", 10)
    once, twice = timings(*rows), timings(*rows, *rows)
    with pytest.raises(Inconclusive, match="different numbers of compiles"):
        compare(twice, once)
    twice.files.extend(["first.log", "second.log"])
    assert [change.gain_pct for change in compare(twice, once).changes] == [0, 0]


def test_a_comparison_refuses_other_sizes_and_cut_logs():
    whole = timings(("A", "f", 1))
    with pytest.raises(Inconclusive, match=r"300 ops \+ 100 ops in the old one, 10 ops in the new"):
        compare(whole, timings(("A", "f", 1), functions={"f": 10}))
    with pytest.raises(Inconclusive, match="The old log"):
        compare(timings(("A", "f", 1), problems=[Problem("cut", "")]), whole)


def test_duration():
    shown = {0: "0 us", 45: "45 us", 310_000: "310 ms", 999_700: "1 s", 1_236_000: "1.24 s", -1500: "-1.5 ms"}
    assert {us: duration(us) for us in shown} == shown
    assert duration(1_091_250_992) == "1091 s"
