"""Shapes in and after If, Loop and Scan. A body gets the shapes that hold in every one of its rounds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy
from onnx import GraphProto, TensorProto, TypeProto

from passgate.analysis.models._types import code_of, either, element, shape_of, tensor
from passgate.analysis.models.graph import Dimension, Graph, Value


@dataclass(frozen=True)
class Fact:
    """What is known of a tensor that has no name yet."""

    kind: TypeProto
    constant: bool = False
    known: Any = None


@dataclass(frozen=True)
class Body:
    graph: Graph
    outputs: list[Fact]
    problems: list[tuple[str, str]]


Enter = Callable[[GraphProto, list[Fact]], Body]
Outcome = tuple[list[Fact], dict[str, Body]]


def _scalar(fact: Fact | None) -> Any:
    return fact.known.item() if fact and fact.known is not None and fact.known.size == 1 else None


def _if(inputs: list[Fact | None], _: dict[str, Any], graphs: dict[str, GraphProto], enter: Enter) -> Outcome:
    bodies = {name: enter(graphs[name], []) for name in ("then_branch", "else_branch")}
    taken, other = bodies.values()
    condition = _scalar(inputs[0])
    if condition is None:
        return [Fact(either(a.kind, b.kind)) for a, b in zip(taken.outputs, other.outputs, strict=True)], bodies
    if not condition:
        taken, other = other, taken
    # Exporters guard a branch with a test of the very shapes that would not fit it.
    other.problems.clear()
    return taken.outputs, bodies


def _settle(enter: Callable[[list[Fact]], Body], start: list[Fact | None], skip: int) -> tuple[list[Fact], Body]:
    """Widens the carried values' types until a round leaves them as they were. `skip` outputs precede them."""
    carried = [Fact(fact.kind if fact else TypeProto()) for fact in start]
    while True:
        body = enter(carried)
        after = body.outputs[skip : skip + len(carried)]
        widened = [Fact(either(a.kind, b.kind)) for a, b in zip(carried, after, strict=True)]
        if all(a.kind == b.kind or not a.kind.WhichOneof("value") for a, b in zip(carried, widened, strict=True)):
            return carried, body
        carried = widened


def _stacked(fact: Fact, count: Dimension, axis: int = 0) -> Fact:
    shape = shape_of(fact.kind)
    if shape is None:
        return Fact(fact.kind)
    axis %= len(shape) + 1
    return Fact(tensor(code_of(fact.kind), [*shape[:axis], count, *shape[axis:]]))


def _loop(inputs: list[Fact | None], _: dict[str, Any], graphs: dict[str, GraphProto], enter: Enter) -> Outcome:
    limit, condition, *start = [*inputs, None] if len(inputs) == 1 else inputs
    # A round only starts while the condition holds.
    index, going = ((1,) if shape_of(each.type) == (1,) else () for each in graphs["body"].input[:2])
    condition_holds = Fact(tensor(TensorProto.BOOL, going), True, numpy.full(going, True))
    counters = [Fact(tensor(TensorProto.INT64, index)), condition_holds]
    carried, body = _settle(lambda state: enter(graphs["body"], counters + state), start, 1)
    runs_out = (condition is None or _scalar(condition)) and _scalar(body.outputs[0])
    rounds = _scalar(limit) if runs_out else None
    count = None if rounds is None else max(int(rounds), 0)
    return carried + [_stacked(fact, count) for fact in body.outputs[1 + len(carried) :]], {"body": body}


def _scan(
    inputs: list[Fact | None], attributes: dict[str, Any], graphs: dict[str, GraphProto], enter: Enter
) -> Outcome:
    scanned = attributes["num_scan_inputs"]
    count: Dimension = None
    slices = []
    for fact, axis in zip(inputs[-scanned:], attributes.get("scan_input_axes", [0] * scanned), strict=True):
        kind = fact.kind if fact else TypeProto()
        if (shape := shape_of(kind)) is not None:
            sizes = list(shape)
            length = sizes.pop(axis)
            count = count if isinstance(count, int) else length
            kind = tensor(code_of(kind), sizes)
        slices.append(Fact(kind))
    carried, body = _settle(lambda state: enter(graphs["body"], state + slices), inputs[:-scanned], 0)
    rest = body.outputs[len(carried) :]
    axes = attributes.get("scan_output_axes", [0] * len(rest))
    return carried + [_stacked(fact, count, axis) for fact, axis in zip(rest, axes, strict=True)], {"body": body}


def named(name: str, fact: Fact) -> Value:
    return Value(name, *element(code_of(fact.kind)), shape_of(fact.kind), fact.constant, fact.known)


CONTROL = {"If": _if, "Loop": _loop, "Scan": _scan}
