"""Goes between ONNX's type records and plain shapes."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

import onnx
from onnx import TypeProto

from passgate.analysis.models.graph import Dimension

Shape = tuple[Dimension, ...] | None

# What exporters write for a dimension that has no name: two of these need not be equal.
_NAMELESS = {"", "?", "None", "-1"}


@functools.cache
def element(code: int) -> tuple[str | None, int]:
    """An element type's name in numpy, and its bits as stored."""
    try:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        return None, 0
    packed = re.match(r"(?:u?int|float)([246])(?!\d)", dtype.name)
    return dtype.name, int(packed[1]) if packed else dtype.itemsize * 8


def code_of(kind: TypeProto) -> int:
    return kind.tensor_type.elem_type


def shape_of(kind: TypeProto) -> Shape:
    if not kind.tensor_type.HasField("shape"):
        return None
    return tuple(_dimension(each) for each in kind.tensor_type.shape.dim)


def _dimension(dimension: onnx.TensorShapeProto.Dimension) -> Dimension:
    if dimension.HasField("dim_value"):
        return dimension.dim_value if dimension.dim_value >= 0 else None
    return None if dimension.dim_param in _NAMELESS else dimension.dim_param


def tensor(code: int, shape: Sequence[Dimension] | None) -> TypeProto:
    return onnx.helper.make_tensor_type_proto(code, shape)


def with_sizes(shape: Shape, symbols: dict[str, int]) -> Shape:
    return shape and tuple(symbols.get(size, size) if isinstance(size, str) else size for size in shape)


def is_known(kind: TypeProto) -> bool:
    which = kind.WhichOneof("value")
    return bool(code_of(kind)) if which == "tensor_type" else which is not None


def either(first: TypeProto, second: TypeProto) -> TypeProto:
    """What is certain of a value that has one of two types."""
    if first == second:
        return first
    merged = TypeProto()
    for holder in ("sequence_type", "optional_type"):
        if first.HasField(holder) and second.HasField(holder):
            inner = either(getattr(first, holder).elem_type, getattr(second, holder).elem_type)
            if is_known(inner):
                getattr(merged, holder).elem_type.CopyFrom(inner)
            return merged
    code = code_of(first) or code_of(second)
    one, other = shape_of(first), shape_of(second)
    if one is None or other is None or len(one) != len(other):
        return tensor(code, None) if code else merged
    return tensor(code, [a if a == b else None for a, b in zip(one, other, strict=True)])
