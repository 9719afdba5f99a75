"""Output types that onnx does not infer, though the operator's definition makes them evident."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy
from onnx import TensorProto, TypeProto

from passgate.analysis.models._types import code_of, shape_of, tensor

_Rule = Callable[[list[TypeProto], dict[str, Any]], list[TypeProto]]


def evident(domain: str, op: str, inputs: list[TypeProto], attributes: dict[str, Any]) -> list[TypeProto]:
    """The types of the first outputs, as far as they are certain."""
    rule = _RULES.get(domain, {}).get(op)
    try:
        return rule(inputs, attributes) if rule else []
    except (LookupError, TypeError, ValueError):
        return []


def _sizes(kind: TypeProto) -> list[Any]:
    shape = shape_of(kind)
    if shape is None:
        raise ValueError  # of unknown rank
    return list(shape)


def _same(inputs: list[TypeProto], _: dict[str, Any]) -> list[TypeProto]:
    return inputs[:1]


def _broadcast(other: int, code: int | None = None) -> _Rule:
    return lambda inputs, _: [
        tensor(code or code_of(inputs[0]), numpy.broadcast_shapes(_sizes(inputs[0]), _sizes(inputs[other])))
    ]


def _product(code: int | None = None) -> _Rule:
    def rule(inputs: list[TypeProto], attributes: dict[str, Any]) -> list[TypeProto]:
        if attributes.get("transBatchA") or attributes.get("transBatchB"):
            return []
        a, b = _sizes(inputs[0]), _sizes(inputs[1])
        rows = (a[-2], a[-1])[bool(attributes.get("transA"))]
        columns = (b[-1], b[-2])[bool(attributes.get("transB"))]
        batch = numpy.broadcast_shapes(a[:-2], b[:-2]) if b[:-2] else a[:-2]
        return [tensor(code or code_of(inputs[0]), [*batch, rows, columns])]

    return rule


def _last_axis(inputs: list[TypeProto], size: int, typed_as: int = 0) -> list[TypeProto]:
    return [tensor(code_of(inputs[typed_as]), [*_sizes(inputs[0])[:-1], size])]


def _attention(inputs: list[TypeProto], attributes: dict[str, Any], typed_as: int = 0) -> list[TypeProto]:
    widths = attributes.get("qkv_hidden_sizes")
    return _last_axis(inputs, widths[2] if widths else _sizes(inputs[1])[1] // 3, typed_as)


def _multi_head(inputs: list[TypeProto], _: dict[str, Any]) -> list[TypeProto]:
    query, value = _sizes(inputs[0]), _sizes(inputs[2])
    return _last_axis(inputs, value[2] if len(value) == 3 else value[1] * value[3]) if len(query) == 3 else []


def _group_query(inputs: list[TypeProto], attributes: dict[str, Any]) -> list[TypeProto]:
    if code_of(inputs[1]):
        return inputs[:1]
    heads = attributes["num_heads"]
    return _last_axis(inputs, _sizes(inputs[0])[2] * heads // (heads + 2 * attributes["kv_num_heads"]))


def _embedding(inputs: list[TypeProto], _: dict[str, Any]) -> list[TypeProto]:
    ids = _sizes(inputs[0])
    embedded = tensor(code_of(inputs[2]), [*ids, _sizes(inputs[2])[1]])
    return [embedded, tensor(TensorProto.INT32, ids[:1]), embedded]


def _skip_norm(inputs: list[TypeProto], _: dict[str, Any]) -> list[TypeProto]:
    statistic = tensor(TensorProto.FLOAT, [*_sizes(inputs[0])[:-1], 1])
    return [inputs[0], statistic, statistic, inputs[0]]


def _quantized_gemm(inputs: list[TypeProto], attributes: dict[str, Any]) -> list[TypeProto]:
    code = code_of(inputs[8]) if len(inputs) > 8 else None
    return _product(code or TensorProto.FLOAT)([inputs[0], inputs[3]], attributes)


def _global_pool(inputs: list[TypeProto], attributes: dict[str, Any]) -> list[TypeProto]:
    sizes = _sizes(inputs[0])
    ones = [1] * (len(sizes) - 2)
    pooled = [sizes[0], *ones, sizes[-1]] if attributes.get("channels_last") else [*sizes[:2], *ones]
    return [tensor(code_of(inputs[0]), pooled)]


_RULES: dict[str, dict[str, _Rule]] = {
    "": {
        **dict.fromkeys(("GroupNormalization", "MeanVarianceNormalization", "SimplifiedLayerNormalization"), _same),
        **dict.fromkeys(("GreaterOrEqual", "LessOrEqual"), _broadcast(1, TensorProto.BOOL)),
        "LayerNormalization": _same,
        # From opset 10 onnx infers the mask, as booleans. Before that it has the data's type.
        "Dropout": lambda inputs, _: [inputs[0], inputs[0]],
    },
    "com.microsoft": {
        **dict.fromkeys(("BiasAdd", "BiasGelu", "BiasSoftmax", "FastGelu", "Gelu", "QuickGelu"), _same),
        **dict.fromkeys(("GroupNorm", "RotaryEmbedding", "MoE", "QMoE"), _same),
        **dict.fromkeys(("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"), _same),
        **dict.fromkeys(("QLinearAdd", "QLinearMul"), _broadcast(3)),
        **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _skip_norm),
        **dict.fromkeys(("DynamicQuantizeMatMul", "FusedMatMul", "GemmFastGelu", "TransposeMatMul"), _product()),
        **dict.fromkeys(("MatMulBnb4", "MatMulNBits"), lambda inputs, given: _last_axis(inputs, given["N"])),
        "Attention": _attention,
        "BiasSplitGelu": lambda inputs, _: _last_axis(inputs, _sizes(inputs[0])[-1] // 2),
        "EmbedLayerNormalization": _embedding,
        "GroupQueryAttention": _group_query,
        "MatMulIntegerToFloat": lambda inputs, given: _product(code_of(inputs[2]))(inputs, given),
        "MultiHeadAttention": _multi_head,
        "QAttention": lambda inputs, given: _attention(inputs, given, typed_as=2),
        "QGemm": _quantized_gemm,
        "QLinearGlobalAveragePool": _global_pool,
    },
}

STANDARD_TWINS = {
    "FusedConv": ("Conv", 3),
    "FusedGemm": ("Gemm", 3),
    "QuantizeLinear": ("QuantizeLinear", 3),
    "DequantizeLinear": ("DequantizeLinear", 3),
}
"""com.microsoft operators that are shaped as a standard one is, and how many of their inputs that one takes."""
