"""How many recordings perf makes, and at what rates, on a Pass whose CPU time is known."""

from types import SimpleNamespace

import pytest
from passgate.tasks._perf import profiling

from passgate.analysis.profile.model import Profile


@pytest.fixture
def record(monkeypatch):
    def run(cpu, logged, *, frequency=None, wall=1.0, before=None):
        rates = {}

        def once(context, request, profiler, number, rate):
            assert number not in rates
            rates[number] = rate
            trial = SimpleNamespace(
                outcome=SimpleNamespace(seconds=wall, cpu_seconds=wall),
                timings=SimpleNamespace(total_us=lambda _: logged * 1e6),
                problems=lambda _: [],
            )
            stacks = {("main", "Slow::Run"): round(cpu * rate), ("main", "Parse"): 100}
            return trial, Profile({stack: n for stack, n in stacks.items() if n}, "cpu-clock", 1 / rate)

        monkeypatch.setattr(profiling, "_record_once", once)
        request = profiling.Request("Slow", None, None, None, logged, wall, may_be_quick=bool(before))
        context = SimpleNamespace(
            params={
                "profile.frequency": frequency,
                "profile.frame": None,
                "timings.reader": "pypto",
                "profile.logging": [],
                "profile.min_samples": 30,
            },
            progress=SimpleNamespace(say=lambda _: None),
        )
        recorded = profiling._at_a_fitting_rate(context, request, SimpleNamespace(counters=False))
        return profiling._focus(context, recorded.whole, "Slow").profile, list(rates.values())

    return run


def test_a_log_stretched_by_load_does_not_keep_the_rate_low(record):
    inside, rates = record(cpu=0.09, logged=2)
    assert (rates, inside.samples) == ([301, 4999], 450)


def test_pooled_runs_keep_the_time_of_one(record):
    inside, rates = record(cpu=0.27, logged=0.27, frequency=100)
    assert (rates, inside.samples, inside.seconds) == ([100, 100], 54, pytest.approx(0.27))


@pytest.mark.parametrize(
    ("samples", "more", "runs"),
    [
        (30, {}, 1),
        (2, {}, 15),
        (1, {}, 1),
        (0, {}, 1),
        (10, {"wall": 60}, 3),
        (9, {"wall": 60}, 1),
        (9, {"before": 1}, 1),
    ],
)
def test_further_runs_are_made_only_where_they_can_help(record, samples, more, runs):
    assert len(record(cpu=samples / 100, logged=samples / 100, frequency=100, **more)[1]) == runs
