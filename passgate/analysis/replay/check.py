"""How far a dumped result is from its replay, in units of what rounding in its own type explains."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from passgate.analysis.replay._tiles import Index
from passgate.analysis.replay.compute import Replay
from passgate.analysis.replay.plan import Result
from passgate.analysis.shipped import shipped_data
from passgate.analysis.tensors.dtypes import SOFT_MASK, epsilon, is_float, largest, numpy_dtype, smallest
from passgate.analysis.tensors.tensor import Array, Tensor
from passgate.language import t

_SUM_STEP = 2.0**-21  # of float32's sums, relative to the size of all their terms
_NOTHING = 1e-30  # devices flush the smallest numbers to zero


@dataclass(frozen=True)
class Check:
    """The errors are relative to each element's size: its own, its terms' or its row's, whichever is largest."""

    dtype: str  # the coarsest that the call used
    error: float = 0.0  # in L2
    limit: float = 0.0
    element: float = 0.0
    element_limit: float = 0.0
    unequal: int = 0  # integers that differ, or places where only one side is finite
    compared: int = 0

    @property
    def wrong(self) -> bool:
        return bool(self.unequal) or self.error > self.limit or self.element > self.element_limit

    @property
    def note(self) -> str:
        if self.unequal:
            odd = t("NaN or Inf differs in {} of {} places", self.unequal, self.compared)
            return odd if is_float(self.dtype) else t("{} of {} values differ", self.unequal, self.compared)
        if self.error > self.limit:
            return t("relative L2 error {:.3g} is over {:.3g}", self.error, self.limit)
        return t("an element is off by {:.3g} of its scale, over {:.3g}", self.element, self.element_limit)


def unit(dtype: str) -> float:
    """The error that a simple operator may have."""
    limits = shipped_data("tolerances")["replay"]
    return float(limits.get(dtype) or limits["steps"] * epsilon(dtype))


def sizes(replay: Replay, result: Result) -> tuple[Array, Array]:
    """What each element's error is measured against: without its row's size, and with it."""
    own = np.abs(np.atleast_1d(result.value), dtype=np.float64)
    rows = own.mean(-1, keepdims=True)
    if not (np.isfinite(rows).all() and result.value.min() > SOFT_MASK):
        rows = np.where((result.value > SOFT_MASK) & np.isfinite(own), own, 0).mean(-1, keepdims=True)
    # A gradient adds many terms, and each may have been rounded at the bottom of its type's range.
    least = max([_NOTHING, *map(smallest, replay.types)]) * (32 if replay.is_gradient else 1)
    share = min(1.0, _SUM_STEP / max(map(unit, replay.types), default=1.0))
    for other in (np.abs(result.terms), np.abs(result.sums) * share, least):
        if np.ndim(other) or other:
            np.fmax(own, other, out=own)
    return own, np.maximum(own, np.maximum(rows, np.median(rows)))


def check(
    replay: Replay, tensor: Tensor, dtype: str, each: Callable[[Index, Array, Array], None] | None = None
) -> Check:
    """`each` is shown every tile of the replay, with the dumped values."""
    types = (*replay.types, dtype) if is_float(dtype) else ()
    top = min((largest(name) * (1 - epsilon(name)) for name in types), default=0.0)
    squares = weights = element = 0.0
    unequal = compared = 0
    for index, result in replay.tiles():
        actual = tensor.part(replay.shape, index)
        with np.errstate(all="ignore"):
            if types:
                wanted, actual = np.asarray(result.value, np.float64), actual.astype(np.float64)
                own, size = sizes(replay, result._replace(value=wanted))
                gaps, own = np.abs(actual - wanted) / size, own / size
                known = np.ones((), bool)
                if not np.isfinite(gaps).all() or size.max() >= top:
                    overflows = (size >= top) & ~(np.abs(actual) < top) & ~(actual * wanted < 0)
                    known = ~(np.isnan(wanted) | overflows)
                    finite = known & np.isfinite(wanted) & np.isfinite(actual)
                    unequal += int(np.count_nonzero(known & ~finite))
                    gaps, own = gaps[finite], np.nan_to_num(own[finite])
                squares, weights = squares + _squares(gaps), weights + _squares(own)
                element = max(element, float(gaps.max(initial=0)))
            else:
                wanted, known = _as_integers(np.asarray(result.value), dtype)
                unequal += int(np.count_nonzero(known & (wanted != actual)))
            compared += int(np.count_nonzero(known)) if known.ndim else actual.size * bool(known)
            if each:
                each(index, np.where(known.reshape(actual.shape) if known.ndim else known, wanted, actual), actual)
    allowed, error = limits(replay, types or (dtype,)), math.sqrt(squares / weights) if weights else 0.0
    limit = allowed.limit * (1 + 2 / math.sqrt(max(weights, 1)))  # among few elements, rounding does not average out
    return replace(allowed, error=error, limit=limit, element=element, unequal=unequal, compared=compared)


def limits(replay: Replay, types: Sequence[str]) -> Check:
    coarsest = max(types, key=unit)
    limit = unit(coarsest) * replay.roundings
    return Check(coarsest, limit=limit, element_limit=limit * shipped_data("tolerances")["replay"]["element"])


def _squares(values: Array) -> float:
    flat = values.reshape(-1)
    return float(np.einsum("i,i->", flat, flat))


def _as_integers(value: Array, dtype: str) -> tuple[Array, Array]:
    """Also where they are known: a float beyond the type's range may become anything."""
    kind = numpy_dtype(dtype)
    if value.dtype.kind != "f":
        return value.astype(kind), np.ones((), bool)
    known = ~np.isnan(value) if dtype == "bool" else (value >= np.iinfo(kind).min) & (value <= np.iinfo(kind).max)
    return np.where(known, value, 0).astype(kind), np.asarray(known)
