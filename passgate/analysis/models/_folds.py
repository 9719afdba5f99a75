"""Works out the small constants that shapes depend on. It spares the audit the import of onnx.reference."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy
from numpy.typing import NDArray

from passgate.analysis.models.graph import Value

_Fold = Callable[..., Any]
"""Takes the attributes, the result's shape, and then the inputs."""


def fold(
    op: str, attributes: dict[str, Any], inputs: list[Value | None], dtype: str, shape: tuple[int, ...]
) -> NDArray[Any] | None:
    """The content of a standard node's only output, or None where it is not certain."""
    if op not in _FOLDS or dtype not in _PLAIN:
        return None
    if any(value and (value.known is None or value.dtype not in _PLAIN) for value in inputs):
        return None
    try:
        with numpy.errstate(all="ignore", divide="raise", invalid="raise"):
            result = _FOLDS[op](attributes, shape, *(value.known if value else None for value in inputs))
            content = None if result is None else numpy.asarray(result).astype(dtype)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None
    return content if content is not None and content.shape == shape else None


def _each(function: Callable[..., Any]) -> _Fold:
    return lambda _attributes, _shape, *inputs: function(*inputs)


def _across(function: Callable[..., Any]) -> _Fold:
    return lambda _attributes, _shape, *inputs: functools.reduce(function, inputs)


def _reduction(function: Callable[..., Any]) -> _Fold:
    def reduce(attributes: dict[str, Any], shape: tuple[int, ...], data: Any, axes: Any = None) -> Any:
        along = tuple(attributes.get("axes", ()) if axes is None else axes)
        if not along and attributes.get("noop_with_empty_axes"):
            return data
        return numpy.reshape(function(data, axis=along or None), shape)

    return reduce


def _divide(a: Any, b: Any) -> Any:
    # Integers round towards zero in ONNX, and down in numpy.
    return a / b if a.dtype.kind == "f" else (a - numpy.fmod(a, b)) // b


def _slice(attributes: dict[str, Any], _shape: Any, data: Any, *given: Any) -> Any:
    parts = dict(zip(("starts", "ends", "axes", "steps"), given, strict=False))
    parts = attributes | {name: part.tolist() for name, part in parts.items() if part is not None}
    count = len(parts["starts"])
    index = [slice(None)] * data.ndim
    axes, steps = parts.get("axes", range(count)), parts.get("steps", [1] * count)
    for start, end, axis, step in zip(parts["starts"], parts["ends"], axes, steps, strict=True):
        index[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(index)]


def _clip(attributes: dict[str, Any], _shape: Any, data: Any, low: Any = None, high: Any = None) -> Any:
    for bound, limit in ((attributes.get("min", low), numpy.maximum), (attributes.get("max", high), numpy.minimum)):
        data = data if bound is None else limit(data, bound)
    return data


def _scatter(attributes: dict[str, Any], _shape: Any, data: Any, indices: Any, updates: Any) -> Any:
    if attributes.get("reduction", "none") != "none":
        return None  # only replacement is folded
    result = data.copy()
    result[tuple(numpy.moveaxis(indices, -1, 0))] = updates
    return result


_PLAIN = {"bool", "float16", "float32", "float64"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}

_SAME_NAME = ("Abs", "Add", "Ceil", "Equal", "Floor", "Greater", "Less", "Reciprocal", "Sign", "Sqrt", "Tile", "Where")
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{op: getattr(numpy, op.lower()) for op in _SAME_NAME},
    **{op: getattr(numpy, f"logical_{op.lower()}") for op in ("And", "Not", "Or", "Xor")},
    "Div": _divide,
    "GreaterOrEqual": numpy.greater_equal,
    "LessOrEqual": numpy.less_equal,
    "Mul": numpy.multiply,
    "Neg": numpy.negative,
    "Pow": numpy.power,
    "Relu": lambda data: numpy.maximum(data, 0),
    "Round": numpy.rint,
    "Sub": numpy.subtract,
}

_FOLDS: dict[str, _Fold] = {
    **{op: _each(function) for op, function in _ELEMENTWISE.items()},
    **dict.fromkeys(
        ("Cast", "CastLike", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"),
        lambda _, shape, data, *_rest: data.reshape(shape),
    ),
    "Clip": _clip,
    "Concat": lambda attributes, _, *parts: numpy.concatenate(parts, attributes["axis"]),
    "ConstantOfShape": lambda attributes, shape, _: numpy.full(shape, numpy.ravel(attributes.get("value", 0))[0]),
    "Expand": lambda _, shape, data, _to: numpy.broadcast_to(data, shape),
    "Gather": lambda attributes, _, data, indices: numpy.take(data, indices, attributes.get("axis", 0)),
    "Max": _across(numpy.maximum),
    "Min": _across(numpy.minimum),
    "Mod": lambda attributes, _, a, b: (numpy.fmod if attributes.get("fmod") else numpy.mod)(a, b),
    "Range": lambda _, shape, start, _limit, delta: start + numpy.arange(shape[0]) * delta,
    "ReduceMax": _reduction(numpy.max),
    "ReduceMin": _reduction(numpy.min),
    "ReduceProd": _reduction(numpy.prod),
    "ReduceSum": _reduction(numpy.sum),
    "ScatterND": _scatter,
    "Slice": _slice,
    "Sum": _across(numpy.add),
    "Transpose": lambda attributes, _, data: data.transpose(attributes.get("perm")),
}
