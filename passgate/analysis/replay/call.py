"""What a replay needs of a dump: an operator, its arguments and the result that is wanted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from passgate.analysis.dumps.model import Operator, Value
from passgate.analysis.tensors.dtypes import is_float
from passgate.language import t


class NotReplayed(Exception):
    """Says why, and the way on."""


@dataclass(frozen=True)
class Call:
    operator: Operator
    wanted: Value
    arguments: list[Value]  # for a backward entry: `gradient.N`, then those of its forward call
    forward: Operator | None = None  # the call that a backward entry belongs to
    is_cast: bool = False  # one that was not dumped, and made an input of the operator

    def __post_init__(self) -> None:
        if any(value.is_tensor and not value.file for value in self.arguments):
            raise NotReplayed(t('its inputs were not saved. Dump again with "task": "tensor".'))

    @classmethod
    def of(cls, operator: Operator, wanted: Value, forward: Operator | None = None) -> Call:
        gradients = [replace(v, name=v.name.replace("input", "gradient", 1)) for v in operator.inputs if forward]
        source = forward or operator
        return cls(operator, wanted, [*gradients, *source.inputs, *source.parameters], forward)

    @classmethod
    def cast(cls, operator: Operator, wanted: Value, source: Value) -> Call:
        return cls(operator, wanted, [replace(source, name="input.0")], is_cast=True)


def load(value: Value, floats: str) -> Any:
    tensor = value.tensor()
    if tensor is None:
        return value.scalar
    return tensor.load().astype(floats, copy=False) if is_float(value.dtype or "") else tensor.load()
