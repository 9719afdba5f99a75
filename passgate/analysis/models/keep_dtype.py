"""ATC's --keep_dtype file: the nodes that keep their own type when the rest become fp16.

It has one node's name on each line and nothing else. ATC refuses a line that names no node of the main graph.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from pathlib import Path

from passgate.analysis.models.graph import Model
from passgate.errors import InputError, near_miss
from passgate.language import t

FILE = "keep_dtype.cfg"
_BY_TYPE = "optype::"


def atc_names(model: Model) -> list[str]:
    """For each node of the main graph. ATC numbers the nodes that have no name among themselves."""
    numbers = itertools.count()
    return [f"{node.op}_{next(numbers)}" if node.nameless else node.name for node in model.graph.nodes]


def keepable(model: Model) -> list[int]:
    """The nodes that a line can name, and that have fp32 to keep."""
    return [
        index
        for index, (name, node) in enumerate(zip(atc_names(model), model.graph.nodes, strict=True))
        if name.splitlines() == [name.strip()] and not name.lower().startswith(("#", _BY_TYPE))
        if node.op != "Constant" and _is_wide(model, index)
    ]


def _is_wide(model: Model, index: int) -> bool:
    node = model.graph.nodes[index]
    types = {value.dtype for value in (*node.inputs, *node.outputs) if value}
    return bool(types & {"float32", "float64", None}) or (bool(node.graphs) and not types & {"float16", "bfloat16"})


def nodes_named(model: Model, names: Iterable[str]) -> frozenset[int]:
    """Those that stay in fp32 for these lines."""
    wanted = set(names)
    return frozenset(at for at, name in enumerate(atc_names(model)) if name in wanted and _is_wide(model, at))


def read_list(model: Model, path: Path) -> list[str]:
    """ATC's names, in the model's order. `OpType::T` stands for every node of the ONNX type T."""
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        raise InputError(t("{} cannot be read as a list of nodes. Give a UTF-8 text file.", path)) from error
    names, found = atc_names(model), set[str]()
    loose: dict[str, list[str]] = {}
    for name, node in zip(names, model.graph.nodes, strict=True):
        for key in (name.lower(), _BY_TYPE + node.op.lower()):
            loose.setdefault(key, []).append(name)
    for number, line in enumerate(lines, 1):
        if line and not line.startswith("#"):
            if line.lower() not in loose:
                hint = near_miss(line, names, t("Remove it."))
                raise InputError(t("{}, line {}: the model's main graph has no node '{}'.", path, number, line) + hint)
            found.update([line] if line in loose[line.lower()] else loose[line.lower()])
    if not found:
        raise InputError(t("{} names no node. Put one name on each line, or unset keep_dtype.", path))
    return [name for name in dict.fromkeys(names) if name in found]


def write_list(names: Iterable[str], path: Path) -> None:
    path.write_bytes("".join(f"{name}\n" for name in names).encode())
