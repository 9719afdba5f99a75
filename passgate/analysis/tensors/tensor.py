"""A tensor whose elements are fetched only when they are asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passgate.analysis.tensors.dtypes import canonical, numpy_dtype

Array = NDArray[Any]


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    _chunks: Callable[[int], Iterator[Array]] = field(repr=False)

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
