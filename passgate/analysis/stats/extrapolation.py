"""Planning a run beyond the sizes that were measured: which size to ask for, and what it will cost."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from passgate.analysis.stats.growth import Growth

# A generator rounds its op count, which tilts a line through two points. A run that falls short must be made again.
_ROUNDING_OPS = 10
_MARGINS = (0.002, 0.02)
_LARGEST = 1e15


def size_for(ops: Mapping[int, int], target: int) -> int | None:
    """The size that should give at least `target` ops. None if the ops have stopped growing short of it."""
    points = sorted((size, count) for size, count in ops.items() if count)
    enough = next((index for index, (_, count) in enumerate(points) if count >= target), None)
    if enough is not None and (enough == 0 or points[enough][1] == target):
        return points[enough][0]
    points = points if enough is None else points[: enough + 1]
    if len(points) < 2 or points[-1][1] <= points[-2][1]:
        return None
    (x0, y0), (x1, y1) = points[-2:]

    def on_line(count: float) -> float:
        return x1 + (count - y1) * (x1 - x0) / (y1 - y0)

    def on_power(count: float) -> float:
        return x1 * math.exp(min(50, math.log(count / y1) * math.log(x1 / x0) / math.log(y1 / y0)))

    def misfit(curve: Callable[[float], float]) -> float:
        return sum(abs(curve(count) - size) for size, count in points[:-2])

    curve = min(on_line, on_power, key=misfit)
    exact = len(points) > 2 and misfit(curve) < 1e-6
    margin = 0 if exact else min(max(_MARGINS[0], _ROUNDING_OPS / (y1 - y0)), _MARGINS[1])
    size = math.ceil(curve(target * (1 + margin)) - 1e-6)
    return None if size > _LARGEST else size if enough is None else min(size, x1)


def expected_at(costs: Mapping[int, Sequence[float]], size: int) -> float:
    """A time or a peak of memory at that size: the fitted growth, and no less than a straight line gives."""
    scale = 1e9 / max(1e-9, *(max(each) for each in costs.values()))  # the fit leaves out small figures
    fitted = Growth({each: [scale * cost for cost in runs] for each, runs in costs.items()}, size).at(size)
    (x0, y0), (x1, y1) = [(each, median(costs[each])) for each in sorted(costs)[-2:]]
    return max(fitted.value / scale if fitted else 0, y1 + (size - x1) * max(0, y1 - y0) / (x1 - x0))
