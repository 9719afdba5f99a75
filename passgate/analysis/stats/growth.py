"""How a time grows with size, and what it comes to at a size that was not measured.

One line through all the points on log-log axes projects too low, since a fixed or linear part flattens it where the
sizes are small. So the line that is projected goes through the largest sizes only. Even that is too flat for a time
that is still turning quadratic, so a second curve, a + b*n + c*n^2, is fitted too, and the interval covers both.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median
from typing import Literal

import numpy
from numpy.typing import NDArray
from scipy.optimize import brentq, nnls
from scipy.special import stdtrit

from passgate.errors import InputError
from passgate.language import t

CONFIDENCE = 0.90
"""Two-sided, so each end of an interval is a 95% bound."""

Verdict = Literal["meets", "may miss", "miss", "too quick"]  # not a message
Runs = Mapping[float, Sequence[float]]
"""For each size, its runs' times in microseconds."""
_Array = NDArray[numpy.float64]

_TAIL = (1 - CONFIDENCE) / 2
_LEAST_US = 1000  # below this, a page fault or a context switch is much of the time
_LEAST_TICKS = 10
_LEAST_SPAN = 2.5  # between sizes that are closer, noise sets the slope
_LEAST_NOISE = 0.005  # runs that agree to the digit have been rounded
_PULL = 1e4
_WIDEST_LOG = math.log(1e30)  # stands in for "unbounded", which JSON cannot hold


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class _Line:
    """Least squares on log size and log time."""

    x: float
    y: float
    slope: float
    squares: float
    """The sum of the squared residuals."""
    spread: float
    """The sum of the squared distances from `x`."""
    points: int

    @classmethod
    def through(cls, runs: Runs) -> _Line:
        xs, ys = map(numpy.log, _flat(runs))
        dx, dy = xs - xs.mean(), ys - ys.mean()
        slope = float(dx @ dy / (dx @ dx))
        return cls(float(xs.mean()), float(ys.mean()), slope, _squares(dy - slope * dx), _squares(dx), len(xs))

    def _margin(self, variance: float) -> float:
        if (freedom := self.points - 2) < 1:
            return _WIDEST_LOG
        noise = max(_LEAST_NOISE, math.sqrt(self.squares / freedom))
        return float(stdtrit(freedom, 1 - _TAIL)) * noise * math.sqrt(variance)

    @property
    def exponent(self) -> Interval:
        margin = self._margin(1 / self.spread)
        return Interval(self.slope, self.slope - margin, self.slope + margin)

    def at(self, size: float) -> Interval:
        dx = math.log(size) - self.x
        middle, margin = self.y + self.slope * dx, self._margin(1 / self.points + dx**2 / self.spread)
        return Interval(*(math.exp(min(_WIDEST_LOG, middle + offset)) for offset in (0, -margin, margin)))


class _Bend:
    """a + b*n + c*n^2 with no negative part, for the least relative error, as noise is in proportion to time."""

    def __init__(self, runs: Runs) -> None:
        self._sizes, self._times = _flat(runs)
        self._means = numpy.array([geometric_mean(runs[size]) for size in self._sizes])
        self._rows = self._powers(self._sizes) / self._means[:, None]
        self._best = nnls(self._rows, numpy.ones(len(self._rows)))[0]
        self.squares = self._misfit(self._best)
        freedom = max(1, len(self._sizes) - len(runs))
        noise = max(_LEAST_NOISE, math.sqrt(_squares(numpy.log(self._times / self._means)) / freedom))
        self._tolerated = self.squares + (float(stdtrit(freedom, 1 - _TAIL)) * noise) ** 2

    def _powers(self, sizes: _Array) -> _Array:
        return numpy.asarray(numpy.vander(sizes / self._sizes.max(), 3) * self._means[-1])

    def _misfit(self, parts: _Array) -> float:
        return _squares(numpy.log(self._powers(self._sizes) @ parts / self._times))

    def at(self, size: float) -> float:
        return float(self._powers(numpy.array([size]))[0] @ self._best)

    def most_at(self, size: float) -> float:
        """The highest that such a curve can be pulled there before the points reject it."""
        powers, ones = self._powers(numpy.array([size])), numpy.ones(len(self._rows))

        def excess(log_us: float) -> float:
            rows = numpy.vstack([self._rows, _PULL * powers / math.exp(log_us)])
            return self._misfit(nnls(rows, numpy.append(ones, _PULL))[0]) - self._tolerated

        low = high = math.log(self.at(size))
        # In small steps, since a pull far beyond the points is lost in rounding.
        while high < _WIDEST_LOG and excess(high) < 0:
            low, high = high, high + 1
        return math.exp(brentq(excess, low, high, xtol=1e-4) if excess(low) < 0 < excess(high) else high)


