"""Follows an Inf or NaN to its readers, to see whether a `where` or a mask discards it before anything uses it.

With saved tensors it is followed by position, even once it has become a finite number. With statistics alone it is
followed while Max or Min shows it. Where it cannot be followed, it counts as used.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from passgate.analysis.dumps.model import Operator, Value, plain_name, tensors
from passgate.analysis.overflow._knowledge import families
from passgate.analysis.overflow._marks import Mark, Signature, is_real, marks, signature
from passgate.analysis.overflow._masks import ELEMENTWISE
from passgate.analysis.tensors.tensor import Array
from passgate.errors import InputError

Sighting = tuple[str, str]
"""An operator's key, and the name of one of its values."""

_MOST_ELEMENTS = 1 << 24
_MOST_SIGHTINGS = 200
"""A real overflow runs through the rest of the model, which is not read again."""
_NEAR = 32
"""How many operators away a mask and the result of indexing by it are looked for."""
_GARBAGE = 2**30
"""An infinity that is cast to an integer lands near a limit of int32 or int64."""
_KEEPS_PLACES = ELEMENTWISE | {"cast", "reciprocal", "negate", "root", "logarithm", "power", "pointwise"}


class _Used(Exception):
    pass


@dataclass
class _Trail:
    """A tensor that holds the value, or what has become of it."""

    value: Value
    places: Array | None
    read: bool = False
    edited: bool = False
    """A mask has overwritten part of it, and the dump lacks the result."""


def _is_garbage(value: Value) -> bool:
    integers = value.is_tensor and value.dtype in ("int32", "int64")
    return integers and max(abs(value.min or 0), abs(value.max or 0)) >= _GARBAGE


def _shows(value: Value) -> bool:
    return bool(marks(value) & Mark.NOT_FINITE) or _is_garbage(value)


def _content(value: Value) -> Array | None:
    tensor = value.tensor() if math.prod(value.shape or ()) <= _MOST_ELEMENTS else None
    if tensor is None:
        return None
    return tensor.load().astype(np.float64 if value.dtype == "float64" else np.float32)


def _holds(value: Value, content: Array | None) -> bool:
    own = _content(value)
    return own is not None and content is not None and np.array_equal(own, content, equal_nan=True)


def _shown_places(value: Value) -> Array | None:
    if (content := _content(value)) is None:
        return None
    return np.asarray(~np.isfinite(content) if is_real(value) else abs(content) >= _GARBAGE)


class Discards:
    def __init__(self, operators: Sequence[Operator]) -> None:
        self._operators = operators
        self._parents = {operator.parent for operator in operators}
        self._signatures: dict[int, set[Signature]] = {}

    def follow(self, index: int, value: Value) -> set[Sighting] | None:
        """Everywhere that this input or output of an operator is seen, if it is discarded. None if it is used."""
        origin = self._operators[index]
        made = any(value is each for each in origin.outputs)
        # log(0) is exactly -inf, and a way to make a mask.
        walk = _Walk(is_mask=made and "logarithm" in families(origin) and marks(value) == Mark.MINUS)
        try:
            walk.add(origin, value, _shown_places(value))
            for at in range(index + made, len(self._operators)):
                operator = self._operators[at]
                if operator.direction == origin.direction and self._may_touch(at, walk):
                    walk.visit(operator, opaque=operator.key not in self._parents)
            unread = [trail for trail in walk.trails.values() if not trail.read]
            ends = (walk.discarded or unread) and all(self._is_indexed(index, trail) for trail in unread)
        except (_Used, InputError, ValueError):  # a file that cannot be read, or shapes that do not broadcast
            return None
        return walk.seen if ends else None

    def _is_indexed(self, index: int, trail: _Trail) -> bool:
        """msprobe does not dump `x[mask]`. It shows as a later input that holds just what a dumped mask selects."""
        if trail.places is None or (content := _content(trail.value)) is None:
            return False
        near = self._operators[max(index - _NEAR, 0) : index + _NEAR]
        for mask in (value for operator in near for value in operator.outputs if value.dtype == "bool"):
            if not mask.shape or mask.shape != content.shape[: len(mask.shape)] or (open_ := _content(mask)) is None:
                continue
            for chosen in (open_ != 0, open_ == 0):
                picked = content[chosen]
                later = (value for operator in self._operators[index : index + _NEAR] for value in operator.inputs)
                alike = (value for value in later if (value.dtype, value.shape) == (trail.value.dtype, picked.shape))
                if not trail.places[chosen].any() and any(_holds(value, picked) for value in alike):
                    return True
        return False

    def _may_touch(self, at: int, walk: _Walk) -> bool:
        operator = self._operators[at]
        if at not in self._signatures:
            self._signatures[at] = {signature(value) for value in (*operator.inputs, *operator.outputs)}
        if not self._signatures[at].isdisjoint(walk.trails):
            return True
        return any(each.edited or not each.read for each in walk.trails.values()) and any(map(_shows, operator.inputs))


