"""Cut an operator into tiles that fit in memory, and compute them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from passgate.analysis.replay.call import NotReplayed
from passgate.analysis.replay.plan import Function, Labels, Operand, Result, norm
from passgate.analysis.tensors.dtypes import epsilon, is_float, numpy_dtype
from passgate.language import t

TILE = 1 << 19  # elements of one operand that are aimed for
MOST = 1 << 22  # and that are allowed, where it cannot be cut further
Index = tuple[slice, ...]
Part = tuple[Any, Labels]
_Place = dict[Hashable, tuple[int, int]]


def _axes(part: Part) -> list[tuple[int, Hashable]]:
    operand, labels = part
    labels = [*[None] * operand.ndim, *labels][len(labels) :]
    return [(length, label if length > 1 else None) for length, label in zip(operand.shape, labels, strict=True)]


class Tiles:
    """Axes with one label may differ by a whole factor, as the heads of grouped attention do."""

    def __init__(self, operands: Sequence[Part], result: Part, most: int = MOST) -> None:
        self._operands, self._result = operands, result
        parts = [_axes(part) for part in (result, *operands) if isinstance(part[0], Operand)]
        labelled = sorted(((n, label) for axes in parts for n, label in axes if label is not None), key=lambda a: -a[0])
        self._lengths = {label: length for length, label in labelled}
        if any(length % self._lengths[label] for length, label in labelled):
            raise ValueError(labelled)
        self._steps = dict(self._lengths)
        while label := next(self._to_halve(parts), None):
            self._steps[label[0]] = -(-self._steps[label[0]] // 2)
        if max(map(self._size, parts)) > most:
            raise NotReplayed(t("its tensors are over the limit of {:,} elements.", most))

    def _size(self, axes: list[tuple[int, Hashable]]) -> int:
        return math.prod(n if x is None else n // self._lengths[x] * self._steps[x] for n, x in axes)

    def _to_halve(self, parts: list[list[tuple[int, Hashable]]]) -> Iterator[tuple[Hashable]]:
        for axes in sorted((axes for axes in parts if self._size(axes) > TILE), key=self._size, reverse=True):
            yield from ((label,) for _, label in axes if self._steps.get(label, 1) > 1)

    def _places(self, labels: Sequence[Hashable]) -> Iterator[_Place]:
        cuts = [(self._lengths[label], self._steps[label]) for label in labels]
        for spans in product(*([(at, min(at + step, n)) for at in range(0, n, step)] for n, step in cuts)):
            yield dict(zip(labels, spans, strict=True))

    def _index(self, part: Part, place: _Place) -> Index:
        return tuple(
            slice(0, n) if label is None else slice(*(end * (n // self._lengths[label]) for end in place[label]))
            for n, label in _axes(part)
        )

    def run(self, function: Function, floats: str, narrow: str, summed: bool) -> Iterator[tuple[Index, Result]]:
        """Operands are rounded to `narrow` first, if it is given. With `summed`, the result is a gradient."""
        outer = list(dict.fromkeys(label for _, label in _axes(self._result) if label is not None))
        inner = [label for label in self._lengths if label not in outer]
        held: dict[int, tuple[Index, Any]] = {}

        def read(number: int, place: _Place) -> Any:
            operand, _ = part = self._operands[number]
            if not isinstance(operand, Operand):
                return operand
            index = self._index(part, place)
            if number not in held or held[number][0] != index:
                held.pop(number, None)
                held[number] = index, _read(operand, index, floats, narrow)
            return held[number][1]

        for place in self._places(outer):
            index, total = self._index(self._result, place), None
            shape = tuple(span.stop - span.start for span in index)
            for rest in self._places(inner):
                given = function(*(read(number, place | rest) for number in range(len(self._operands))))
                share = _fitted(given if isinstance(given, Result) else Result(given), shape, summed)
                total = share if total is None else _added(total, share)
            assert total
            yield index, total


def _read(operand: Operand, index: Index, floats: str, narrow: str) -> Any:
    if operand.tensor is None:
        return None
    values = operand.tensor.part(operand.shape, index)
    if not is_float(operand.tensor.dtype):
        return values if values.dtype == bool else values.astype(np.int64)
    if narrow and operand.dtype and epsilon(operand.dtype) < epsilon(narrow):
        values = values.astype(numpy_dtype(narrow))
    return values.astype(floats)


def _added(total: Result, share: Result) -> Result:
    return Result(total.value + share.value, np.hypot(total.terms, share.terms), abs(total.sums) + abs(share.sums))


def _fitted(result: Result, shape: tuple[int, ...], summed: bool) -> Result:
    """The gradient of an operand that was broadcast is a sum, whose terms were each rounded."""
    value = np.asarray(result.value)
    if summed and value.size > math.prod(shape):
        axes = tuple(axis for axis in range(-value.ndim, 0) if -axis > len(shape) or shape[axis] == 1)
        terms = norm(np.maximum(abs(value), abs(result.terms)), axes)
        sums = np.maximum(abs(value), abs(result.sums)).sum(axes)
        return Result(value.sum(axes).reshape(shape), terms.reshape(shape), sums.reshape(shape))
    if value.ndim > len(shape):
        return Result(*(np.reshape(each, shape) if np.ndim(each) else each for each in result))
    return result._replace(value=np.broadcast_to(value, shape))
