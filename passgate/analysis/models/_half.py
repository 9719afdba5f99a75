"""A model with every float made fp16, as ATC's default precision mode does."""

from __future__ import annotations

import numpy
import onnx
from onnx import TensorProto, numpy_helper

_WIDER = (TensorProto.FLOAT, TensorProto.DOUBLE)


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    with numpy.errstate(all="ignore"):
        for part in (copy.graph, *copy.functions):
            _halve(part)
    return copy


def _halve_tensor(tensor: TensorProto) -> None:
    if tensor.data_type in _WIDER:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(numpy.float16), tensor.name))


def _halve(part: onnx.GraphProto | onnx.FunctionProto) -> None:
    # Resize's scales decide a shape, and are no data.
    exact = {name for node in part.node if node.op_type in ("Resize", "Upsample") for name in node.input[1:]}
    if isinstance(part, onnx.GraphProto):
        for tensor in part.initializer:
            if tensor.name not in exact:
                _halve_tensor(tensor)
        for value in (*part.input, *part.output, *part.value_info):
            if value.type.tensor_type.elem_type in _WIDER:
                value.type.tensor_type.elem_type = TensorProto.FLOAT16
    for node in part.node:
        if exact.isdisjoint(node.output):
            _halve_node(node)


def _halve_node(node: onnx.NodeProto) -> None:
    if node.op_type == "ConstantOfShape" and not node.attribute:
        node.attribute.append(onnx.helper.make_attribute("value", numpy_helper.from_array(numpy.zeros(1, "float16"))))
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype") and attribute.i in _WIDER:
            attribute.i = TensorProto.FLOAT16
        elif node.op_type == "Constant" and attribute.name in ("value_float", "value_floats"):
            value = numpy.array(onnx.helper.get_attribute_value(attribute), numpy.float16)
            attribute.CopyFrom(onnx.helper.make_attribute("value", numpy_helper.from_array(value)))
        elif attribute.HasField("t"):
            _halve_tensor(attribute.t)
        elif attribute.HasField("g"):
            _halve(attribute.g)
