"""One golden tensor against one actual tensor, in one pass and bounded memory. Needs numpy alone."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from passgate.analysis.compare._layout import rearrangement
from passgate.analysis.compare._tally import Tally
from passgate.analysis.compare.tolerance import Tolerance, default_tolerance
from passgate.analysis.tensors.tensor import Array, Tensor
from passgate.language import clauses, phrase, t

# `drifted` is right for its operator's inputs, and far from the golden.
Status = Literal[
    "match", "drifted", "mismatch", "mismatch_saturated", "shape_mismatch", "nonfinite_in_both", "unproven"
]
# As they are shown, with a space for each underscore.
_SHOWN = phrase("mismatch saturated"), phrase("shape mismatch"), phrase("nonfinite in both"), phrase("unproven")
_DRIFTED = phrase("drifted")

_BLOCK = 1 << 15  # elements: the float64 copies stay in the processor's cache
_CHUNK = 1 << 20
_COUNTS = ("compared", "unequal", "masked", "golden_bad", "nonfinite_differ", "nonfinite_both", "saturated", "pinned")
_BANDS = {0.999: phrase("normal"), 0.99: phrase("borderline"), 0.9: phrase("suspect"), -1: phrase("logic error")}


@dataclass(frozen=True)
class Position:
    index: tuple[int, ...]
    golden: float
    actual: float
    error: float


@dataclass(frozen=True)
class Metrics:
    """The errors are over the `compared` elements: those that are finite, and no mask, on both sides."""

    golden_dtype: str
    actual_dtype: str
    golden_shape: tuple[int, ...]
    actual_shape: tuple[int, ...]
    elements: int
    status: Status = "mismatch"
    note: str = ""  # why it is not a match
    tolerance: Tolerance = field(default_factory=Tolerance)
    compared: int = 0
    unequal: int = 0
    masked: int = 0
    cosine: float | None = None  # None where one side is all zeros, or nothing was compared
    band: str | None = None
    rel_l2: float = 0.0
    element: float = 0.0  # see Tolerance.element
    max_abs: float = 0.0
    p99: float = 0.0
    p999: float = 0.0
    golden_norm: float = 0.0
    actual_norm: float = 0.0
    nan: int = 0  # in the actual tensor, as is `inf`
    inf: int = 0
    golden_bad: int = 0  # NaN or +Inf in the golden
    nonfinite_differ: int = 0
    nonfinite_both: int = 0
    saturated: int = 0  # at the actual type's limit, where the golden lies beyond it
    pinned: int = 0  # at that limit, wherever the golden lies
    layout: str | None = None
    estimated: bool = False  # from a dump's statistics, which at best leave it unproven
    worst: tuple[Position, ...] = ()

    @property
    def matches(self) -> bool:
        return self.status == "match"

    @property
    def wrong(self) -> bool:
        return "mismatch" in self.status

    @property
    def discrete(self) -> bool:
        return all(name.startswith(("int", "uint", "bool")) for name in (self.golden_dtype, self.actual_dtype))


def measure(golden: Tensor, actual: Tensor, tolerance: Tolerance | float | None = None) -> Metrics:
    """Measure and judge a pair. The default tolerance is that of the coarser dtype."""
    if tolerance is None:
        tolerance = default_tolerance(golden.dtype, actual.dtype)
    elif not isinstance(tolerance, Tolerance):
        tolerance = Tolerance.of(tolerance)
    found = Metrics(golden.dtype, actual.dtype, tuple(golden.shape), tuple(actual.shape), golden.size)
    with np.errstate(all="ignore"):
        if found.golden_shape == found.actual_shape:
            found = _measured(found, golden, actual)
        only_moved = found.rel_l2 > 0.1 and math.isclose(found.golden_norm, found.actual_norm, rel_tol=0.05)
        if found.golden_shape != found.actual_shape or only_moved:
            found = replace(found, layout=rearrangement(golden, actual, min(tolerance.rel_l2, 0.1)))
    return judge(found, tolerance)


def judge(found: Metrics, tolerance: Tolerance) -> Metrics:
    """The same measurements under another tolerance."""
    status, note = _status(found, tolerance)
    return replace(found, status=status, note=note, tolerance=tolerance)


def _blocks(tensor: Tensor, row: int) -> Iterator[Array]:
    block = max(_BLOCK // row, 1) * row if row else _BLOCK
    for chunk in tensor.chunks(_CHUNK // block * block):
        flat = np.ascontiguousarray(chunk)
        for start in range(0, flat.size, block):
            yield flat[start : start + block]


def _measured(found: Metrics, golden: Tensor, actual: Tensor) -> Metrics:
    shape = found.golden_shape
    row = shape[-1] if len(shape) > 1 and shape[-1] <= _CHUNK else 0
    tally = Tally(golden.dtype, actual.dtype, golden.size, row)
    for g, a in zip(_blocks(golden, row), _blocks(actual, row), strict=True):
        tally.add(g, a)
    return _summed(found, tally, lambda at: np.unravel_index(at, shape))


class Tiled:
    """Measures a pair that comes a tile at a time, in any order. The tiles lie in `shape`."""

    def __init__(self, found: Metrics, shape: tuple[int, ...]) -> None:
        self._found, self._shape = found, shape
        self._tally = Tally(found.golden_dtype, found.actual_dtype, found.elements, 0)
        self._starts = [0]
        self._tiles: list[tuple[slice, ...]] = []

    def add(self, index: tuple[slice, ...], golden: Array, actual: Array) -> None:
        self._tiles.append(index)
        self._starts.append(self._starts[-1] + actual.size)
        g, a = np.ravel(golden), np.ravel(actual)
        for start in range(0, a.size, _BLOCK):
            self._tally.add(g[start : start + _BLOCK], a[start : start + _BLOCK])

    def _locate(self, at: int) -> Any:
        tile = bisect_right(self._starts, at) - 1
        index = self._tiles[tile]
        inside = np.unravel_index(at - self._starts[tile], [span.stop - span.start for span in index])
        place = [span.start + step for span, step in zip(index, inside, strict=True)]
        return np.unravel_index(np.ravel_multi_index(place, self._shape) if place else 0, self._found.actual_shape)

    def metrics(self) -> Metrics:
        with np.errstate(all="ignore"):
            return _summed(self._found, self._tally, self._locate)


def _summed(found: Metrics, tally: Tally, locate: Callable[[int], Any]) -> Metrics:
    cosine = _cosine(tally)
    p99, p999 = tally.tail.quantiles(0.99, 0.999)
    return replace(
        found,
        **{name: getattr(tally, name) for name in _COUNTS},
        cosine=cosine,
        band=None if cosine is None else next(name for least, name in _BANDS.items() if cosine >= least),
        rel_l2=float(np.sqrt(tally.dd / tally.gg)) if tally.dd else 0.0,
        element=tally.element,
        max_abs=tally.max_abs,
        p99=p99,
        p999=p999,
        golden_norm=float(np.sqrt(tally.gg)),
        actual_norm=float(np.sqrt(tally.aa)),
        nan=tally.nan[1],
        inf=tally.inf[1],
        worst=tuple(Position(tuple(map(int, locate(at))), g, a, e) for e, at, g, a in tally.worst),
    )


def _cosine(tally: Tally) -> float | None:
    if tally.compared and not tally.unequal:
        return 1.0
    if not (tally.gg and tally.aa):
        return None
    return float(np.clip(tally.ga / np.sqrt(tally.gg * tally.aa), -1, 1))


def _status(m: Metrics, tolerance: Tolerance) -> tuple[Status, str]:
    if m.golden_shape != m.actual_shape:
        shapes = t("the shape is {}, the golden's {}", list(m.actual_shape), list(m.golden_shape))
        return "shape_mismatch", _with_layout(m, shapes)
    if m.saturated:
        note = phrase("suspected overflow: {} of {} values are pinned at the limit of {}, and the golden is beyond it")
        return "mismatch_saturated", t(note, m.saturated, m.elements, m.actual_dtype)
    if m.nonfinite_differ:
        own = t("the golden itself holds {} NaN or +Inf", m.golden_bad) if m.golden_bad else ""
        return "mismatch", clauses([t("NaN or Inf differs in {} of {} places", m.nonfinite_differ, m.elements), own])
    if excess := _excess(m, tolerance):
        return "mismatch", _with_layout(m, excess)
    if m.nonfinite_both:
        note = t("both sides hold NaN or +Inf in {} of {} places, which proves nothing", m.nonfinite_both, m.elements)
        return "nonfinite_in_both", note
    return "match", ""


def _with_layout(m: Metrics, note: str) -> str:
    return t("layout mismatch ({}): {}", m.layout, note) if m.layout else note


def _excess(m: Metrics, tolerance: Tolerance) -> str:
    if not m.unequal or m.max_abs <= tolerance.absolute:
        return ""
    if m.discrete:
        return t("{} of {} values differ", m.unequal, m.compared) if m.unequal > tolerance.unequal * m.compared else ""
    if not (m.golden_norm and m.actual_norm):
        zeros = t("the actual tensor") if m.golden_norm else t("the golden tensor")
        return t("{} is all zeros, and the other is not", zeros)
    if not m.rel_l2 <= tolerance.rel_l2:
        return t("relative L2 error {:.3g} is over {:.3g}", m.rel_l2, tolerance.rel_l2)
    if not m.element <= tolerance.element:
        return t("an element is off by {:.3g} of its scale, over {:.3g}", m.element, tolerance.element)
    return ""
