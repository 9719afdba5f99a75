"""The walk through one process's operators that finds where bad values begin.

A dump does not say which output became which input, so tensors are recognised by their statistics.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from passgate.analysis.dumps.model import Dump, Operator, Value
from passgate.analysis.overflow import _masks
from passgate.analysis.overflow._discards import Discards, Sighting
from passgate.analysis.overflow._knowledge import communicates, families
from passgate.analysis.overflow._marks import Mark, Signature, is_real, limit, marks, signature, with_extremes
from passgate.analysis.overflow.model import Kind, Replay
from passgate.analysis.tensors.dtypes import epsilon, largest

_NARROWEST = largest("float8_e4m3fnuz")
_CAST_SOURCES = 256


@dataclass
class Origin:
    step: int | None
    rank: int | None
    index: int
    operator: Operator
    value: Value
    marks: Mark
    kind: Kind
    certain: bool
    masked: bool = False
    source: tuple[Operator, Value] | None = None  # what an undumped cast was given
    forward: Operator | None = None  # the call that a backward entry belongs to
    replay: Replay | None = None


def _casts_to(source: Value, value: Value) -> bool:
    if signature(source)[0] != signature(value)[0] or limit(source) <= limit(value):
        return False
    top, rounding = limit(value), epsilon(value.dtype or "")
    ends = [(source.min or 0.0, value.min or 0.0), (source.max or 0.0, value.max or 0.0)]
    if all(abs(before) <= top for before, _ in ends):
        return False
    if marks(value) & Mark.NAN:
        return "float8_e4m3" in (value.dtype or "")  # it has no infinity
    return all(
        np.sign(before) * after >= top if abs(before) > top else abs(after - before) <= rounding * abs(before) + 1e-7
        for before, after in ends
    )


class Scan:
    def __init__(self, dump: Dump) -> None:
        self.origins: list[Origin] = []
        self.judged = self.unjudged = self.masks = 0
        self.discarded: list[str] = []  # the operators whose Inf or NaN nothing uses
        self._dump = dump
        self._index = 0
        self._meant = Mark.NONE  # the marks that masks have had so far
        self._faults = Mark.NONE  # and those that faults have had
        self._causes: dict[Signature, Origin] = {}  # of the bad tensors, by signature
        self._harmless: set[Signature] = set()
        self._garbage: set[Signature] = set()
        self._large: deque[tuple[Operator, Value]] = deque(maxlen=_CAST_SOURCES)
        self._calls = {operator.key: operator for operator in dump.operators}
        self._explained: dict[str, Origin] = {}  # modules with an origin inside
        operators = [self._completed(operator) for operator in dump.operators]
        self._discards = Discards(operators)
        self._unused: set[Sighting] = set()
        for self._index, operator in enumerate(operators):
            self._visit(operator)
        self._prefer_inner_calls()

    def _completed(self, operator: Operator) -> Operator:
        groups = (operator.inputs, operator.outputs, operator.parameters)
        inputs, outputs, parameters = ([with_extremes(value) for value in group] for group in groups)
        for value in (*inputs, *outputs, *parameters):
            if value.is_tensor and value.max is not None:
                self.judged += 1
            elif is_real(value):
                self.unjudged += 1
        return replace(operator, inputs=inputs, outputs=outputs, parameters=parameters)

    def _visit(self, operator: Operator) -> None:
        family = families(operator)
        overwrites = "overwrite" in family and operator.direction == "forward"
        unread = ("input.out", "input.0") if overwrites else ("input.out",)
        inputs = [v for v in (*operator.inputs, *operator.parameters) if ".".join(v.name.split(".")[:2]) not in unread]
        if "uninitialised" in family or self._moves_garbage(operator, inputs):
            self._garbage.update(signature(value) for value in operator.outputs if marks(value))
            return
        causes = [cause for value in inputs if marks(value) and (cause := self._cause(operator, value))]
        if inner := self._explained.get(operator.key):
            causes.append(inner)
        if operator.direction != "forward" and (forward := self._forward(operator)):
            causes += [cause for v in forward.outputs if (cause := self._causes.get(signature(v))) and marks(v)]
        if operator.direction == "parameters_grad" and self._faults & Mark.NOT_FINITE:
            causes += [origin for origin in self.origins[-1:] if origin.certain]
        for value in operator.outputs:
            if marks(value) and (operator.key, value.name) not in self._unused:
                causes += self._judge(operator, inputs, value, causes)
        for value in (*inputs, *operator.outputs):
            if is_real(value) and _NARROWEST < max(abs(value.min or 0), abs(value.max or 0)) < math.inf:
                self._large.append((operator, value))

    def _moves_garbage(self, operator: Operator, inputs: list[Value]) -> bool:
        """Slicing an uninitialised buffer, or filling part of it, computes nothing from what it holds."""
        if operator.is_module or self._faults or families(operator) & _masks.ARITHMETIC:
            return False
        marked = [value for value in operator.inputs if marks(value)]
        if "fill" in families(operator) and not any(value in inputs for value in marked):
            return any(marks(value) & Mark.NAN for value in marked)
        return not communicates(operator) and bool(marked) and all(signature(v) in self._garbage for v in marked)

    def _cause(self, operator: Operator, value: Value) -> Origin | None:
        """Where a marked input came from; None if it is harmless."""
        held, known = marks(value), signature(value)
        if (operator.key, value.name) in self._unused:
            return None
        if known in self._causes:
            return self._causes[known]
        if known in self._harmless:
            return None
        unexplained = held & ~self._meant and not _masks.looks_like_mask(value)
        if unexplained and value in operator.inputs and self._is_discarded(operator, value):
            return None
        if source := next((pair for pair in reversed(self._large) if _casts_to(pair[1], value)), None):
            if held & ~Mark.LOW or not self._holds_mask(source[1]):
                origin = self._record(operator, value, held, "undumped_cast")
                origin.source = source
                return origin
            return self._accept(value)
        gradient = operator.direction != "forward"
        unmeant = held if gradient else held & ~self._meant
        if unmeant & self._faults:
            return next((o for o in reversed(self.origins) if o.certain or o.marks & unmeant), self.origins[-1])
        if not unmeant & ~Mark.BOTTOM:
            return self._accept(value)
        if unmeant & (Mark.NAN | Mark.PLUS) or (unmeant & Mark.MINUS and (gradient or value in operator.parameters)):
            return self._record(operator, value, unmeant & Mark.NOT_FINITE, "arrived")
        if not unmeant & Mark.TOP and (_masks.looks_like_mask(value) or "takes_mask" in families(operator)):
            return self._accept(value)
        return self._record(operator, value, unmeant & ~Mark.BOTTOM, "arrived", certain=False)

    def _holds_mask(self, value: Value) -> bool:
        rounding = 0.01 if self._meant & Mark.BOTTOM else 1e-7
        return _masks.looks_like_mask(value) or _masks.is_minimum(_masks.lowest(value), rounding)

    def _judge(self, operator: Operator, inputs: list[Value], value: Value, causes: list[Origin]) -> list[Origin]:
        """Follow a marked output back to its cause, or record it as a new one."""
        held, family = marks(value), families(operator)
        meant = Mark.NONE
        if operator.direction == "forward":
            meant = _masks.meant(operator, inputs, value, masking=bool(self._meant & Mark.BOTTOM))
            if not family & (_masks.ARITHMETIC | {"cast"}):
                meant |= Mark.BOTTOM | (Mark.MINUS if _masks.looks_like_mask(value) else Mark.NONE)
                meant |= self._meant if operator.is_module and signature(value) in self._harmless else Mark.NONE
        new = held & ~meant
        # A mere suspect may be a mask, so it must not take the blame for anything worse than itself.
        if cause := next((o for o in causes if o.certain or not new & Mark.NOT_FINITE & ~o.marks), None):
            self._trace(value, cause)
            return []
        if held & meant & Mark.INF:
            new |= _masks.beside_mask(operator, value)
        if not new:
            self.masks += 1
            self._accept(value)
            return []
        if self._is_discarded(operator, value):
            return []
        if new & Mark.NOT_FINITE:
            new &= Mark.NOT_FINITE
            # From outside, a module that applies a mask and one that overflows downwards look the same.
            unclear = new == Mark.MINUS and operator.is_module and operator.direction == "forward"
            certain = not unclear or bool(family & _masks.ARITHMETIC)
            origin = self._record(operator, value, new, "nan" if new & Mark.NAN else "inf", certain=certain)
        else:
            clipped = "cast" in family and any(is_real(given) and _casts_to(given, value) for given in inputs)
            origin = self._record(operator, value, new, "saturation", certain=clipped)
        origin.masked = any(marks(given) & Mark.MINUS or given.scalar == -math.inf for given in inputs)
        return [origin]

    def _is_discarded(self, operator: Operator, value: Value) -> bool:
        if not marks(value) & Mark.NOT_FINITE or not (sightings := self._discards.follow(self._index, value)):
            return False
        self._unused |= sightings
        self.discarded.append(operator.key)
        return True

    def _accept(self, value: Value) -> Origin | None:
        self._meant |= marks(value)
        self._harmless.add(signature(value))
        return None

    def _trace(self, value: Value, cause: Origin) -> None:
        self._faults |= marks(value)
        self._causes[signature(value)] = cause

    def _record(self, operator: Operator, value: Value, held: Mark, kind: Kind, *, certain: bool = True) -> Origin:
        origin = Origin(self._dump.step, self._dump.rank, self._index, operator, value, held, kind, certain)
        origin.forward = self._forward(operator)
        self.origins.append(origin)
        self._trace(value, origin)
        self._explained |= {key: origin for key in self._ancestors(operator) if certain or key not in self._explained}
        return origin

    def _forward(self, operator: Operator) -> Operator | None:
        before, found, after = operator.key.rpartition(".backward")
        return self._calls.get(f"{before}.forward{after}") if found and operator.direction == "backward" else None

    def _ancestors(self, operator: Operator) -> list[str]:
        keys: list[str] = []
        parent = operator.parent
        while parent and parent not in keys:
            keys.append(parent)
            parent = self._calls[parent].parent if parent in self._calls else None
        return keys

    def _prefer_inner_calls(self) -> None:
        """Going backward, the entries of a module can complete before those of the calls inside it."""
        inner: dict[str, Origin] = {}
        for origin in self.origins:
            if origin.certain and origin.operator.direction == "backward":
                for key in self._ancestors(origin.forward or origin.operator):
                    inner.setdefault(_module(key), origin)
        ordered = [
            inner.get(_module(origin.operator.key), origin)
            if origin.operator.is_module and origin.operator.direction != "forward"
            else origin
            for origin in self.origins
        ]
        self.origins = list({id(origin): origin for origin in ordered}.values())


def _module(key: str) -> str:
    """A module's key without direction and counter."""
    return key.rsplit(".", 2)[0]
