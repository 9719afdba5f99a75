"""Splitting one measured saving among the changes that made it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise
from operator import mul

from passgate.reports.figures import places


@dataclass(frozen=True)
class Contribution:
    saved: str
    points: str
    """Its part of the total gain, as a percentage of the baseline's time."""


def weights(ratios: Sequence[float]) -> list[float]:
    """Each change's part of the saving. A ratio is after / before, below 1; a change acts on what the earlier left."""
    left = list(accumulate(ratios, mul, initial=1.0))
    return [(before - after) / (1 - left[-1]) for before, after in pairwise(left)]


def apportion(total: int, parts: Sequence[float]) -> list[int]:
    """Whole numbers that add up to `total`, by largest remainder."""
    exact = [total * part for part in parts]
    rounded = [math.floor(value) for value in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: rounded[index] - exact[index])
    for index in by_remainder[: total - sum(rounded)]:
        rounded[index] += 1
    return rounded


def _column(total: float, decimals: int, unit: str, parts: Sequence[float]) -> list[str]:
    steps = round(total * 10**decimals)
    return [f"{Decimal(each).scaleb(-decimals):,f}{unit}" for each in (*apportion(steps, parts), steps)]


def split(before_us: float, after_us: float, ratios: Sequence[float]) -> list[Contribution]:
    """One row for each ratio, then the total. The rows add up to it as they are printed, digit for digit."""
    saved, gain, parts = before_us - after_us, 1 - after_us / before_us, weights(ratios)
    scale, unit = (1e6, " s") if abs(saved) >= 1e7 else (1e3, " ms") if abs(saved) >= 1e3 else (1, " us")
    decimals = max(0, 4 - len(str(int(abs(saved) / scale))))
    columns = _column(saved / scale, decimals, unit, parts), _column(100 * gain, places(gain), "%", parts)
    return [Contribution(*row) for row in zip(*columns, strict=True)]
