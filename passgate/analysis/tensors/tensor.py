"""A tensor whose elements are fetched only when they are asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passgate.analysis.tensors.dtypes import canonical, numpy_dtype

Array = NDArray[Any]


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    _chunks: Callable[[int], Iterator[Array]] = field(repr=False)
    # A view by its first element, shape and strides. Only elements that are stored in row-major order have one.
    _view: Callable[[int, Sequence[int], Sequence[int]], Tensor] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def chunks(self, elements: int = 1 << 20) -> Iterator[Array]:
        """Flat row-major arrays of the tensor's own type, all of that length but the last. Do not write to them."""
        return self._chunks(elements) if self.size else iter(())

    def load(self) -> Array:
        if not self.size:
            return np.empty(self.shape, numpy_dtype(self.dtype))
        (whole,) = self.chunks(self.size)
        return whole.reshape(self.shape)

    def part(self, shape: Sequence[int], index: Sequence[slice]) -> Array:
        """A block of the tensor as it would be in that shape. Each slice has a start and a stop, and no step."""
        lengths = [each.stop - each.start for each in index]
        if self._view is None or lengths == list(shape):
            return np.asarray(self.load().reshape(shape)[tuple(index)])
        strides = row_major(shape)
        first = sum(each.start * stride for each, stride in zip(index, strides, strict=True))
        return self._view(first, lengths, strides).load()

    @classmethod
    def of(cls, array: Any) -> Tensor:
        """A tensor over an array in memory, or over anything that numpy can make one of."""
        values = np.asarray(array)
        native = values.dtype if values.dtype.isnative else values.dtype.newbyteorder("=")

        def chunks(elements: int) -> Iterator[Array]:
            flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
            for start in range(0, values.size, elements):
                yield flat[start : start + elements].astype(native, copy=False)

        return cls(canonical(values.dtype.name), values.shape, chunks)
