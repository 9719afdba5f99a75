"""How an operator is computed, a tile at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from passgate.analysis.tensors.tensor import Tensor

# A label for each axis, counted from the last. Axes with one label are cut at the same places, and None is never cut.
# A label that the result lacks is summed over.
Labels = Sequence[Hashable]
ALL: tuple[Hashable, ...] = tuple(range(-32, 0))
WHOLE: Labels = ()


@dataclass(frozen=True)
class Operand:
    """A tensor argument whose elements are not read yet. One with no tensor only states a size to cut by."""

    shape: tuple[int, ...]
    tensor: Tensor | None = None
    name: str = ""
    dtype: str = ""

    @classmethod
    def of(cls, array: Any) -> Operand:
        return cls(np.shape(array), Tensor.of(array))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def reshaped(self, *shape: int) -> Operand:
        if math.prod(shape) != self.size:
            raise ValueError(shape)
        return replace(self, shape=shape)

    def load(self) -> Any:
        return self.tensor.load().reshape(self.shape) if self.tensor else None


class Result(NamedTuple):
    """Where terms cancel, a kernel's error follows their size and not the result's. So both sizes come with it."""

    value: Any
    terms: Any = 0.0  # of what a kernel may round to the operator's own type on the way
    sums: Any = 0.0  # of what it adds up in float32


Function = Callable[..., Any]  # gives an array or a Result; NaN stands where any value is right


@dataclass(frozen=True)
class Plan:
    operands: Sequence[tuple[Any, Labels]]  # what the functions are given, in order: Operands, numbers or None
    labels: Labels  # of the outputs
    forward: Function | Sequence[Function | None]  # one for each output
    gradients: Sequence[Function | None] = ()  # one for each operand; they get the output's gradient first
    shape: tuple[int, ...] | None = None  # in which the functions give the output, if not its own
    roundings: float = 1  # how many times as far off as a simple operator it may be
    narrows: bool = False  # under autocast, its operands are rounded to the output's type first
    # msprobe records only the last autograd node of a call. For a `composite` call that may be a mere view.
    composite: bool = False
    # Other orders of a backward entry's outputs: a function, the operand, and whether the result is transposed.
    nodes: Sequence[Sequence[tuple[Function, int, bool]]] = field(default=())


Builder = Callable[..., Plan]


def axes_of(dim: Any, ndim: int) -> tuple[int, ...]:
    """Counted from the last, so that they hold for an operand that is broadcast. No `dim` means all."""
    dims = range(ndim) if dim is None or dim == [] else dim if isinstance(dim, list) else [dim]
    if any(not -max(ndim, 1) <= axis < max(ndim, 1) for axis in dims):
        raise ValueError(dim)
    return tuple(axis % ndim - ndim for axis in dims) if ndim else ()


def uncut(axes: Sequence[int]) -> Labels:
    return tuple(None if label in axes else label for label in ALL)


def norm(x: Any, axis: Any, keepdims: bool = True) -> Any:
    return np.sqrt(np.square(x).sum(axis, keepdims=keepdims))


def running_sum(parts: Any, axes: tuple[int, ...]) -> Result:
    """A sum that kernels keep in the operator's own type, as torch's do for the gradients of norms' weights."""
    total, size = parts.sum(axes, keepdims=True), norm(parts, axes)
    return Result(total, np.maximum(size, abs(total)) * max(1, math.sqrt(parts.size / max(total.size, 1)) / 4))
