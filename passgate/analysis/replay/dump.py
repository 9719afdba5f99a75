"""Replay the entries of one dump: calls, their gradients, and the gradients of modules that make a single call."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from passgate.analysis.dumps.model import Dump, Operator, Value, forward_key, plain_name, tensors
from passgate.analysis.replay.call import NotReplayed
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.replay.check import Check, check
from passgate.analysis.replay.compute import Replay, Replayable

_MAY_RETURN_INPUT = re.compile(r"to|type(as)?|float|half|bfloat16|double|contiguous|flatten|(alpha)?dropout.*|cpu|npu")


@dataclass(frozen=True)
class Judged:
    check: Check
    replay: Replay
    call: Operator  # the forward call that was replayed
    incoming: Value | None = None  # for a gradient, that of the call's output


def fingerprint(value: Value) -> Hashable:
    """A dump does not link outputs to inputs. Tensors with this in common are very likely the same, or views of one."""
    return value.dtype, math.prod(value.shape or ()), str((value.max, value.min, value.mean))


def returns_its_input(call: Operator) -> bool:
    """Such a call makes no autograd node, so its backward entry repeats that of the call before it."""
    if call.is_module or not _MAY_RETURN_INPUT.fullmatch(plain_name(call.api)):
        return False
    given, made = tensors(call.inputs)[:1], tensors(call.outputs)[:1]
    return [(fingerprint(v), v.shape) for v in given] == [(fingerprint(v), v.shape) for v in made]


class Replayer:
    def __init__(self, dump: Dump, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.entries = {operator.key: operator for operator in dump.operators}
        self._inside: dict[str | None, list[Operator]] = defaultdict(list)
        self._uses: Counter[Hashable] = Counter()  # of each matrix, by modules and by calls
        for operator in dump.operators:
            if operator.direction == "forward":
                self._inside[operator.parent].append(operator)
                used = operator.parameters if operator.is_module else operator.inputs
                self._uses.update({(operator.is_module, fingerprint(v)) for v in used if len(v.shape or ()) > 1})

    def forward_of(self, entry: Operator) -> Operator | None:
        return self.entries.get(forward_key(entry))

    def known(self, call: Operator) -> Replayable:
        return Replayable(call, self.catalogue.find(call))

    def only_call(self, module: Operator) -> Operator | None:
        """The call that does all of a module's work. With no call dumped inside, the module itself."""
        inside = [call for call in self._inside.get(module.key, ()) if not returns_its_input(call)]
        if not inside or plain_name(module.api) in self.catalogue.added:
            return module
        (call, *others), made = inside, list(map(fingerprint, tensors(module.outputs)))
        if others or call.is_module or list(map(fingerprint, tensors(call.outputs))) != made:
            return None
        return call

    def hides(self, entry: Operator) -> bool:
        """Whether a backward entry shows none of its call's work."""
        with suppress(NotReplayed):
            if call := self.forward_of(entry):
                return returns_its_input(call) or self.known(call).hides(entry)
        return False

    def judge(self, entry: Operator) -> dict[str, Judged]:
        """By the name of each output that can be replayed."""
        found = self._judge(entry)
        doubtful = entry.direction == "parameters_grad" and _any_wrong(found)
        return {} if doubtful and self._accumulates else found

    @cached_property
    def _accumulates(self) -> bool:
        """Whether the parameters' gradients hold more than this pass gave them: then none of several fits."""
        count = 0
        for entry in self.entries.values():
            for judged in self._judge(entry).values() if entry.direction == "parameters_grad" else ():
                if not judged.check.wrong:
                    return False
                count += 1
        return count > 1

    def _judge(self, entry: Operator) -> dict[str, Judged]:
        with suppress(NotReplayed):
            if entry.direction == "forward":
                return self._forward(entry) if not entry.is_module or self.only_call(entry) is entry else {}
            if call := self.forward_of(entry):
                return self._of_module(entry, call) if entry.is_module else self._backward(entry, call)
        return {}

    def _forward(self, call: Operator) -> dict[str, Judged]:
        known, found = self.known(call), {}
        for value in tensors(call.outputs):
            with suppress(NotReplayed):
                found[value.name] = _judged(known.output(value), value, call)
        return found

    def _backward(self, entry: Operator, call: Operator) -> dict[str, Judged]:
        known, found = self.known(call), []
        for reading in () if returns_its_input(call) or known.hides(entry) else known.readings(entry):
            outputs = tensors(entry.outputs)
            found.append({v.name: _judged(reading[v.name], v, call, entry.inputs[0]) for v in outputs})
            if not _any_wrong(found[-1]):
                return found[-1]
        return min(found, key=lambda each: max(judged.check.error for judged in each.values()), default={})

    def _of_module(self, entry: Operator, module: Operator) -> dict[str, Judged]:
        backward = self.entries.get(_twin(module.key, "backward", None))
        incoming, call = tensors(backward.inputs) if backward else [], self.only_call(module)
        if not call or len(incoming) != 1:
            return {}
        sources = {f"output.{n}": value for n, value in enumerate(tensors(module.inputs))}
        if entry.direction == "parameters_grad":
            # A parameter's gradient is the sum over all its uses.
            if _twin(module.key, "forward", 1) in self.entries:
                return {}
            alone = (v for v in module.parameters if all(self._uses[by, fingerprint(v)] < 2 for by in (True, False)))
            sources = {f"parameters_grad.{value.name.partition('.')[2]}.0": value for value in alone}
        elif len(sources) != 1:
            return {}
        else:
            sources = {value.name: sources["output.0"] for value in tensors(entry.outputs)}
        known, found = self.known(call), {}
        given = {value.name: (fingerprint(value), value.shape) for value in (*call.inputs, *call.parameters)}
        operands = [given.get(getattr(operand, "name", "")) for operand in known.operands]
        for value in tensors(entry.outputs):
            source = sources.get(value.name)
            if (
                source
                and source.shape == value.shape
                and operands.count(key := (fingerprint(source), source.shape)) == 1
            ):
                with suppress(NotReplayed):
                    replay = known.gradient(operands.index(key), incoming[0])
                    found[value.name] = _judged(replay, value, call, incoming[0])
        return found


def _any_wrong(found: dict[str, Judged]) -> bool:
    return any(judged.check.wrong for judged in found.values())


def _twin(key: str, direction: str, count: int | None) -> str:
    module, _, own = key.rsplit(".", 2)
    return f"{module}.{direction}.{own if count is None else count}"


def _judged(replay: Replay, value: Value, call: Operator, incoming: Value | None = None) -> Judged:
    tensor = value.tensor()
    if tensor is None or not (found := check(replay, tensor, value.dtype or tensor.dtype)).compared:
        raise NotReplayed
    return Judged(found, replay, call, incoming)
