"""What pypto.pass_verify_save writes: bare elements in a .data, and their type and shape in a .csv beside it.

The shape is the valid one. The elements and their count are those of the whole buffer, whose own shape is not written:
the tensor lies in its first corner, and the rest is zero.
"""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from passgate.analysis.tensors._stored import Region, packed, view
from passgate.analysis.tensors.dtypes import canonical, numpy_dtype
from passgate.analysis.tensors.tensor import Tensor, row_major
from passgate.errors import InputError
from passgate.language import sentences, t

_SIGNED = {1: "int8", 2: "int16", 3: "int32", 4: "int64"}
_UNSIGNED = {11: "uint8", 12: "uint16", 13: "uint32", 14: "uint64", 15: "bool"}
_FLOATS = {6: "float16", 7: "float32", 8: "bfloat16", 16: "float64", 19: "float8_e8m0fnu"}
_CODES = _SIGNED | _UNSIGNED | _FLOATS
_SOME_FP8 = (5, 17, 18)  # 5 names no layout, and 17 and 18 changed places between releases
_MOST_BUFFERS = 5000


def _dtype(table: Path, code: str, stated: str | None) -> str:
    if not code.isdecimal():
        return canonical(code)
    if int(code) in _CODES:
        return _CODES[int(code)]
    if int(code) not in _SOME_FP8:
        raise InputError(t("{}: passgate cannot read PyPTO's type {}. Cast to fp32 before saving.", table, code))
    if stated is None or not canonical(stated).startswith("float8"):
        why = t("{}: type {} is e4m3 or e5m2, depending on the PyPTO release.", table, code)
        raise InputError(sentences([why, t("State the type, or cast to fp32 before saving.")]))
    return canonical(stated)


def read_pypto(path: Path, table: Path, dtype: str | None) -> Tensor:
    text = table.read_text(encoding="utf-8-sig", errors="replace")
    rows = csv.reader(re.sub(r"[;\t]", ",", text).splitlines())
    facts = {row[0].strip().lower(): ",".join(filter(None, map(str.strip, row[1:]))) for row in rows if len(row) > 1}
    try:
        code, shape = facts["dtype"], [int(length) for length in facts["shape"].lower().split("x") if length]
        count = int(facts.get("element_count", math.prod(shape)))
    except (KeyError, ValueError) as error:
        raise InputError(t("{} needs rows like `dtype,7` and `shape,8x32`. Copy it again as it was.", table)) from error
    size = math.prod(shape)
    if count < size or min(shape, default=0) < 0:
        raise InputError(t("{}: shape {} does not have {} elements. Save it again.", table, shape, count))
    region, kind = Region.of_file(path), _dtype(table, code, dtype)
    if count == size:
        return packed(region, kind, shape)
    packed(region, kind, [count])  # checks the file's length
    raw = _buffer_shape(path, table, numpy_dtype(kind).itemsize, shape, count) if size else shape
    return view(region, kind, shape, row_major(raw))


def _buffers(shape: Sequence[int], count: int, divisors: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The shapes of `count` elements that have room for `shape`."""
    if len(shape) < 2:
        yield (count,) * len(shape)
        return
    for length in divisors:
        if length >= shape[0] and count % length == 0 and count // length >= math.prod(shape[1:]):
            yield from ((length, *rest) for rest in _buffers(shape[1:], count // length, divisors))


def _buffer_shape(path: Path, table: Path, width: int, shape: list[int], count: int) -> tuple[int, ...]:
    """One that fits. Where several do, those are dropped that would leave a value outside the tensor."""
    if len(shape) > 1 and shape[0] == 1:  # no step is taken along it, so its length in the buffer does not matter
        return (1, *_buffer_shape(path, table, width, shape[1:], count))
    small = [each for each in range(1, math.isqrt(count) + 1) if count % each == 0]
    divisors = sorted({*small, *(count // each for each in small)})
    fitting = list(islice(_buffers(shape, count, divisors), _MOST_BUFFERS + 1))
    if not fitting:
        raise InputError(t("{}: shape {} fits no buffer of {} elements. Save it again.", table, shape, count))
    if len(fitting) == 1:
        return fitting[0]
    if len(fitting) <= _MOST_BUFFERS:
        bits = np.memmap(path, f"u{width}", "r")
        corner, values = tuple(map(slice, shape)), np.count_nonzero(bits)
        whole = [raw for raw in fitting if np.count_nonzero(bits.reshape(raw)[corner]) == values]
        if whole and all(np.array_equal(bits.reshape(raw)[corner], bits.reshape(whole[0])[corner]) for raw in whole):
            return whole[0]
        fitting = whole or fitting
    why = t("{}: the strides are ambiguous. Its {} elements hold a block of shape {}.", table, count, shape)
    layouts = t("They may be laid out as {} or {}.", list(fitting[0]), list(fitting[-1]))
    raise InputError(sentences([why, layouts, t("Save a whole tile, or use sizes that leave no short last block.")]))
