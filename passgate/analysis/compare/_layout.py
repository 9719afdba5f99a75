"""Whether two tensors hold the same values in another arrangement."""

from __future__ import annotations

import math
from itertools import permutations

import numpy as np

from passgate.analysis.tensors.tensor import Array, Tensor
from passgate.language import phrase, t

_LARGEST = 1 << 22  # elements; the search needs both tensors in memory
_MOST_AXES = 5
_NAMES = {
    (0, 2, 3, 1): phrase("NCHW against NHWC"),
    (0, 3, 1, 2): phrase("NHWC against NCHW"),
    (1, 0): phrase("transposed"),
}


def _orders(golden: tuple[int, ...], actual: tuple[int, ...]) -> list[tuple[int, ...]]:
    if len(golden) != len(actual) or len(golden) > _MOST_AXES:
        return []
    others = list(permutations(range(len(golden))))[1:]
    fitting = [order for order in others if tuple(golden[axis] for axis in order) == actual]
    return sorted(fitting, key=lambda order: order not in _NAMES)


def _name(order: tuple[int, ...]) -> str:
    return t(_NAMES[order]) if order in _NAMES else t("axes in the order {}", list(order))


def _corner(matrix: Tensor) -> Array:
    return matrix.part(matrix.shape, [slice(0, min(length, 256)) for length in matrix.shape])


def rearrangement(golden: Tensor, actual: Tensor, rel_l2: float) -> str | None:
    """The order of axes that makes the golden the actual, in words. Large ones of more axes go by their shapes."""
    orders = _orders(tuple(golden.shape), tuple(actual.shape))
    if not orders:
        return None
    if golden.size <= _LARGEST or len(golden.shape) == 2:
        g, a = (side.load() if side.size <= _LARGEST else _corner(side) for side in (golden, actual))
        step = max(1, g.size // 4096) | 1
        sample = a.flat[::step].astype(np.float64)
        allowed = rel_l2 * math.hypot(*sample)

        def distance(values: Array) -> float:
            return math.hypot(*(values.flat[::step].astype(np.float64) - sample))

        if fitting := next((each for each in orders if distance(g.transpose(each)) <= allowed < distance(g)), None):
            return _name(fitting)
    return None if tuple(golden.shape) == tuple(actual.shape) else t("{}, to judge by the shapes", _name(orders[0]))
