"""Deciding from paired runs that a candidate is faster than its baseline.

Both are run in each pair, in an order chosen by a coin, so a machine that drifts favours neither. The test is
Student's t on the pairs' log ratios. It is for a number of pairs that was fixed beforehand: measuring until the
answer is yes would say yes to unchanged code. `sequential` shares the risk among several such numbers.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal

from scipy.special import stdtrit

from passgate.errors import Inconclusive, InputError
from passgate.language import t

FEWEST_PAIRS = 3
USUAL_PAIRS = 6
MOST_PAIRS = 30
_POWER = 0.8
_WIDEST_LOG_RATIO = math.log(1e6)  # stands in for "unbounded", which JSON cannot hold

Verdict = Literal["faster", "slower", "inconclusive"]


@dataclass(frozen=True)
class Judgement:
    """Gains are fractions of the baseline's time: 0.25 is a quarter less, and a negative gain is a loss.

    `low` and `high` are one-sided bounds on `gain`, each at the confidence asked for. `detectable` is the smallest
    measured gain that would have been called faster, with this noise and this many pairs.
    """

    verdict: Verdict
    pairs: int
    gain: float
    low: float
    high: float
    speedup: float
    detectable: float


def judge(
    baseline: Sequence[float], candidate: Sequence[float], confidence: float = 0.99, min_gain: float = 0.01
) -> Judgement:
    """Faster if the gain is shown to exceed `min_gain`, slower if the loss is. The i-th times form a pair."""
    _check_settings(confidence, min_gain)
    if len(baseline) != len(candidate):
        raise InputError(t("{} and {} times do not form pairs.", len(baseline), len(candidate)))
    ratios = [after - before for before, after in zip(_logs(baseline), _logs(candidate), strict=True)]
    pairs = len(ratios)
    if not pairs:
        raise Inconclusive(t("No pair was measured. Measure at least {}.", FEWEST_PAIRS))
    mean = fmean(ratios)
    margin = _t(confidence, pairs) * stdev(ratios) / math.sqrt(pairs) if pairs > 1 else math.inf
    low, high = 1 - _ratio(mean + margin), 1 - _ratio(mean - margin)
    verdict: Verdict = "inconclusive"
    if pairs >= FEWEST_PAIRS:
        verdict = "faster" if low > min_gain else "slower" if high < -min_gain else "inconclusive"
    return Judgement(verdict, pairs, 1 - _ratio(mean), low, high, _ratio(-mean), 1 - (1 - min_gain) * _ratio(-margin))


def noise_of(times: Sequence[float]) -> float | None:
    """The standard deviation of log time over repeated runs of one build; None for fewer than two."""
    return stdev(_logs(times)) if len(times) > 1 else None


def plan_pairs(
    noise: float | None,
    seconds_per_pair: float,
    budget_seconds: float,
    confidence: float = 0.99,
    min_gain: float = 0.01,
    *,
    gain_sought: float = 0.10,
    most: int = MOST_PAIRS,
) -> int:
    """Enough pairs to prove a true `gain_sought` four times in five, as far as the budget goes.

    Never fewer than three, even past the budget, since fewer prove nothing.
    """
    _check_settings(confidence, min_gain)
    wanted = USUAL_PAIRS
    if noise:
        # With a high bar, the gain worth looking for lies above the bar.
        distance = math.log((1 - min_gain) / (1 - max(gain_sought, 1 - (1 - min_gain) * 0.95)))
        seen = ((n, (_t(confidence, n) + _t(_POWER, n)) * noise * math.sqrt(2 / n)) for n in range(wanted, most))
        wanted = next((n for n, least in seen if least <= distance), most)
    affordable = budget_seconds / seconds_per_pair if seconds_per_pair > 0 else math.inf
    return int(max(FEWEST_PAIRS, min(wanted, affordable, most)))


def second_look(pairs: int) -> int:
    """The size of the one further measurement that an inconclusive candidate gets. It is judged on its own."""
    return 2 * pairs


def orders(n: int, seed: int | str) -> list[bool]:
    """For each pair, whether the candidate runs first. The same seed gives the same tosses, so a run can resume.

    A toss decides one pair, and the next runs the other way round. Else a machine that favours the second run of a
    pair would favour the candidate in all of three pairs, one time in eight.
    """
    coin = random.Random(seed)
    tosses = [coin.random() < 0.5 for _ in range(0, n, 2)]
    return [first for toss in tosses for first in (toss, not toss)][:n]


def _t(probability: float, pairs: int) -> float:
    return float(stdtrit(pairs - 1, probability))


def _ratio(log_ratio: float) -> float:
    return math.exp(max(-_WIDEST_LOG_RATIO, min(_WIDEST_LOG_RATIO, log_ratio)))


def _logs(times: Sequence[float]) -> list[float]:
    for time in times:
        if time == 0:
            raise Inconclusive(t("A run took no measurable time, so no ratio can be formed. Use a larger workload."))
        if not 0 < time < math.inf:
            raise InputError(t("{} is not a time. Times are positive, finite numbers.", time))
    return [math.log(time) for time in times]


def _check_settings(confidence: float, min_gain: float) -> None:
    if not 0.5 < confidence < 1:
        raise InputError(t("A confidence of {} is out of range. Give one between 0.5 and 1, like 0.99.", confidence))
    if not 0 <= min_gain < 1:
        raise InputError(t("A least gain of {} is out of range. Give a fraction, like 0.01 for 1%.", min_gain))
