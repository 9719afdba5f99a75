"""Gives a model's inputs the sizes that the user asks for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx

from passgate.analysis.models._types import Shape, code_of, shape_of, tensor, with_sizes
from passgate.errors import InputError, near_miss
from passgate.language import listed, sentences, t

_BINDING = re.compile(r"(.+?)\s*([:=])\s*\[?\s*(\d{1,18}(?:\s*[,xX\u00d7]\s*\d{1,18})*)\s*\]?")
# The comma in N=3,M=4, as against those in a shape.
_BETWEEN = re.compile(r";|(?<=\d)\s*,(?=\s*[A-Za-z_/][^,]*[:=])")


def parse_input_shapes(texts: Iterable[str]) -> tuple[dict[str, tuple[int, ...]], dict[str, int]]:
    """Reads `x:1,3,224,224`, `a:1,128;b:1,128`, `x=1x3x224x224` and `N=3` into inputs' shapes and dimensions' sizes."""
    shapes: dict[str, tuple[int, ...]] = {}
    dims: dict[str, int] = {}
    parts = (part.strip() for text in texts for part in _BETWEEN.split(text.strip("\"' ")))
    for part in filter(None, parts):
        match = _BINDING.fullmatch(part)
        if not match:
            why = t("--input-shape '{}' is not a name with fixed sizes.", part)
            raise InputError(sentences([why, t("Write an input as x:1,3,224,224, or one dimension as N=3.")]))
        if re.search(r",0\d", match[3]):
            raise InputError(t("--input-shape '{}': a comma separates sizes. Write 1024, not 1,024.", part))
        sizes = tuple(int(size) for size in re.findall(r"\d+", match[3]))
        if match[2] == "=" and len(sizes) == 1:
            _set_once(dims, match[1], sizes[0])
        else:
            _set_once(shapes, match[1], sizes)
    return shapes, dims


def _set_once(values: dict[str, Any], name: str, value: object) -> None:
    if values.setdefault(name, value) != value:
        raise InputError(t("--input-shape makes '{}' both {} and {}. Give it one value.", name, values[name], value))


def bind(
    graph: onnx.GraphProto, input_shapes: Mapping[str, Sequence[int]], dims: Mapping[str, int], label: str
) -> tuple[dict[str, onnx.TypeProto], dict[str, int], list[str]]:
    """The inputs' types, the named dimensions' sizes, and what is still unbound. One name has one size everywhere."""
    stored = {each.name for each in graph.initializer} | {each.values.name for each in graph.sparse_initializer}
    inputs = {each.name: each.type for each in graph.input if each.name not in stored}
    declared = {name: _named(name, shape_of(kind)) for name, kind in inputs.items() if kind.HasField("tensor_type")}
    names = list(dict.fromkeys(size for shape in declared.values() for size in shape or () if isinstance(size, str)))
    symbols: dict[str, int] = {}
    for name, sizes in [*input_shapes.items(), *((name, (size,)) for name, size in dims.items())]:
        if any(not 0 <= size < 2**63 for size in sizes):
            raise InputError(t("{}: '{}' cannot be {}. Give fixed sizes, such as 1.", label, name, list(sizes)))
        if name in names and len(sizes) == 1 and (name in dims or name not in declared):
            _set_once(symbols, name, sizes[0])
        elif name in declared:
            declared[name] = _fit(name, declared[name], sizes, symbols, label)
        else:
            why = t("{} has no input or dimension called '{}'.", label, name) + near_miss(name, [*declared, *names])
            known = listed(f"{each} {_text(shape)}" for each, shape in declared.items()) or t("none")
            raise InputError(sentences([why, t("Its inputs: {}.", known)]))
    for name, shape in declared.items():
        inputs[name] = tensor(code_of(inputs[name]), with_sizes(shape, symbols))
    # One input may well be empty, as a decoder's cache is at first.
    if (input_shapes or dims) and declared and all(0 in (shape_of(inputs[name]) or ()) for name in declared):
        raise InputError(t("{}: these sizes leave every input empty. Give the largest that you will use.", label))
    shapeless = [name for name, shape in declared.items() if shape is None]
    return inputs, symbols, [name for name in names if name not in symbols] + shapeless


def _named(name: str, shape: Shape) -> Shape:
    return shape and tuple(f"{name}[{axis}]" if size is None else size for axis, size in enumerate(shape))


def _fit(name: str, shape: Shape, sizes: Sequence[int], symbols: dict[str, int], label: str) -> Shape:
    if shape is None:
        return tuple(sizes)
    if len(shape) != len(sizes) or any(isinstance(a, int) and a != b for a, b in zip(shape, sizes, strict=True)):
        why = t("{}: the input '{}' is {}, which {} does not fit.", label, name, _text(shape), list(sizes))
        raise InputError(sentences([why, t("Give {} sizes, and keep those that the model fixes.", len(shape))]))
    for symbol, size in zip(shape, sizes, strict=True):
        if isinstance(symbol, str):
            _set_once(symbols, symbol, size)
    return shape


def _text(shape: Shape) -> str:
    return t("(any shape)") if shape is None else f"[{', '.join(map(str, shape))}]"
