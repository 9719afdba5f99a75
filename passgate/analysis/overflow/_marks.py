"""Which extreme values a tensor holds. Only Max and Min tell: msprobe's Norm overflows on sound tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import Flag, auto

import numpy as np

from passgate.analysis.dumps.model import Value
from passgate.analysis.tensors.dtypes import is_float, largest
from passgate.analysis.tensors.tensor import Array, Tensor
from passgate.language import joined


class Mark(Flag):
    NONE = 0
    NAN = auto()
    PLUS = auto()  # +inf
    MINUS = auto()  # -inf
    TOP = auto()  # the type's largest finite value
    BOTTOM = auto()
    INF = PLUS | MINUS
    NOT_FINITE = NAN | INF
    LIMIT = TOP | BOTTOM
    HIGH = PLUS | TOP
    LOW = MINUS | BOTTOM


Signature = tuple[int, str]


def signature(value: Value) -> Signature:
    """Survives an undumped reshape, transpose or widening cast."""
    return math.prod(value.shape or ()), f"{value.min} {value.max}"


def is_real(value: Value) -> bool:
    """Whether it is a tensor that could hold Inf or NaN."""
    return value.is_tensor and is_float(value.dtype or "") and 0 not in (value.shape or ())


def limit(value: Value) -> float:
    return largest(value.dtype or "float64")


def widened(tensor: Tensor) -> Iterator[Array]:
    return (chunk if chunk.dtype == np.float64 else chunk.astype(np.float32, copy=False) for chunk in tensor.chunks())


def with_extremes(value: Value) -> Value:
    """The value with Max and Min taken from its file if the dump has none, as with fp8."""
    if not is_real(value) or None not in (value.min, value.max) or not (tensor := value.tensor()):
        return value
    ends = np.array([(chunk.min(), chunk.max()) for chunk in widened(tensor)])
    return replace(value, min=float(ends.min()), max=float(ends.max()))


def marks(value: Value) -> Mark:
    found = Mark.NONE
    if not is_real(value):
        return found
    for end in (value.min, value.max):
        if end is None or abs(end) < 65504:
            continue  # this passes over fp8's limits too, which scaling reaches on purpose
        if math.isnan(end):
            found |= Mark.NAN
        elif math.isinf(end):
            found |= Mark.PLUS if end > 0 else Mark.MINUS
        elif math.isclose(abs(end), limit(value), rel_tol=1e-7):
            found |= Mark.TOP if end > 0 else Mark.BOTTOM
    return found


def where(values: Array, wanted: Mark, top: float) -> Array:
    found = np.isnan(values) if wanted & Mark.NAN else np.zeros(values.shape, bool)
    for mark, extreme in ((Mark.PLUS, np.inf), (Mark.MINUS, -np.inf), (Mark.TOP, top), (Mark.BOTTOM, -top)):
        if wanted & mark:
            found |= values == extreme
    return np.asarray(found)


def words(found: Mark, value: Value) -> str:
    names = {Mark.NAN: "NaN", Mark.PLUS: "+Inf", Mark.MINUS: "-Inf"}
    names |= {Mark.TOP: f"{limit(value):g}", Mark.BOTTOM: f"{-limit(value):g}"}
    return joined((name for mark, name in names.items() if found & mark), " and ", " 和 ")
