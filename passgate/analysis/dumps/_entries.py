"""One entry of dump.json as an Operator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.analysis.dumps.model import Direction, Operator, Value
from passgate.analysis.tensors.dtypes import canonical
from passgate.errors import InputError
from passgate.language import t

# An API's counter comes before the direction, and a module's after it.
_KEY = re.compile(r"([^.]*)(?:\.\d+)?\.(forward|backward|parameters_grad)(?:\.\d+)?$")
_DIRECTIONS: dict[str, Direction] = {"backward": "backward", "parameters_grad": "parameters_grad"}


def operator(key: str, entry: Any, tensors: Path, parent: str | None, frames: list[str]) -> Operator:
    if not isinstance(entry, dict):
        raise ValueError(t("it is not an object"))
    match = _KEY.search(key)
    api, direction = (match[1], _DIRECTIONS.get(match[2], "forward")) if match else (key, "forward")

    def values(name: str, *fields: str) -> list[Value]:
        return [value for field in fields if entry.get(field) for value in _values(name, entry[field], tensors)]

    is_module = key.startswith(("Module.", "Cell."))
    if direction == "parameters_grad":
        gradients = list(_values("parameters_grad", entry, tensors))
        return Operator(key, is_module, direction, api, parent, outputs=gradients, frames=frames)
    inputs = values("input", "input_args", "input", "input_kwargs")
    outputs, parameters = values("output", "output"), values("parameters", "parameters")
    return Operator(key, is_module, direction, api, parent, inputs, outputs, parameters, frames)


def _values(name: str, item: Any, tensors: Path) -> Iterator[Value]:
    if isinstance(item, dict) and isinstance(item.get("type"), str):
        yield _value(name, item, tensors)
    elif isinstance(item, dict | list):
        for key, member in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _values(f"{name}.{key}", member, tensors)
    elif item is not None:
        yield Value(name, scalar=item)


def _value(name: str, item: dict[str, Any], tensors: Path) -> Value:
    if "shape" not in item:
        scalar = item.get("value")
        return Value(name, scalar=_number(scalar) if item["type"].startswith("float") else scalar)
    high, low, mean, norm = (_number(item.get(word)) for word in ("Max", "Min", "Mean", "Norm"))
    shape = tuple(int(length) for length in item["shape"])
    file = _file(item.get("data_name"), tensors)
    return Value(name, _dtype(item.get("dtype")), shape, high, low, mean, norm, is_tensor=True, file=file)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _dtype(name: Any) -> str | None:
    try:
        return None if name is None else canonical(str(name))
    except InputError:  # one complex tensor must not make the whole dump unreadable
        return str(name).lower().rpartition(".")[2]


def _file(name: Any, tensors: Path) -> Path | None:
    if name in (None, "", "-1", -1):
        return None
    if not isinstance(name, str) or name in (".", "..") or re.search(r"[/\\\0]", name):
        raise ValueError(t("data_name {!r} must be the name of a file in {}", name, tensors.name))
    return tensors / name
