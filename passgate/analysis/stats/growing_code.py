"""Which of a Pass's functions and lines grow faster than the input.

A function's time at a size is its share of the profile times the Pass's fastest run. A busy machine and the profiler
slow all the functions, so they change a share much less than they change a time.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

Runs = Mapping[float, Sequence[float]]
"""For each size, its runs' times in microseconds."""
Place = tuple[str, str]
"""A function, and a line of it as `file:line`. The line is empty where it is not known."""
Samples = Mapping[float, Mapping[Place, float]]
"""For each size that was profiled, the Pass's samples at each place."""

LEAST_SPAN = 2.5
"""Between sizes that are closer, noise sets the slope."""
WIDE_SPAN = 8
"""Over this, a cache that runs out adds much less to an exponent than it does between two neighbouring sizes."""
NEARLY = 0.25
"""An exponent this close below a whole power counts as that power."""

_FASTER = 1.25  # n log n stays below this
_Z = 2.326  # 99% on one side, since many functions are tried
_FEWEST_IN_PASS, _FEWEST_IN_PART = 20, 8
_LEAST_NOISE, _NOISE_OF_ONE_RUN = 0.02, 0.3


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Part:
    """Some of a Pass's code, or all of it."""

    share: float
    """Of the Pass's time at the largest size."""
    exponent: Interval
    last_step: float
    """The exponent between the two largest sizes, plus about one standard error."""
    function: str = ""
    line: str = ""
    lines: tuple[Part, ...] = ()
    """Those of a function's lines that grow faster than the input, largest first."""

    @property
    def grows(self) -> bool:
        return self.exponent.low > _FASTER

    @property
    def power(self) -> int:
        """The whole power that its work is shown to grow with. Any growth beyond that may come from caches."""
        return max(1, math.floor(min(self.exponent.low, self.last_step) + NEARLY))

    @property
    def likely_exponent(self) -> float:
        """Noise alone does not take it above a square, nor set one square before another."""
        if self.power > 1:
            return min(math.floor(self.exponent.value + NEARLY), math.ceil(self.exponent.low))
        return max(0, min(self.exponent.value, max(2, self.exponent.low)))


def spanning(sizes: Collection[float]) -> list[float]:
    """The largest size, the next that is far enough below it, and the first that is a wide span below it."""
    largest = max(sizes)
    below = (
        max((size for size in sizes if size * span <= largest), default=min(sizes)) for span in (LEAST_SPAN, WIDE_SPAN)
    )
    return sorted({*below, largest})


def parts_of(runs: Runs, samples: Samples) -> list[Part]:
    """The functions that grow faster than the input, and last all the rest. `runs` has two sizes or more."""
    usable = {size: each for size, each in samples.items() if size in runs and sum(each.values()) >= _FEWEST_IN_PASS}
    if len(usable) < 2 or max(runs) not in usable:
        return [_part(runs, dict.fromkeys(runs, (math.inf, math.inf)))]
    totals = {size: sum(each.values()) for size, each in usable.items()}

    def part(places: Collection[Place]) -> Part:
        counts = {size: sum(each.get(place, 0) for place in places) for size, each in usable.items()}
        return _part(runs, {size: (count, totals[size]) for size, count in counts.items()})

    at_largest, rest, found = usable[max(runs)], set().union(*usable.values()), []
    by_function: dict[str, list[Place]] = defaultdict(list)
    for place in sorted(rest):
        by_function[place[0]].append(place)
    for function, places in by_function.items():
        if sum(at_largest.get(place, 0) for place in places) < _FEWEST_IN_PART:
            continue
        tried = {place: part([place]) for place in places if place[1] and at_largest.get(place, 0) >= _FEWEST_IN_PART}
        lines = {place: replace(each, line=place[1]) for place, each in tried.items() if each.grows}
        whole, counted = part(places), places
        # A small quadratic loop hides in a function that also does much linear work.
        if lines and (not whole.grows or part(lines).power > whole.power):
            whole, counted = part(lines), list(lines)
        if whole.grows:
            largest_first = sorted(lines.values(), key=lambda each: -each.share)
            found.append(replace(whole, function=function, lines=tuple(largest_first)))
            rest.difference_update(counted)
    return [*found, part(rest)]


def _part(runs: Runs, counts: Mapping[float, tuple[float, float]]) -> Part:
    """`counts` has, for each size, the samples of this part and of the whole Pass."""
    sizes = spanning(counts)
    last = _share(*counts[largest := sizes[-1]])

    def exponent_from(size: float) -> Interval:
        first, span = _share(*counts[size]), math.log(largest / size)
        value = math.log(last.value * min(runs[largest]) / (first.value * min(runs[size])))
        noise = _noise(runs[size]), _noise(runs[largest])
        down = math.hypot(*noise, math.log(last.value / last.low), math.log(first.high / first.value))
        up = math.hypot(*noise, math.log(last.high / last.value), math.log(first.value / first.low))
        return Interval(value / span, (value - down) / span, (value + up) / span)

    step = exponent_from(sizes[-2])
    return Part(last.value if counts[largest][0] else 0, exponent_from(sizes[0]), (step.value + step.high) / 2)


def _share(count: float, total: float) -> Interval:
    """With Wilson's bounds. Half a sample stands in for none."""
    if math.isinf(total):
        return Interval(1, 1, 1)
    share, pull = max(count, 0.5) / total, _Z**2 / total
    middle, margin = share + pull / 2, math.sqrt(pull * max(0, share * (1 - share)) + pull**2 / 4)
    return Interval(share, (middle - margin) / (1 + pull), (middle + margin) / (1 + pull))


def _noise(times: Sequence[float]) -> float:
    """How far the fastest run may be from the true time, as a logarithm: as far as it is from the next."""
    ordered = sorted(times)
    if len(ordered) < 2:
        return _NOISE_OF_ONE_RUN
    return max(_LEAST_NOISE, math.log(ordered[1] / ordered[0]))
