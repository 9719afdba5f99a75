"""Whether a candidate is slower than is tolerated. It has the bounds of the test for a gain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from passgate.analysis.stats.paired import FEWEST_PAIRS, judge


@dataclass(frozen=True)
class Slowdown:
    """Changes are fractions of the baseline's time: 0.25 is a quarter more."""

    verdict: Literal["held", "slower", "unclear"]
    before_us: float
    after_us: float
    change: float
    low: float
    high: float
    allowed: float


def judge_slowdown(times: Sequence[Sequence[float]], confidence: float, tolerance: float, floor_us: float) -> Slowdown:
    """Each pair is the baseline's time and the candidate's. A loss of `floor_us` is always tolerated."""
    before, after = ([max(1, time) for time in side] for side in zip(*times, strict=True))
    judged = judge(before, after, confidence)
    low, high, allowed = -judged.high, -judged.low, max(tolerance, floor_us / geometric_mean(before))
    verdict: Literal["held", "slower", "unclear"] = "unclear"
    if len(times) >= FEWEST_PAIRS:
        verdict = "slower" if low > allowed else "held" if high <= allowed else "unclear"
    return Slowdown(verdict, geometric_mean(before), geometric_mean(after), -judged.gain, low, high, allowed)
