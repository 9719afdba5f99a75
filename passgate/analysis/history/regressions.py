"""Marking the sources at which a Pass became slower, from times that were not taken in pairs.

Such times have two kinds of noise. The runs of one measurement scatter, which a t bound covers. And the machine
drifts between measurements, which shows only where one source was measured again, and may be far larger.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median, variance

import pandas
from scipy.special import stdtrit

from passgate.analysis.history.model import Change, Measurement, Point, Series

LEAST_LOSS = 0.10
CONFIDENCE = 0.99
DRIFTS = 3
"""Three median gaps are two standard deviations of a gap."""
_FEWEST_GAPS = 3
_FEWEST_DEGREES = 2

Descends = Callable[[Measurement, Measurement], bool]
"""Whether the first one's source came from the second one's."""


def by_conditions(measurements: Iterable[Measurement]) -> list[list[Measurement]]:
    """The group that was measured last comes last."""
    ordered = pandas.Series(sorted(measurements, key=lambda each: each.time))
    groups = (list(group) for _, group in ordered.groupby(ordered.map(lambda each: each.conditions), sort=False))
    return sorted(groups, key=lambda group: group[-1].time)


def judge_series(ordered: Sequence[Measurement], descends: Descends = lambda _, __: True) -> Series:
    """The measurements share their conditions, and each comes after those that it descends from."""
    logs = pandas.Series(list(map(_log, ordered)), [each.code for each in ordered])
    gaps = logs.groupby(level=0).diff().dropna().abs().tolist()
    noise = _Noise(_scatter(ordered), DRIFTS * median(gaps) if gaps else 0, len(gaps))

    sources, judged = _by_source(ordered), []
    for index, now in enumerate(sources):
        earlier = (sources[each] for each in reversed(range(index)))
        before = next((each for each in earlier if _leads_to(each, now, descends)), None)
        change = _compare(before, now, noise) if before else None
        judged.append([Point(each, change if each is now[0] else None) for each in now])
    return Series(ordered[0].conditions, judged, bool(gaps))


def _by_source(ordered: Sequence[Measurement]) -> list[list[Measurement]]:
    """Going back to older code is a step of its own, be it by a commit or by installing it again."""
    sources: list[list[Measurement]] = []
    known: dict[tuple[str, str | None], list[Measurement]] = {}
    for measurement in ordered:
        key = measurement.code, measurement.place
        if key not in known or (measurement.role == "survey" and known[key] is not sources[-1]):
            known[key] = []
            sources.append(known[key])
        known[key].append(measurement)
    return sources


def _leads_to(before: list[Measurement], now: list[Measurement], descends: Descends) -> bool:
    """To be slower than a candidate that was never committed is no regression."""
    first = before[0]
    is_aside = first.role == "candidate" and not first.commit and first.run != now[0].run
    return not is_aside and descends(now[0], first)


def _log(measurement: Measurement) -> float:
    return math.log(measurement.mean_us)


def _scatter(measurements: Sequence[Measurement]) -> tuple[float, int]:
    """The pooled deviation of log time within a measurement, and its degrees of freedom."""
    logs = [list(map(math.log, each.times_us)) for each in measurements if len(each.times_us) > 1]
    degrees = sum(len(each) - 1 for each in logs)
    return math.sqrt(sum(variance(each) * (len(each) - 1) for each in logs) / max(1, degrees)), degrees


@dataclass(frozen=True)
class _Noise:
    scatter: tuple[float, int]
    drift: float
    gaps: int

    def between(self, before: list[Measurement], now: list[Measurement]) -> float | None:
        """The difference in log time that noise explains."""
        own = _scatter([*before, *now])
        deviation, degrees = own if own[1] >= _FEWEST_DEGREES else self.scatter
        if degrees < _FEWEST_DEGREES:
            return self.drift if self.gaps >= _FEWEST_GAPS else None
        weight = sum(fmean(1 / len(each.times_us) for each in side) / len(side) for side in (before, now))
        return max(self.drift, float(stdtrit(degrees, CONFIDENCE)) * deviation * math.sqrt(weight))


def _compare(before: list[Measurement], now: list[Measurement], noise: _Noise) -> Change:
    change = math.expm1(fmean(map(_log, now)) - fmean(map(_log, before)))
    # Pairs have shown a candidate to be faster than its own baseline, which no unpaired time can overturn.
    paired = now[0].role == "candidate" and any(each.run == now[0].run for each in before)
    is_judged = not paired and now[0].conditions.machine and now[0].code != before[0].code
    margin = noise.between(before, now) if is_judged else None
    return Change(before[0], change, None if margin is None else (1 + LEAST_LOSS) * math.exp(margin) - 1)