class _Walk:
    def __init__(self, is_mask: bool) -> None:
        self._is_mask = is_mask
        self.trails: dict[Signature, _Trail] = {}
        self.seen: set[Sighting] = set()
        self.discarded = False

    def add(self, operator: Operator, value: Value, places: Array | None) -> None:
        if len(self.seen) > _MOST_SIGHTINGS:
            raise _Used
        self.seen.add((operator.key, value.name))
        self.trails[signature(value)] = _Trail(value, places)

    def visit(self, operator: Operator, opaque: bool) -> None:
        given = {value.name: trail for value in operator.inputs if (trail := self._trail_of(value))}
        self.seen.update((operator.key, name) for name in given)
        if operator.is_module:
            if given and opaque:
                raise _Used
            for value in operator.outputs:  # its calls have been followed, and its caller has yet to read this
                if trail := self.trails.get(signature(value)):
                    self.seen.add((operator.key, value.name))
                    trail.read = False
        elif not given:
            for value in operator.outputs:  # a like tensor is made anew, and later readers read that
                if (trail := self.trails.pop(signature(value), None)) and not trail.read:
                    raise _Used
        elif not families(operator) & {"tests", "takes_shape"}:
            for trail in given.values():
                trail.read, trail.edited = True, trail.edited or not any(value.is_tensor for value in operator.outputs)
            self._pass_through(operator, given)

    def _trail_of(self, value: Value) -> _Trail | None:
        if not value.is_tensor:
            return None
        if trail := self.trails.get(signature(value)):
            return trail
        # By default msprobe dumps neither a cast to an integer nor `expand`.
        size, ends = signature(value)
        for (count, extremes), trail in list(self.trails.items()):
            cast = _is_garbage(value) and count == size and is_real(trail.value)
            changed = not trail.read and _shows(trail.value) and (cast or extremes == ends)
            if changed or (trail.edited and count == size and _shows(value)):
                trail.read = True
                return self.trails.setdefault((size, ends), _Trail(value, _shown_places(value)))
        return None

    def _pass_through(self, operator: Operator, given: dict[str, _Trail]) -> None:
        family, outputs = families(operator), tensors(operator.outputs)
        self._is_mask &= bool(family & (ELEMENTWISE | {"cast", "zero_weight"}))
        places = {value.name: _places(given[value.name], value) for value in operator.inputs if value.name in given}
        exact = {name: each for name, each in places.items() if each is not None}
        if self._is_mask and "zero_weight" in family and not any(map(_shows, outputs)):
            self.discarded = True
            return
        if len(exact) == len(places) and len(outputs) == 1 and (after := _moved(operator, exact)) is not None:
            after = np.broadcast_to(after, outputs[0].shape or ())
            if "selects" not in family and _shows(outputs[0]) and (shown := _shown_places(outputs[0])) is not None:
                after = after | shown  # a new overflow must be discarded too
            if after.any():
                self.add(operator, outputs[0], after)
            self.discarded |= not after.any()
            return
        if not all(_shows(trail.value) and _wholly_shown(trail) for trail in given.values()):
            raise _Used
        selects = _selects(operator, given)
        left = [value for value in outputs if (_still_shows(operator, given, value) if selects else _shows(value))]
        for value in left:
            self.add(operator, value, _shown_places(value))
        if not left and not selects:
            raise _Used
        self.discarded |= not left


def _wholly_shown(trail: _Trail) -> bool:
    shown = None if trail.places is None else _shown_places(trail.value)
    return trail.places is None or (shown is not None and np.array_equal(trail.places, shown))


def _places(trail: _Trail, value: Value) -> Array | None:
    """Those of the trail, in a reader's input. An undumped transpose or reshape may lie between the two."""
    if trail.places is None or _holds(value, _content(trail.value)):
        return trail.places
    return _shown_places(value) if _shows(value) and _wholly_shown(trail) else None


def _moved(operator: Operator, places: dict[str, Array]) -> Array | None:
    """The places in the result; None if the operator does not work place by place."""
    name, operands = plain_name(operator.api), [value for value in operator.inputs if value.dtype != "bool"]
    if operator.direction != "forward":
        return None
    if name in ("where", "maskedfill"):
        conditions = [value for value in operator.inputs if value.dtype == "bool"]
        if len(conditions) != 1 or len(operands) != 2 or (condition := _content(conditions[0])) is None:
            return None
        by_name = sorted(operands, key=lambda value: value.name.endswith((".other", ".value")))
        first, second = (places.get(value.name, np.False_) for value in by_name)
        chosen = np.where(condition, first, second) if name == "where" else np.where(condition, second, first)
        return np.asarray(chosen | places.get(conditions[0].name, np.False_))
    of_two = name in ("min", "max") and sum(value.is_tensor for value in operator.inputs) == 2
    if of_two or families(operator) & _KEEPS_PLACES:
        return np.asarray(np.logical_or.reduce(np.broadcast_arrays(*places.values())))
    return None


def _selects(operator: Operator, given: dict[str, _Trail]) -> bool:
    name = plain_name(operator.api)
    if name == "nantonum":  # it clamps an infinity, which is a use
        return all(marks(trail.value) == Mark.NAN for trail in given.values()) and not any(map(marks, operator.outputs))
    if name in ("getitem", "setitem", "indexput"):  # by a mask, and not by a slice
        return list(given) == ["input.0"] and any(value.dtype == "bool" for value in operator.inputs)
    return "selects" in families(operator)


def _still_shows(operator: Operator, given: dict[str, _Trail], output: Value) -> bool:
    """An infinity that the operator fills in does not count, unless the value is such a one too."""
    if any(_is_garbage(trail.value) for trail in given.values()):
        return max(abs(output.min or 0), abs(output.max or 0)) >= _GARBAGE
    filled = Mark.NONE
    for value in operator.inputs:
        filled |= marks(value) | {math.inf: Mark.PLUS, -math.inf: Mark.MINUS}.get(_number(value), Mark.NONE)
    for trail in given.values():
        filled &= ~marks(trail.value)
    return bool(marks(output) & Mark.NOT_FINITE & ~filled)


def _number(value: Value) -> float:
    return value.scalar if isinstance(value.scalar, float) else 0.0
