"""Running totals over a pair of tensors, one cache-sized block at a time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from passgate.analysis.tensors.dtypes import SOFT_MASK, largest
from passgate.analysis.tensors.tensor import Array

WORST = 5
_EXACT_QUANTILES = 1 << 27
_MASK_TYPES = ("float16", "bfloat16", "float32", "float64")


class Tail:
    """The largest hundredth of the errors: all that P99 and P99.9 need. Huge tensors are sampled, to bound it."""

    def __init__(self, size: int) -> None:
        self._stride = max(1, -(-size // _EXACT_QUANTILES))
        self._keep = size // self._stride // 100 + 1024
        self._parts: list[Array] = [np.zeros(0)]
        self._held = self._seen = self._blocks = 0
        self._floor = 0.0

    def add_zeros(self, count: int) -> None:
        self._seen += count // self._stride

    def add(self, errors: Array) -> None:
        # The offset moves, or the sample would keep to the same columns.
        self._blocks += 1
        errors = errors[self._blocks % self._stride :: self._stride]
        self._seen += errors.size
        self._parts.append(errors[errors > self._floor].astype(np.float64, copy=False))
        self._held += self._parts[-1].size
        if self._held > 2 * self._keep:
            kept = np.partition(np.concatenate(self._parts), -self._keep)[-self._keep :].copy()
            self._parts, self._held, self._floor = [kept], kept.size, float(kept[0])

    def quantiles(self, *shares: float) -> list[float]:
        """Interpolated linearly, as numpy's are."""
        falling = np.sort(np.concatenate(self._parts))[::-1]

        def at(share: float) -> float:
            rank = max(self._seen - 1, 0) * (1 - share)
            high, low = (float(falling[i]) if i < falling.size else self._floor for i in (int(rank), int(rank) + 1))
            return high + (low - high) * (rank % 1)

        return [at(share) for share in shares]


def _dot(left: Array, right: Array) -> Any:
    # Not BLAS: its threads spin between calls this short, and double the CPU time.
    return np.einsum("i,i->", left, right)


def mask_level(dtype: str, other: str) -> float:
    """At or below this, a value is a mask: the type's minimum, give or take the score that was added to it."""
    if dtype not in _MASK_TYPES or other not in _MASK_TYPES:
        return -math.inf
    if other == "float16" != dtype:
        return -0.99e9  # the customary -1e9 has no other form in float16 than its minimum or -inf
    return -0.99 * largest(dtype)


