"""Gives a model's inputs the sizes that the user asks for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import onnx

from passgate.analysis.models._types import Shape, code_of, shape_of, tensor
from passgate.errors import InputError, near_miss

_T = TypeVar("_T")
_BINDING = re.compile(r"(.+?)\s*([:=])\s*\[?\s*(\d{1,18}(?:\s*[,xX\u00d7]\s*\d{1,18})*)\s*\]?")
# The comma in N=3,M=4, as against those in a shape.
_BETWEEN = re.compile(r";|(?<=\d)\s*,(?=\s*[A-Za-z_/][^,]*[:=])")


@dataclass(frozen=True)
class Bound:
    inputs: dict[str, onnx.TypeProto]
    symbols: dict[str, int]
    unbound: list[str]


def parse_input_shapes(texts: Iterable[str]) -> tuple[dict[str, tuple[int, ...]], dict[str, int]]:
    """Reads `x:1,3,224,224`, `a:1,128;b:1,128`, `x=1x3x224x224` and `N=3` into inputs' shapes and dimensions' sizes."""
    shapes: dict[str, tuple[int, ...]] = {}
    dims: dict[str, int] = {}
    parts = (part.strip() for text in texts for part in _BETWEEN.split(text.strip("\"' ")))
    for part in filter(None, parts):
        match = _BINDING.fullmatch(part)
        if not match:
            raise InputError(
                f"--input-shape '{part}' is not a name with fixed sizes. "
                "Write an input as x:1,3,224,224, or one dimension as N=3."
            )
        if re.search(r",0\d", match[3]):
            raise InputError(f"--input-shape '{part}': a comma separates sizes. Write 1024, not 1,024.")
        sizes = tuple(int(size) for size in re.findall(r"\d+", match[3]))
        if match[2] == "=" and len(sizes) == 1:
            _set_once(dims, match[1], sizes[0])
        else:
            _set_once(shapes, match[1], sizes)
    return shapes, dims


def _set_once(values: dict[str, _T], name: str, value: _T) -> None:
    if values.setdefault(name, value) != value:
        raise InputError(f"--input-shape makes '{name}' both {values[name]} and {value}. Give it one value.")


def bind(
    graph: onnx.GraphProto, input_shapes: Mapping[str, Sequence[int]], dims: Mapping[str, int], label: str
) -> Bound:
    """A dimension that one input's shape fixes is fixed in every input that names it."""
    stored = {each.name for each in graph.initializer} | {each.values.name for each in graph.sparse_initializer}
    inputs = {each.name: each.type for each in graph.input if each.name not in stored}
    declared = {name: _named(name, shape_of(kind)) for name, kind in inputs.items() if kind.HasField("tensor_type")}
    names = list(dict.fromkeys(size for shape in declared.values() for size in shape or () if isinstance(size, str)))
    symbols: dict[str, int] = {}
    for name, sizes in [*input_shapes.items(), *((name, (size,)) for name, size in dims.items())]:
        if any(not 0 <= size < 2**63 for size in sizes):
            raise InputError(f"{label}: '{name}' cannot be {list(sizes)}. Give fixed sizes, such as 1.")
        if name in names and len(sizes) == 1 and (name in dims or name not in declared):
            _set_once(symbols, name, sizes[0])
        elif name in declared:
            declared[name] = _fit(name, declared[name], sizes, symbols, label)
        else:
            raise InputError(
                f"{label} has no input or dimension called '{name}'.{near_miss(name, [*declared, *names])} "
                f"Its inputs: {', '.join(f'{each} {_text(shape)}' for each, shape in declared.items()) or 'none'}."
            )
    for name, shape in declared.items():
        bound = (
            None if shape is None else [symbols.get(size, size) if isinstance(size, str) else size for size in shape]
        )
        inputs[name] = tensor(code_of(inputs[name]), bound)
    # One input may well be empty, as a decoder's cache is at first.
    if (input_shapes or dims) and declared and all(0 in (shape_of(inputs[name]) or ()) for name in declared):
        raise InputError(f"{label}: these sizes leave every input empty. Give the largest that you will use.")
    shapeless = [name for name, shape in declared.items() if shape is None]
    return Bound(inputs, symbols, [name for name in names if name not in symbols] + shapeless)


def _named(name: str, shape: Shape) -> Shape:
    if shape is None:
        return None
    return tuple(f"{name}[{axis}]" if size is None else size for axis, size in enumerate(shape))


def _fit(name: str, shape: Shape, sizes: Sequence[int], symbols: dict[str, int], label: str) -> Shape:
    if shape is None:
        return tuple(sizes)
    if len(shape) != len(sizes) or any(isinstance(a, int) and a != b for a, b in zip(shape, sizes, strict=True)):
        raise InputError(
            f"{label}: the input '{name}' is {_text(shape)}, which {_text(tuple(sizes))} does not fit. "
            f"Give {len(shape)} sizes, and keep those that the model fixes."
        )
    for symbol, size in zip(shape, sizes, strict=True):
        if isinstance(symbol, str):
            _set_once(symbols, symbol, size)
    return shape


def _text(shape: Shape) -> str:
    return "(any shape)" if shape is None else f"[{', '.join(map(str, shape))}]"
