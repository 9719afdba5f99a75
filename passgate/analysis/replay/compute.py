"""Replay a call with the catalogue's operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from passgate.analysis.dumps.model import Operator, Value, tensors
from passgate.analysis.replay._tiles import MOST, Index, Part, Tiles
from passgate.analysis.replay.call import Call, NotReplayed
from passgate.analysis.replay.catalogue import Catalogue, bind, signature
from passgate.analysis.replay.operators.elementwise import cast
from passgate.analysis.replay.plan import Builder, Function, Operand, Plan, Result
from passgate.analysis.tensors.dtypes import NAMES, epsilon, is_float
from passgate.analysis.tensors.tensor import Array
from passgate.language import t

_MOST_WHOLE = 1 << 26


@contextmanager
def _fitting(api: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        raise NotReplayed(t("passgate's {} does not take these arguments.", api)) from error


@dataclass(frozen=True)
class Replay:
    """One result of a call, which is computed as it is read."""

    api: str
    function: Function
    operands: Sequence[Part]
    result: Part
    roundings: float
    narrow: str  # the type that operands are rounded to, if any
    types: tuple[str, ...]  # the floating types that the call took and gave
    is_gradient: bool = False
    complete: Function | None = None  # the whole call's gradient, where `function` may be one node's
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """In which the tiles lie. It has the dumped tensor's elements in the same order."""
        shape: tuple[int, ...] = self.result[0].shape
        return shape[::-1] if self.transposed else shape

    def tiles(self, floats: str = "float64", most: int = MOST) -> Iterator[tuple[Index, Result]]:
        with _fitting(self.api):
            tiles = Tiles(self.operands, self.result, most).run(self.function, floats, self.narrow, self.is_gradient)
        while True:
            with _fitting(self.api):
                tile = next(tiles, None)
            if tile is None:
                return
            yield (tile[0][::-1], Result(*map(np.transpose, tile[1]))) if self.transposed else tile

    def whole(self, floats: str = "float64", most: int = MOST) -> Array:
        if self.result[0].size > most:
            raise NotReplayed(t("its tensors are over the limit of {:,} elements.", most))
        whole = np.empty(self.shape, floats)
        for index, result in self.tiles(floats, most):
            with np.errstate(all="ignore"):
                whole[index] = result.value
        return whole