class Tally:
    def __init__(self, golden: str, actual: str, size: int, row: int) -> None:
        """Blocks must hold whole rows of `row` elements; 0 for no rows."""
        self._row = row
        self._levels = mask_level(golden, actual), mask_level(actual, golden)
        self._limits = [largest(name) if "float" in name else math.inf for name in (golden, actual)]
        self._pins = actual in _MASK_TYPES  # fp8 is scaled to reach its limit
        self._integers = not ("float" in golden and "float" in actual)
        self._offset = 0
        self._block_scale: Any = 0.0
        self.compared = self.unequal = self.masked = self.saturated = self.pinned = 0
        self.nonfinite_differ = self.nonfinite_both = self.golden_bad = 0
        self.nan, self.inf = [0, 0], [0, 0]
        self.gg = self.aa = self.dd = self.ga = self._scale_squares = np.longdouble(0)
        self.max_abs = self._element = 0.0
        self.worst: list[tuple[float, int, Any, Any]] = []  # error, flat index, golden, actual
        self.tail = Tail(size)

    @property
    def scale(self) -> Any:
        return np.sqrt(self._scale_squares / max(self.compared, 1))

    @property
    def element(self) -> float:
        # Blocks ahead of the first sizeable value were judged against too small a scale.
        return min(self._element, float(self.max_abs / self.scale)) if self.scale else self._element

    def add(self, golden: Array, actual: Array) -> None:
        same = golden.dtype == actual.dtype and np.array_equal(golden.view(np.uint8), actual.view(np.uint8))
        g: Array = golden.astype(np.float64)
        a: Array = g if same else actual.astype(np.float64)
        ends = (g.min(), g.max()) * 2 if same else (g.min(), g.max(), a.min(), a.max())
        places = None
        unmasked = ends[0] > self._levels[0] and ends[2] > self._levels[1]
        if not (unmasked and ends[1] < self._limits[0] and max(ends[3], -ends[2]) < self._limits[1]):
            places = np.flatnonzero(self._set_aside(g, a))
            g, a = g[places], a[places]
            ends = (g.min(initial=0), g.max(initial=0), a.min(initial=0), a.max(initial=0))
        reach = max(map(abs, ends))
        if reach >= (2.0**53 if self._integers else 1e100) or 0 < reach < 1e-100:
            # float64 would drop an integer's last bits, or lose the squares.
            g, a = (
                (side if side.dtype.kind in "iu" else side.astype(np.float64)).astype(np.longdouble)
                for side in ((golden, actual) if places is None else (golden[places], actual[places]))
            )
        if g.size:
            errors = self._add_finite(g, a, same, ends[0] < SOFT_MASK)
            if errors is not None:
                self._note_element(errors, g, places)
                self._note_worst(errors, places, golden, actual)
        self._offset += golden.size

    def _set_aside(self, g: Array, a: Array) -> Array:
        """Count masks and non-finite values. Returns where ordinary numbers stand on both sides."""
        g_finite, a_finite = np.isfinite(g), np.isfinite(a)
        masked = (g <= self._levels[0]) & (a <= self._levels[1])
        # Only the side with the narrower range has an excuse for -inf where the other is finite.
        if self._limits[0] >= self._limits[1]:
            masked &= g_finite | ~a_finite
        if self._limits[1] >= self._limits[0]:
            masked &= a_finite | ~g_finite
        finite = g_finite & a_finite
        self.masked += int(np.count_nonzero(masked))
        at_limit = (np.abs(a) == self._limits[1]) & a_finite & ~masked
        self.saturated += int(np.count_nonzero(np.abs(g[at_limit]) > self._limits[1] * (1.001 if self._pins else 1.1)))
        self.pinned += int(np.count_nonzero(at_limit)) if self._pins else 0
        if not finite.all():
            self._add_nonfinite(g, a, ~finite & ~masked)
        return np.asarray(finite & ~masked)

    def _add_nonfinite(self, g: Array, a: Array, odd: Array) -> None:
        for side, values in enumerate((g, a)):
            self.nan[side] += int(np.count_nonzero(np.isnan(values)))
            self.inf[side] += int(np.count_nonzero(np.isinf(values)))
        alike = (g == a) | (np.isnan(g) & np.isnan(a))
        differ = np.flatnonzero(odd & ~alike)
        self.nonfinite_both += int(np.count_nonzero(odd & alike))
        self.nonfinite_differ += differ.size
        self.golden_bad += int(np.count_nonzero(odd & (np.isnan(g) | (g == np.inf))))
        self._rank([(math.inf, self._offset + int(i), float(g[i]), float(a[i])) for i in differ[:WORST]])

    def _add_finite(self, g: Array, a: Array, same: bool, soft_masks: bool) -> Array | None:
        gg = _dot(g, g)
        unmasked = g[g > SOFT_MASK] if soft_masks else g
        squares = _dot(unmasked, unmasked) if soft_masks else gg
        self.compared += g.size
        self.gg += gg
        self._scale_squares += squares
        self.aa += gg if same else _dot(a, a)
        self.ga += gg if same else _dot(g, a)
        if same:
            self.tail.add_zeros(g.size)
            return None
        errors: Array = np.abs(np.subtract(a, g, out=a), out=a)
        self.dd += _dot(errors, errors)
        self.unequal += int(np.count_nonzero(errors != 0))
        self.tail.add(errors)
        # One pass cannot know the whole tensor's scale: this is the block's, or that of all so far if larger.
        self._block_scale = g.dtype.type(max(np.sqrt(squares / g.size), self.scale))
        self.max_abs = max(self.max_abs, float(errors.max()))
        return errors

    def _note_element(self, errors: Array, g: Array, places: Array | None) -> None:
        scale = self._block_scale
        near = np.flatnonzero(errors > (self._element * scale if scale else 0))
        near = near[errors[near] / (np.abs(g[near]) + scale) > self._element]
        if not near.size:
            return
        if self._row and g.dtype == np.float64:
            # A transformer's first token can be a hundred times the others, and so can its rounding errors.
            rows = (np.arange(g.size) if places is None else places) // self._row
            squares = np.bincount(rows, np.where(g > SOFT_MASK, g * g, 0))
            scale = np.maximum(scale, np.sqrt(squares[rows[near]] / self._row))
        self._element = max(self._element, float((errors[near] / (np.abs(g[near]) + scale)).max()))

    def _note_worst(self, errors: Array, places: Array | None, golden: Array, actual: Array) -> None:
        if len(self.worst) == WORST and errors.max() <= self.worst[-1][0]:
            return
        found = []
        for _ in range(WORST):
            at = int(errors.argmax())
            if errors[at] > 0:
                place = at if places is None else int(places[at])
                found.append((float(errors[at]), self._offset + place, golden[place].item(), actual[place].item()))
                errors[at] = 0
        self._rank(found)

    def _rank(self, found: list[tuple[float, int, Any, Any]]) -> None:
        self.worst = sorted(self.worst + found, key=lambda item: (-item[0], item[1]))[:WORST]
