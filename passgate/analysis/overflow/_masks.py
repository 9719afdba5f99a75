"""Infinities and limits that a model uses on purpose."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from passgate.analysis.dumps.model import Operator, Value, plain_name
from passgate.analysis.overflow._knowledge import families
from passgate.analysis.overflow._marks import Mark, limit, marks, widened
from passgate.analysis.tensors.dtypes import largest
from passgate.analysis.tensors.tensor import Array

ELEMENTWISE = frozenset({"add", "subtract", "subtract_from", "multiply", "divide"})
ARITHMETIC = ELEMENTWISE | {"matrix", "reciprocal", "exponential", "root", "logarithm", "power", "sum", "variance"}
_MINIMA = tuple(-largest(name) for name in ("float16", "bfloat16", "float32", "float64"))
_MOST_BROADCAST = 1 << 24


def lowest(value: Value) -> float:
    low = value.min if value.is_tensor else value.scalar
    return low if isinstance(low, int | float) else 0.0


def is_minimum(number: float, tolerance: float = 1e-7) -> bool:
    return any(math.isclose(number, minimum, rel_tol=tolerance) for minimum in _MINIMA)


def looks_like_mask(value: Value) -> bool:
    """Nothing above 0, and at the bottom -inf, a type's minimum, or a round number such as -1e9."""
    low = lowest(value)
    if not low <= -1e4 or (value.is_tensor and value.max not in (0, low)):
        return False
    is_round = low <= -1e8 and math.isfinite(low) and abs(math.log10(-low) - round(math.log10(-low))) < 1e-6
    return math.isinf(low) or is_minimum(low) or is_round


def meant(operator: Operator, inputs: Sequence[Value], output: Value, *, masking: bool) -> Mark:
    """The marks that the operator's arguments account for. `masking`: a type's minimum is in use as a mask."""
    family, found = families(operator), Mark.NONE
    if plain_name(operator.api) == "nantonum":
        return Mark.LIMIT
    for value in inputs:
        held = marks(value)
        if isinstance(number := value.scalar, int | float):
            if abs(number) == math.inf or ("fill" in family and abs(number) >= limit(output)):
                found |= Mark.HIGH if number > 0 else Mark.LOW
            elif is_minimum(number) or (looks_like_mask(value) and output.max == 0):
                found |= Mark.LOW
        # The minimum plus a negative score rounds to -inf, and masks just as well.
        elif held & Mark.LOW or looks_like_mask(value) or is_minimum(lowest(value), 0.01 if masking else 1e-7):
            found |= Mark.NONE if "exponential" in family and "takes_mask" not in family else Mark.LOW
        found |= Mark.HIGH if held & Mark.PLUS else Mark.TOP if value.max == limit(output) else Mark.NONE
    if found and _changes_sign(family, inputs):
        found |= (Mark.HIGH if found & Mark.LOW else Mark.NONE) | (Mark.LOW if found & Mark.PLUS else Mark.NONE)
    return found


def _changes_sign(family: frozenset[str], inputs: Sequence[Value]) -> bool:
    if "subtract" in family:
        return any(marks(value) for value in inputs[1:])
    if family & {"multiply", "divide"}:
        return len(inputs) > 1 and all(lowest(value) < 0 for value in inputs[:2])
    return bool(family & {"negate", "subtract_from"})


def _keeps_places(operator: Operator, masks: Sequence[Value]) -> bool:
    """Whether each masked place of these operands is the same place of the result."""
    if plain_name(operator.api) in ("addmm", "baddbmm"):  # the first operand is added to the product of the others
        return len(masks) == 1 and masks[0] is operator.inputs[0]
    return bool(families(operator) & ELEMENTWISE)


def open_places(operator: Operator, output: Value) -> Iterator[Array] | None:
    """For each chunk of the result, where no operand holds a mask. None if the files cannot tell."""
    masks = [value for value in operator.inputs if marks(value) & Mark.INF or lowest(value) <= _MINIMA[0] * 0.99]
    if operator.direction != "forward" or output.file is None or not masks or not _keeps_places(operator, masks):
        return None
    streams = []
    for value in masks:
        tensor = value.tensor()
        if tensor and tensor.shape != output.shape and tensor.size <= _MOST_BROADCAST:
            try:
                tensor = tensor.of(np.broadcast_to(tensor.load(), output.shape or ()))
            except ValueError:
                return None
        if not tensor or tensor.shape != output.shape:
            return None
        streams.append(widened(tensor))
    return (
        np.logical_and.reduce([(chunk > _MINIMA[0] * 0.99) & (chunk < np.inf) for chunk in chunks])
        for chunks in zip(*streams, strict=True)
    )


def beside_mask(operator: Operator, output: Value) -> Mark:
    """Infinities at places that no operand's mask covers, which statistics cannot tell from the mask's own."""
    found = Mark.NONE
    if (places := open_places(operator, output)) and (tensor := output.tensor()):
        for chunk, unmasked in zip(widened(tensor), places, strict=True):
            found |= Mark.PLUS if (unmasked & (chunk == np.inf)).any() else Mark.NONE
            found |= Mark.MINUS if (unmasked & (chunk == -np.inf)).any() else Mark.NONE
    return found
