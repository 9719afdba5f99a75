"""Constants that do not survive fp16, which ATC's default precision mode turns every float into."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy
from numpy.typing import NDArray

from passgate.analysis.models.graph import Model, Node, Value

_WIDER = ("float32", "float64", "bfloat16")
_ROUNDS_TO_INFINITY, _ROUNDS_TO_ZERO = 65520.0, 2.0**-25
# Among many weights some are always tiny, and losing them does no harm. A lone one is an epsilon or a scale.
_FEW = 4


@dataclass(frozen=True)
class Trap:
    name: str
    node: str
    """The node that makes the constant or, for a stored one, the first that reads it."""
    value: float
    kind: Literal["overflow", "underflow"]


def scan_constants(model: Model) -> list[Trap]:
    seen: set[str | int] = set()
    traps: list[Trap] = []
    for node in model.graph.walk():
        made = node.outputs if node.op in ("Constant", "ConstantOfShape") else ()
        for value in filter(None, (*made, *node.inputs)):
            has_content = value.chunks or any(value is each for each in made)
            if value.dtype in _WIDER and has_content and value.identity not in seen:
                seen.add(value.identity)
                traps += _traps(value.name, node, _content(value, node))
        if isinstance(epsilon := node.attributes.get("epsilon"), float):
            traps += _traps("epsilon", node, [numpy.array([epsilon])])
    return traps


def _content(value: Value, node: Node) -> Iterable[NDArray[Any]]:
    if value.chunks:
        return value.chunks()
    filler = node.attributes.get("value") if value.known is None else value.known
    return [numpy.asarray(filler)] if isinstance(filler, numpy.ndarray | float) else []


def _traps(name: str, node: Node, chunks: Iterable[NDArray[Any]]) -> Iterator[Trap]:
    for number, chunk in enumerate(chunks):
        flat = chunk.ravel() if chunk.dtype.kind == "f" else chunk.ravel().astype(numpy.float32)
        if not flat.size:
            continue
        if not -_ROUNDS_TO_INFINITY < flat.min() <= flat.max() < _ROUNDS_TO_INFINITY:
            large = flat[numpy.isfinite(flat) & (abs(flat) >= _ROUNDS_TO_INFINITY)]
            if large.size:
                yield Trap(name, node.name, float(large[abs(large).argmax()]), "overflow")
                return
        if number == 0 and flat.size <= _FEW and (tiny := flat[(flat != 0) & (abs(flat) <= _ROUNDS_TO_ZERO)]).size:
            yield Trap(name, node.name, float(tiny[0]), "underflow")
