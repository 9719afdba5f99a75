import math
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from benchmarks import marks
from passgate.analysis.history.chart import draw
from passgate.analysis.history.model import Conditions, Measurement
from passgate.analysis.history.regressions import by_conditions, judge_series

HERE = Conditions("w", "0" * 64, 10, "Release", "a machine")


def timed(code, *times, role="survey", **fields):
    return replace(Measurement(HERE, code, "timings", role, 0, list(times), 1, code), **fields)


def marked(*measurements):
    return [point.measurement.run for point in judge_series(measurements).points if point.is_regression]


@pytest.mark.parametrize("case", marks.CASES)
def test_unchanged_code_is_seldom_marked(case):
    assert marks.false_rate(case, 40) <= 0.02


def test_a_real_loss_is_marked():
    assert marks.found_rate(marks.Case(3, 0.02, 0.02), 40, 0.3) >= 0.95
    assert marks.found_rate(marks.Case(3, 0.1, 0.1), 40, 1) >= 0.8


def test_the_threshold_is_the_stated_one():
    spread = [math.exp(-0.1), 1, math.exp(0.1)]
    series = judge_series([timed("a", *(100 * each for each in spread)), timed("b", *(160 * each for each in spread))])
    change = series.points[1].change
    assert change.change == pytest.approx(0.6)
    assert change.threshold == pytest.approx(1.1 * math.exp(3.747 * 0.1 * math.sqrt(2 / 3)) - 1, rel=1e-3)


def test_a_small_loss_is_not_marked_however_steady():
    assert marked(timed("a", 100, 100), timed("b", 109, 109), timed("c", 125, 125)) == ["c"]


def test_drift_between_sittings_raises_the_threshold():
    assert marked(timed("a", 100, 100), timed("b", 150, 150)) == ["b"]
    assert marked(timed("a", 100, 100), timed("a", 125, 125), timed("b", 150, 150)) == []


def test_single_runs_are_judged_only_once_the_noise_is_known():
    assert marked(timed("a", 100), timed("b", 900)) == []
    assert marked(*(timed("a", us) for us in (100, 102, 101, 99)), timed("b", 900)) == ["b"]


def test_going_back_to_an_older_compiler_is_marked():
    assert marked(timed("a", 200, 200), timed("b", 100, 100), timed("a", 200, 200, run="again")) == ["again"]


def test_an_unknown_machine_is_not_judged():
    unknown = replace(HERE, machine=None)
    assert marked(timed("a", 1, 1, conditions=unknown), timed("b", 9, 9, conditions=unknown)) == []


@pytest.mark.parametrize(
    "other", [{"workload_digest": "1"}, {"size": 11}, {"build": "installed"}, {"machine": "another"}]
)
def test_unlike_conditions_make_separate_series(other):
    a, b = timed("a", 1), timed("b", 9, conditions=replace(HERE, **other), time=1)
    assert by_conditions([b, a]) == [[a], [b]]


def test_the_chart_keeps_names_as_text():
    name = "<b>$x$ & 融合\0"
    svg = draw(name, [judge_series([timed("a", 100, 101), timed("b", 200, 202)])] * 7)
    text = "".join(ElementTree.fromstring(svg).itertext())
    assert "<b>$x$ & 融合" in text
    assert "the latest 6 of 7 series" in text
    assert text.count("+100%") == 6
