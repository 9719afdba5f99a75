"""How a time grows with size, and what it comes to at a size that was not measured.

One line through all the points on log-log axes projects too low, since a fixed or linear part flattens it where the
sizes are small. So the line that is projected goes through the largest sizes only. Even that is too flat for a time
that is still turning quadratic, so a + b*n + c*n^2 is fitted too, and the functions that grow are projected one by one.

Beyond the sizes measured, the error is mostly not noise. Time is work times the cost of a step, and that cost rises as
caches run out. So the lower bound counts only the growth of the work, and the upper bound allows for the caches. Both
start from the fastest run, since other work on the machine only adds time.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median
from typing import Literal

import numpy
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import stdtrit

from passgate.analysis.stats.growing_code import (
    LEAST_SPAN,
    NEARLY,
    WIDE_SPAN,
    Interval,
    Part,
    Runs,
    Samples,
    parts_of,
    spanning,
)
from passgate.errors import InputError
from passgate.language import t

CONFIDENCE = 0.90
"""Two-sided, so each end of an interval is a 95% bound."""

Verdict = Literal["meets", "may miss", "miss", "too quick"]  # not a message
NoUpperBound = Literal["superlinear", "short", "noisy"]
_Array = NDArray[numpy.float64]

_TAIL = (1 - CONFIDENCE) / 2
_LEAST_US = 1000  # below this, a page fault or a context switch is much of the time
_LEAST_TICKS = 10
_LEAST_NOISE = 0.005  # runs that agree to the digit have been rounded
_WIDEST_LOG = math.log(1e30)  # stands in for "unbounded", which JSON cannot hold
_SHORT_US = 50_000  # a few turns of the scheduler, and data that still fits the nearest caches
# From 30,000 to 200,000 ops, PyPTO's linear Passes grew with exponents up to 1.70, and its quadratic loop with 2.35.
# From 1,000 ops, their time for one op rose up to twentyfold.
_CACHES_IN_LINEAR, _CACHES_IN_SQUARE, _CACHES_AT_MOST = 0.7, 0.5, 30
_ANOTHER_RUN = 1.1  # how much one run on a quiet machine differs from another
_UNSTEADY = 1.5


@dataclass(frozen=True)
class Projection:
    value: float
    low: float
    high: float | None
    """None where it is not known."""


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

    def _powers(self, sizes: _Array) -> _Array:
        return numpy.asarray(numpy.vander(sizes / self._sizes.max(), 3) * self._means[-1])

    def _misfit(self, parts: _Array) -> float:
        return _squares(numpy.log(self._powers(self._sizes) @ parts / self._times))

    def at(self, size: float) -> float:
        return float(self._powers(numpy.array([size]))[0] @ self._best)


class Growth:
    """One Pass's times at several sizes, and its profiles at some. `target` is the size that matters, if one does.

    `cpu_us` is the most CPU time that each profile allows the Pass. A busy machine stretches a long run more than a
    short one, and that must not count as growth of the work.
    """

    def __init__(
        self,
        runs: Runs,
        target: float | None = None,
        resolution_us: float = 1,
        samples: Samples | None = None,
        cpu_us: Mapping[float, float] | None = None,
    ) -> None:
        if not runs or not all(size > 0 and times and min(times) >= 0 for size, times in runs.items()):
            raise InputError(t("Growth needs sizes above zero, each with at least one time that is not negative."))
        self.runs = {size: [max(us, resolution_us / 2) for us in runs[size]] for size in sorted(runs)}
        self._target, self._resolution_us, self._largest = target, resolution_us, max(runs)
        self._fastest = min(self.runs[self._largest])
        self.sizes = _long_enough(self.runs, max(_LEAST_US, _LEAST_TICKS * resolution_us))
        """The sizes whose times are long enough to fit. Empty if the Pass is too quick."""
        self.near_sizes = _nearest(self.sizes, target or max(runs))
        """The sizes nearest the target, through which the projected line goes."""
        fitted = {size: self.runs[size] for size in self.sizes}
        self._whole = _Line.through(fitted) if fitted else None
        self._line = _Line.through({size: fitted[size] for size in self.near_sizes}) if fitted else None
        self._bend = _Bend(fitted) if fitted and target and target > max(runs) else None
        self.exponent = self._whole.exponent if self._whole else None
        self.near_exponent = self._line.exponent if self._line else None
        on_cpu = {size: min(1, (cpu_us or {}).get(size, math.inf) / min(times)) for size, times in self.runs.items()}
        self._least = self._fastest * on_cpu[self._largest]
        working = {size: [us * on_cpu[size] for us in times] for size, times in fitted.items()}
        self._parts = parts_of(working, samples or {}) if fitted else []

    @property
    def bends(self) -> bool:
        """Whether the points clearly curve upwards. The projection then follows the curve, not the line."""
        if not (self._bend and self._whole and self._line and self._target and len(self.sizes) > 2):
            return False
        fits_better = 2 * self._bend.squares < self._whole.squares
        return fits_better and self._bend.at(self._target) > self._line.at(self._target).value

    @property
    def growing(self) -> list[Part]:
        """The functions that grow faster than the input, those whose work is largest at the target first."""
        ratio = (self._target or WIDE_SPAN * self._largest) / self._largest
        return sorted(self._parts[:-1], key=lambda part: -part.share * _raised(ratio, part.power))

    @property
    def likely_us(self) -> float:
        """The time at the target or, where there is no projection, at the largest size."""
        projected = self.at(self._target) if self._target else None
        return projected.value if projected else median(self.runs[self._largest])

    def share_at_target(self, part: Part, line: Part | None = None) -> float | None:
        """The share of the Pass that one of `growing` will have. A line keeps its share of its function."""
        if not self._target:
            return None
        ratio = self._target / self._largest
        share = part.share * _raised(ratio, part.likely_exponent) / self._by_parts(ratio)
        return share * line.share / part.share if line else share

    @property
    def no_upper_bound(self) -> NoUpperBound | None:
        """Why the time at the target has none. A loop over ever more data has no limit that small sizes could show."""
        if not (self._line and self._target and self._target > self._largest):
            return None
        if any(part.share and part.exponent.low >= 2 - NEARLY for part in self._parts):
            return "superlinear"
        if self._fastest < _SHORT_US:
            return "short"
        if max(self.runs[self._largest]) > _UNSTEADY * self._fastest:
            return "noisy"
        return "superlinear" if self._slope >= 2 - NEARLY else None

    def at(self, size: float) -> Projection | None:
        if not self._line:
            return None
        if size > self._largest:
            low, value, most = self._beyond(size)
            return Projection(value, low, None if self.no_upper_bound else most)
        line = self._line.at(size)
        value = self._bend.at(size) if self._bend and self.bends else line.value
        if self.bends and size < self.near_sizes[0]:  # the line says nothing down here
            return Projection(value, value, value)
        return Projection(value, min(line.low, value), max(line.high, value))

    def verdict(self, allowed_us: float) -> Verdict:  # not a message
        """At the target: a miss if the lower bound is over what is allowed, and met if the worst case is not."""
        assert self._target
        ratio = max(1, self._target / self._largest)
        if self.near_exponent:
            low, _, most = self._at_target()
            if low > allowed_us or most <= allowed_us:
                return "miss" if low > allowed_us else "meets"
            # A short time raises a doubt only by the growth that its own runs prove.
            proven = self._fastest * _raised(ratio, self.near_exponent.low) > allowed_us
            return "too quick" if ratio > 1 and self._fastest < _SHORT_US and not proven else "may miss"
        times = self.runs[self._largest]
        if self._target >= self._largest and min(times) - self._resolution_us > allowed_us:
            return "miss"
        return "meets" if (fmean(times) + self._resolution_us) * ratio**2 <= allowed_us else "too quick"

    def sizes_to_repeat(self, allowed_us: float) -> list[float]:
        """Where further runs could settle a doubt. None, if it would remain on a machine without noise."""
        if not self._target or self.verdict(allowed_us) != "may miss":  # not a message
            return []
        if self._target <= self._largest:
            return self.near_sizes
        sizes, (_, value, most) = spanning(self.sizes), self._at_target()
        spread = max(median(self.runs[size]) / min(self.runs[size]) for size in sizes)
        # A faster run lowers both the start of the projection and its slope.
        within_reach = value > allowed_us or most / spread**3 <= allowed_us
        return sizes if spread > _ANOTHER_RUN and within_reach else []

    def _at_target(self) -> tuple[float, float, float]:
        assert self._target
        if self._target > self._largest:
            return self._beyond(self._target)
        within = self.at(self._target)
        assert within and within.high
        return within.low, within.value, within.high

    @property
    def _slope(self) -> float:
        """Between the fastest runs of the nearest sizes. Noise alone does not take it above a square."""
        assert self.near_exponent
        slope = _Line.through({size: [min(self.runs[size])] for size in self.near_sizes}).slope
        return max(0, min(slope, max(2, self.near_exponent.low)))

    def _by_parts(self, ratio: float) -> float:
        return sum(part.share * _raised(ratio, part.likely_exponent) for part in self._parts)

    def _beyond(self, size: float) -> tuple[float, float, float]:
        """The least, the likely and the worst time past the largest size."""
        assert self.near_exponent
        ratio = size / self._largest
        likely = max(_raised(ratio, self._slope), self._by_parts(ratio) if self._parts[1:] else 0)
        if self._bend and self.bends:
            likely = max(likely, self._bend.at(size) / self._bend.at(self._largest))
        least = worst = 0.0
        for part in self._parts:
            if part.power > 1:
                least += part.share * _raised(ratio, min(part.power, part.exponent.low))
                worst += part.share * _raised(ratio, max(2, part.exponent.value)) * _caches(ratio, _CACHES_IN_SQUARE)
            else:  # more work takes no less time, whatever slope the noise allows
                least += part.share * ratio ** max(0, min(1, self.near_exponent.low, part.exponent.value))
                worst += part.share * max(
                    _raised(ratio, part.likely_exponent), ratio * _caches(ratio, _CACHES_IN_LINEAR)
                )
        likely = max(least, likely)
        return (
            self._least * least / _ANOTHER_RUN,
            self._fastest * likely,
            self._fastest * max(likely, worst) * _ANOTHER_RUN,
        )


def _raised(ratio: float, exponent: float) -> float:
    return math.exp(max(-_WIDEST_LOG, min(_WIDEST_LOG, exponent * math.log(ratio))))


def _caches(ratio: float, exponent: float) -> float:
    """How many times the cost of a step may rise while the size rises by this ratio."""
    return min(_CACHES_AT_MOST, _raised(ratio, exponent))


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
        if surrounded and max(chosen) >= LEAST_SPAN * min(chosen):
            break
    return sorted(chosen)


def _flat(runs: Runs) -> tuple[_Array, _Array]:
    sizes, times = numpy.array([(size, us) for size, each in runs.items() for us in each], dtype=float).T
    return sizes, times


def _squares(values: _Array) -> float:
    return float(values @ values)