class Replayable:
    """A forward call that the catalogue knows."""

    def __init__(self, call: Operator, builder: Builder | None) -> None:
        if builder is None:
            raise NotReplayed(t("passgate has no {} of its own.", call.api))
        self.call, self._settings = call, signature(builder).parameters
        with _fitting(call.api):
            given, named = bind([*call.inputs, *call.parameters], lambda v: _operand(v) if v.is_tensor else v.scalar)
            self.plan: Plan = builder(*given, **named)
        self.operands = [operand for operand, _ in self.plan.operands]
        self._types = tuple(v.dtype for v in (*call.inputs, *call.parameters) if v.dtype and is_float(v.dtype))

    def _shaped(self, value: Value) -> Part:
        with _fitting(self.call.api):
            return _operand(value, lazy=True).reshaped(*(self.plan.shape or value.shape or ())), self.plan.labels

    def _replay(self, function: Function, operands: Sequence[Part], result: Part, output: Value) -> Replay:
        own = (output.dtype,) if output.dtype and is_float(output.dtype) else ()
        narrow = own[0] if own and self.plan.narrows and "float8" not in own[0] else ""
        return Replay(self.call.api, function, operands, result, self.plan.roundings, narrow, (*self._types, *own))

    def output(self, value: Value) -> Replay:
        forward = self.plan.forward
        functions = {f"output.{n}": each for n, each in enumerate([forward] if callable(forward) else forward)}
        if not (function := functions.get(value.name)):
            raise NotReplayed(t("passgate has no {} of its own.", f"{self.call.api} {value.name}"))
        return self._replay(function, self.plan.operands, self._shaped(value), value)

    def gradient(self, place: int, incoming: Value, function: Function | None = None) -> Replay:
        """For the operand at that place, given the gradient of the first output. -1 is that output itself."""
        complete = self.plan.gradients[place] if 0 <= place < len(self.plan.gradients) else None
        function = function or complete
        outputs = tensors(self.call.outputs)
        if not function or not outputs or incoming.shape != outputs[0].shape:
            raise NotReplayed(t("passgate has no {} of its own.", t("backward {}", self.call.api)))
        shaped, labels = self._shaped(incoming)
        given = replace(_operand(incoming), shape=shaped.shape), labels
        result = self.plan.operands[place] if place >= 0 else given
        made = self._replay(function, [given, *self.plan.operands], result, outputs[0])
        # A gradient takes more steps than its forward call.
        types = *made.types, given[0].dtype
        return replace(made, is_gradient=True, complete=complete, roundings=made.roundings * 1.5, types=types)

    def hides(self, entry: Operator) -> bool:
        """Whether a backward entry shows only the view that the call ends with, and none of its work.

        A call that works in place on a view ends with one too.
        """
        incoming, outputs = tensors(entry.inputs), tensors(entry.outputs)
        in_place = self.call.api.startswith("__i") or (self.call.api.endswith("_") and "__" not in self.call.api)
        in_place |= any(value.scalar is True for value in self.call.inputs) and "inplace" in self._settings
        if not (self.plan.composite or in_place) or len(incoming) != 1 or len(outputs) != 1:
            return False
        (g,), (out,) = incoming, outputs
        same = str((g.max, g.min)) == str((out.max, out.min)) and _operand(g, True).size == _operand(out, True).size
        return same and not abs((g.norm or 0) - (out.norm or 0)) > max(epsilon(g.dtype or ""), 1e-4) * (g.norm or 0)

    def readings(self, entry: Operator) -> list[dict[str, Replay]]:
        """Each way to read a backward entry's outputs that fits their shapes. A dump does not name the node."""
        incoming, outputs = tensors(entry.inputs), tensors(entry.outputs)
        if [value.name for value in incoming] != ["input.0"]:
            return []
        shapes = {value.name: value.shape for value in (*self.call.inputs, *self.call.parameters)}

        def shape(place: int) -> tuple[int, ...] | None:
            return incoming[0].shape if place < 0 else shapes.get(getattr(self.operands[place], "name", ""))

        found = []
        for node in (*self.plan.nodes, [(function, n, False) for n, function in enumerate(self.plan.gradients)]):
            named = {f"output.{n}": each for n, each in enumerate(node) if each[0] and shape(each[1]) is not None}
            fits = {name: (shape(place) or ())[:: -1 if turned else 1] for name, (_, place, turned) in named.items()}
            if outputs and all(fits.get(value.name) == value.shape for value in outputs):
                wanted = {value.name: named[value.name] for value in outputs}
                found.append(
                    {
                        name: replace(self.gradient(place, incoming[0], function), transposed=turned)
                        for name, (function, place, turned) in wanted.items()
                    }
                )
        return found


def _operand(value: Value, lazy: bool = False) -> Operand:
    """With `lazy`, only its shape."""
    shape = value.shape or ()
    if value.dtype not in NAMES:
        raise NotReplayed(t("passgate does not compute in {}.", value.dtype))
    if lazy or 0 in shape:  # msprobe saves no file for an empty tensor
        return Operand(shape) if lazy else replace(Operand.of(np.zeros(shape)), name=value.name)
    if not (tensor := value.tensor()):
        raise NotReplayed(t('its inputs were not saved. Dump again with "task": "tensor".'))
    return Operand(shape, tensor, value.name, value.dtype or tensor.dtype)


def compute(call: Call, wide: bool) -> Array:
    """The whole result, in float64 if `wide`. Otherwise, as CPU kernels do, narrow types are computed in fp32."""
    operator, wanted = call.forward or call.operator, call.wanted
    if call.is_cast:
        wanted = replace(wanted, name="output.0")
        replay = Replayable(replace(operator, inputs=call.arguments, parameters=[]), cast).output(wanted)
    elif not call.forward:
        replay = Replayable(operator, Catalogue().find(operator)).output(wanted)
    else:
        known = Replayable(operator, Catalogue().find(operator))
        if known.hides(call.operator) or not (readings := known.readings(call.operator)):
            raise NotReplayed(t("passgate has no {} of its own.", t("backward {}", operator.api)))
        replay = readings[0][wanted.name]
    floats = "float64" if wide or "float64" in replay.types else "float32"
    # In float64, the operands keep the values that a cast to the narrow type would lose.
    whole = replace(replay, narrow="" if wide else replay.narrow).whole(floats, _MOST_WHOLE)
    return whole.reshape(wanted.shape or ())
