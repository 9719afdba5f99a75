"""Gives all of a model's floats one type."""

from __future__ import annotations

import numpy
import onnx
from onnx import TensorProto, helper, numpy_helper

_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)


def retype(model: onnx.ModelProto, dtype: str) -> None:
    """In place. Its own functions must have been inlined."""
    _retype(model.graph, dtype)


def _code(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(numpy.dtype(dtype)))


def _retype_tensor(tensor: TensorProto, dtype: str) -> None:
    if tensor.data_type in _FLOATS and tensor.data_type != _code(dtype):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(dtype), tensor.name))


def _retype(graph: onnx.GraphProto, dtype: str) -> None:
    for tensor in graph.initializer:
        _retype_tensor(tensor, dtype)
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type in _FLOATS:
            value.type.tensor_type.elem_type = _code(dtype)
    for node in graph.node:
        _retype_node(node, dtype)


def _retype_node(node: onnx.NodeProto, dtype: str) -> None:
    if node.op_type == "ConstantOfShape" and not node.attribute:
        node.attribute.append(helper.make_attribute("value", numpy_helper.from_array(numpy.zeros(1, dtype))))
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype") and attribute.i in _FLOATS:
            attribute.i = _code(dtype)
        elif node.op_type == "Constant" and attribute.name in ("value_float", "value_floats"):
            value = numpy.array(helper.get_attribute_value(attribute), dtype)
            attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(value)))
        elif attribute.HasField("t"):
            _retype_tensor(attribute.t, dtype)
        elif attribute.HasField("g"):
            _retype(attribute.g, dtype)
