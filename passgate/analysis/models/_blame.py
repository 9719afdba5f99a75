"""Which of the values that leave fp16's range do harm.

Each is put alone into the fp32 run, in the order in which they arise. One that leaves the outputs as they were is
harmless: a mask's -inf before a softmax, or a value that a later Where discards.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy

from passgate.analysis.models._evaluator import Evaluator, Fp16, Stopped, Tensors, is_float


@dataclass(frozen=True)
class Escape:
    """A tensor that is infinite or NaN in fp16, where it is not in fp32."""

    tensor: str
    step: int
    """The node that makes it or, for a weight or an input, the first that reads it."""
    harmful: bool
    first_nan: int | None = None


def beyond(wide: Any, half: Any) -> Any:
    """Where `half` is infinite or NaN and `wide` is not the same; None if nowhere."""
    if not (is_float(half) and is_float(wide)) or half.shape != wide.shape or numpy.isfinite(half).all():
        return None
    places = ~numpy.isfinite(half) & (half != wide) & ~numpy.isnan(wide)
    return places if places.any() else None


def find_escape(
    evaluator: Evaluator,
    wide: Tensors,
    half: Tensors,
    rounding: Fp16,
    keep: Collection[int],
    unchanged: Callable[[Tensors], bool],
) -> Escape | None:
    """The first that does harm; or else the first that is neither a mask's -inf nor a constant of the model's."""
    harmless = None
    spoilt: dict[str, tuple[Any, Any]] = {}
    for name, index in _rounded(evaluator, half, keep):
        values = rounding(name, half[name])
        if (places := beyond(wide[name], values)) is None:
            continue
        spoilt[name] = places, values
        try:
            after = evaluator.run(partial(_spoil, spoilt), keep, wide, {index, *evaluator.readers[name]})
        except Stopped:
            after = None
        if after is None or not unchanged(after):
            return Escape(name, index, True, _first_nan(evaluator, wide, half, index))
        if not (harmless or name in evaluator.stored or numpy.isneginf(values[places]).all()):
            harmless = Escape(name, index, False)
        wide = after  # so that the nodes which only pass it on are not tried
    return harmless


def _spoil(spoilt: dict[str, tuple[Any, Any]], name: str, array: Any) -> Any:
    if name not in spoilt or spoilt[name][0].shape != array.shape:
        return array
    return numpy.where(*spoilt[name], array)


def _rounded(evaluator: Evaluator, half: Tensors, keep: Collection[int]) -> Iterator[tuple[str, int]]:
    """Each float tensor that a node in fp16 reads or writes, once, with the node that answers for it."""
    seen = set[str]()
    for index, step in enumerate(evaluator.steps):
        for name in () if index in keep else (*step.inputs, *step.outputs):
            if name not in seen and name not in step.exact and is_float(half.get(name)):
                seen.add(name)
                yield name, evaluator.makers.get(name, index) if name in evaluator.stored else index


def _first_nan(evaluator: Evaluator, wide: Tensors, half: Tensors, start: int) -> int | None:
    for index, step in enumerate(evaluator.steps[start:], start):
        for name in step.outputs:
            places = beyond(wide.get(name), half.get(name))
            if places is not None and numpy.isnan(half[name][places]).any():
                return index
    return None
