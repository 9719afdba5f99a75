"""The operators that can be replayed: passgate's own, and those in a user's file."""

from __future__ import annotations

import functools
import inspect
import runpy
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from passgate.analysis.dumps.model import Operator, Value, plain_name
from passgate.analysis.replay.operators import elementwise, moves, products, reductions, windows
from passgate.analysis.replay.plan import WHOLE, Builder, Function, Operand, Plan
from passgate.errors import InputError
from passgate.language import sentences, t

# Other kinds of entry, such as Aten's and MindSpore's primitives, use these names with other arguments.
_KINDS = ("Functional", "Torch", "Tensor", "NPU")
# A class's name says little about its code, and a module's settings are not dumped. These of torch's have none.
_PLAIN_MODULES = ("linear", "relu", "relu6", "silu", "tanh", "sigmoid", "hardswish", "hardsigmoid")
_BACKWARD = "backward"


_BUILT_IN = {
    plain_name(name): builder
    for module in (elementwise, moves, products, reductions, windows)
    for names, builder in module.OPERATORS.items()
    for name in names.split()
}


class Catalogue:
    def __init__(self, file: Path | None = None) -> None:
        """The file's functions are named for operators or modules' classes, and NAME_backward for their gradients."""
        functions = _functions(file) if file else {}
        self.added = {
            name: _builder(function, functions.get(name + _BACKWARD))
            for name, function in functions.items()
            if not name.endswith(_BACKWARD)
        }

    def find(self, operator: Operator) -> Builder | None:
        name, kind = plain_name(operator.api), operator.key.partition(".")[0]
        if name in self.added:
            return self.added[name]
        if operator.is_module:
            return _BUILT_IN[name] if name in _PLAIN_MODULES else None
        return _BUILT_IN.get(f"{kind.lower()}.{name}") or _BUILT_IN.get(name) if kind in _KINDS else None


def bind(values: Sequence[Value], convert: Callable[[Value], Any]) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments by place and by keyword. The dump leaves out None."""
    root: dict[str, Any] = {}
    for value in values:
        *path, last = value.name.split(".")[1:] or ["0"]
        functools.reduce(lambda inner, key: inner.setdefault(key, {}), path, root)[last] = [convert(value)]

    def split(items: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        named = {key: split(item)[0] if isinstance(item, dict) else item[0] for key, item in items.items()}
        count = 1 + max((int(key) for key in named if key.isdecimal() and len(key) < 6), default=-1)
        return [named.pop(str(place), None) for place in range(count)], named

    return split(root)


signature = functools.cache(inspect.signature)


def _functions(file: Path) -> dict[str, Function]:
    if not file.is_file():
        raise InputError(t("{} does not exist. Give a Python file with a function for each operator.", file))
    try:
        names = runpy.run_path(str(file), run_name="passgate_operators")
    except (Exception, SystemExit) as error:
        why = t("{} cannot be loaded: {}: {}.", file, type(error).__name__, error)
        raise InputError(sentences([why, t("Fix it. It runs in passgate's own Python, which has numpy.")])) from error
    own = {name: f for name, f in names.items() if inspect.isfunction(f) and f.__module__ == "passgate_operators"}
    if not (public := {plain_name(name): _guarded(f, file) for name, f in own.items() if not name.startswith("_")}):
        raise InputError(t("{} defines no function. Name one for each operator, as in `def cube(input)`.", file))
    return public


def _guarded(function: Function, file: Path) -> Function:
    @functools.wraps(function)
    def run(*given: Any, **named: Any) -> Any:
        try:
            return function(*given, **named)
        except Exception as error:
            why = t("{}: {} raised {}: {}.", file, function.__name__, type(error).__name__, error)
            raise InputError(sentences([why, t("It must take the arguments that the dump records.")])) from error

    return run


def _builder(forward: Function, backward: Function | None) -> Builder:
    @functools.wraps(forward)
    def build(*given: Any, **named: Any) -> Plan:
        flat = [each for item in (*given, *named.values()) for each in (item if isinstance(item, list) else [item])]
        tensors = [each for each in flat if isinstance(each, Operand)]

        def result(function: Function, place: int, *arrays: Any) -> Any:
            first = len(arrays) - len(tensors)
            loaded = dict(zip(map(id, tensors), arrays[first:], strict=True))

            def filled(item: Any) -> Any:
                return list(map(filled, item)) if isinstance(item, list) else loaded.get(id(item), item)

            made = function(*arrays[:first], *map(filled, given), **{key: filled(x) for key, x in named.items()})
            results = made if isinstance(made, tuple) else (made,)
            if place >= len(results) or results[place] is None:
                raise ValueError(place)
            return results[place]

        outputs = [functools.partial(result, forward, place) for place in range(8)]
        plan = Plan([(tensor, WHOLE) for tensor in tensors], WHOLE, outputs, roundings=3)
        places = range(len(tensors)) if backward else ()
        return replace(plan, gradients=[functools.partial(result, backward or forward, place) for place in places])

    return build