class Growth:
    """One Pass's times at several sizes. `target` is the size that matters, if there is one."""

    def __init__(self, runs: Runs, target: float | None = None, resolution_us: float = 1) -> None:
        if not runs or not all(size > 0 and times and min(times) >= 0 for size, times in runs.items()):
            raise InputError(t("Growth needs sizes above zero, each with at least one time that is not negative."))
        self._runs = {size: [max(us, resolution_us / 2) for us in runs[size]] for size in sorted(runs)}
        self._target, self._resolution_us = target, resolution_us
        self.sizes = _long_enough(self._runs, max(_LEAST_US, _LEAST_TICKS * resolution_us))
        """The sizes whose times are long enough to fit. Empty if the Pass is too quick."""
        self.near_sizes = _nearest(self.sizes, target or max(runs))
        """The sizes nearest the target, through which the projected line goes."""
        fitted = {size: self._runs[size] for size in self.sizes}
        self._whole = _Line.through(fitted) if fitted else None
        self._line = _Line.through({size: fitted[size] for size in self.near_sizes}) if fitted else None
        self._bend = _Bend(fitted) if fitted and target and target > max(runs) else None
        self.exponent = self._whole.exponent if self._whole else None
        self.near_exponent = self._line.exponent if self._line else None

    @property
    def bends(self) -> bool:
        """Whether the points clearly curve upwards. The projection's value is then the curve's, not the line's."""
        if not (self._bend and self._whole and self._line and self._target and len(self.sizes) > 2):
            return False
        fits_better = 2 * self._bend.squares < self._whole.squares
        return fits_better and self._bend.at(self._target) > self._line.at(self._target).value

    def at(self, size: float) -> Interval | None:
        if not self._line:
            return None
        line, largest = self._line.at(size), self.sizes[-1]
        value, low, high = self._bend.at(size) if self._bend and self.bends else line.value, line.low, line.high
        if self.bends and size < self.near_sizes[0]:  # the line says nothing down here
            return Interval(value, value, value)
        if size > largest:  # more work takes no less time, whatever slope the noise allows
            edge = self._line.at(largest)
            value, low, high = max(value, edge.value), max(low, edge.low), max(high, edge.high)
            high = max(high, self._bend.most_at(size)) if self._bend else high
        return Interval(value, min(low, value), max(high, value))

    def verdict(self, allowed_us: float) -> Verdict:  # not a message
        """At the target: a miss if the whole interval is over what is allowed, and met if none of it is."""
        assert self._target
        if projected := self.at(self._target):
            return "miss" if projected.low > allowed_us else "may miss" if projected.high > allowed_us else "meets"
        largest = max(self._runs)
        times = self._runs[largest]
        if self._target >= largest and min(times) - self._resolution_us > allowed_us:
            return "miss"
        if_quadratic = (fmean(times) + self._resolution_us) * max(1, self._target / largest) ** 2
        return "meets" if if_quadratic <= allowed_us else "too quick"


def _long_enough(runs: Runs, least_us: float) -> list[float]:
    sizes = list(runs)
    first = max((index + 1 for index, size in enumerate(sizes) if median(runs[size]) < least_us), default=0)
    if first == len(sizes) - 1 and median(runs[sizes[-1]]) >= 10 * least_us:
        first = max(0, first - 1)  # a leap from next to nothing is growth, however rough its slope
    return sizes[first:] if sizes[first + 1 :] else []


def _nearest(sizes: Sequence[float], target: float) -> list[float]:
    chosen: list[float] = []
    for size in sorted(sizes, key=lambda size: abs(math.log(size / target))):
        chosen.append(size)
        surrounded = min(chosen) <= target <= max(chosen) or not sizes[0] < target < sizes[-1]
        if surrounded and max(chosen) >= _LEAST_SPAN * min(chosen):
            break
    return sorted(chosen)


def _flat(runs: Runs) -> tuple[_Array, _Array]:
    sizes, times = numpy.array([(size, us) for size, each in runs.items() for us in each], dtype=float).T
    return sizes, times


def _squares(values: _Array) -> float:
    return float(values @ values)
