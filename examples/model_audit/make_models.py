"""Writes the three demo models into the current folder."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)


def weight(name, *shape, dtype=np.float16):
    return numpy_helper.from_array(random.normal(0, 0.1, shape).astype(dtype), name)


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs, [output], name=output, **attributes)


def save(name, nodes, weights, given, made, given_type=TensorProto.FLOAT16, made_type=TensorProto.FLOAT16):
    inputs = [helper.make_tensor_value_info("x", given_type, given)]
    outputs = [helper.make_tensor_value_info(nodes[-1].output[0], made_type, made)]
    graph = helper.make_graph(nodes, name, inputs, outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), f"{name}.onnx")


# A small classifier, with work for both the Cube and the Vector unit.
save(
    "mixed_ops_demo",
    [
        node("Conv", ["x", "filters"], "conv", pads=[1, 1, 1, 1]),
        node("Relu", ["conv"], "relu"),
        node("MaxPool", ["relu"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["pool"], "flat"),
        node("MatMul", ["flat", "dense"], "matmul"),
        node("Add", ["matmul", "bias"], "logits"),
        node("Softmax", ["logits"], "shares"),
    ],
    [
        weight("filters", 16, 3, 3, 3, dtype=np.float32),
        weight("dense", 1024, 10, dtype=np.float32),
        weight("bias", 10, dtype=np.float32),
    ],
    [1, 3, 16, 16],
    [1, 10],
    TensorProto.FLOAT,
    TensorProto.FLOAT,
)

# A look-up of short rows from all over a table.
save(
    "gather_simt_demo",
    [node("Gather", ["table", "x"], "gather"), node("Relu", ["gather"], "relu")],
    [weight("table", 2000, 32)],
    [512],
    [512, 32],
    TensorProto.INT64,
)

# It needs little memory in all, but so dilated a kernel makes even the smallest tile larger than L1.
save(
    "overflow_test",
    [node("Conv", ["x", "filters"], "dilated_conv3d", dilations=[1, 96, 96])],
    [weight("filters", 8, 16, 1, 3, 3)],
    [1, 16, 1, 400, 400],
    [1, 8, 1, 208, 208],
)
