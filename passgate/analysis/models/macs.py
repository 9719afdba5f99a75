"""The multiply-accumulates of one node: those of its convolutions and matrix products, without bias."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import onnx.defs

from passgate.analysis.models.graph import Node, Value
from passgate.analysis.models.sizes import working
from passgate.language import joined, phrase, t

_MATRICES = phrase("{:,} rows x {:,} columns x {:,} terms")


@dataclass(frozen=True)
class Count:
    macs: int | None
    arithmetic: str
    """How the figure comes about, or why there is none."""
    bias_adds: int = 0


class _Unknown(Exception):
    """Says why a node cannot be counted."""


def count(node: Node) -> Count:
    """One run of the node itself, without its subgraphs."""
    rule = _RULES.get(node.domain, {}).get(node.op)
    if rule is None:
        if _has_no_products(node):
            return Count(0, "")
        return Count(None, t("the arithmetic of {}::{} is not known", node.domain or "ai.onnx", node.op))
    try:
        return rule(node)
    except _Unknown as reason:
        return Count(None, str(reason))
    except (IndexError, KeyError, TypeError, ValueError, ZeroDivisionError):
        # Nothing has checked the nodes of other domains against a schema.
        return Count(None, t("its shapes or attributes do not fit {}", node.op))


def multiplies(node: Node) -> bool:
    return node.op in _RULES.get(node.domain, ())


def _has_no_products(node: Node) -> bool:
    is_standard = not node.domain and onnx.defs.has(node.op)
    return is_standard or node.op in _WITHOUT_PRODUCTS.get(node.domain, "").split()


def _sizes(value: Value | None) -> tuple[int, ...]:
    if value is None:
        raise _Unknown(t("an operand is missing"))
    if value.sizes is None:
        raise _Unknown(t("the shape of {} is unknown", value.name))
    return value.sizes


def _input(node: Node, index: int) -> tuple[int, ...]:
    return _sizes(node.operand(index))


def _product(english: str, *factors: int, bias_adds: int = 0) -> Count:
    macs = math.prod(factors)
    return Count(macs, f"{working(english, *factors)} = {macs:,}", bias_adds)


def _total(parts: Sequence[Count], bias_adds: int = 0) -> Count:
    arithmetic = joined((part.arithmetic for part in parts), "; plus ", "；加上 ")
    return Count(sum(part.macs or 0 for part in parts), arithmetic, bias_adds)


def _bias(node: Node, index: int | None, outputs: int) -> int:
    return outputs if index is not None and node.operand(index) else 0


def _conv(node: Node, weight: int = 1, bias: int | None = 2) -> Count:
    outputs = math.prod(_sizes(node.outputs[0]))
    kernel = math.prod(_input(node, weight)[1:])
    return _product(phrase("{:,} outputs x {:,} weights each"), outputs, kernel, bias_adds=_bias(node, bias, outputs))


def _conv_transpose(node: Node) -> Count:
    # Counting from the output would include the zeros that a stride puts between the inputs.
    inputs, kernel = math.prod(_input(node, 0)), math.prod(_input(node, 1)[1:])
    adds = math.prod(_sizes(node.outputs[0])) if node.operand(2) else 0
    return _product(phrase("{:,} inputs x {:,} weights each"), inputs, kernel, bias_adds=adds)


def _broadcast(shapes: Sequence[Sequence[int]]) -> list[int]:
    """The common shape, last axis first."""
    common = []
    for axis in range(1, max(map(len, shapes)) + 1):
        sizes = {shape[-axis] for shape in shapes if len(shape) >= axis} - {1}
        if len(sizes) > 1:
            raise _Unknown(t("its operands do not broadcast"))
        common.append(sizes.pop() if sizes else 1)
    return common


def _matrices(node: Node, index: int, side: str) -> tuple[int, ...]:
    """An operand as a stack of matrices, after the transpositions that the node asks for."""
    shape = _input(node, index)
    if len(shape) == 1:
        return (1, *shape) if side == "A" else (*shape, 1)
    if node.attributes.get(f"transBatch{side}"):
        shape = (*shape[1:-1], shape[0], shape[-1])
    if node.attributes.get(f"trans{side}"):
        shape = (*shape[:-2], shape[-1], shape[-2])
    return shape


def _matmul(node: Node, right: int = 1, bias: int | None = None) -> Count:
    *left_stack, rows, inner = _matrices(node, 0, "A")
    *right_stack, right_inner, columns = _matrices(node, right, "B")
    if inner != right_inner:
        raise _Unknown(t("its inner sizes differ: {} and {}", inner, right_inner))
    stack = math.prod(_broadcast([left_stack, right_stack]))
    adds = _bias(node, bias, stack * rows * columns)
    if stack == 1:
        return _product(_MATRICES, rows, columns, inner, bias_adds=adds)
    stacked = phrase("{:,} matrices x {:,} rows x {:,} columns x {:,} terms")
    return _product(stacked, stack, rows, columns, inner, bias_adds=adds)


def _packed_matmul(node: Node) -> Count:
    *rows, inner = _input(node, 0)
    outputs = math.prod(rows) * int(node.attributes["N"])
    return _product(phrase("{:,} outputs x {:,} terms"), outputs, inner, bias_adds=_bias(node, 5, outputs))


def _grouped_matmul(node: Node) -> Count:
    *_, inner, columns = _matrices(node, 1, "B")
    rows = math.prod(_input(node, 2))
    english = phrase("{:,} selections x {:,} columns x {:,} terms")
    return _product(english, rows, columns, inner, bias_adds=_bias(node, 3, rows * columns))


def _einsum_axes(term: str, shape: Sequence[int]) -> dict[str, int]:
    """Sizes by letter. The axes under an ellipsis are numbered from its right, as they broadcast."""
    before, dots, after = term.partition("...")
    hidden = len(shape) - len(before) - len(after) if dots else 0
    return dict(zip([*before, *map(str, range(hidden, 0, -1)), *after], shape, strict=True))


def _einsum(node: Node) -> Count:
    """Operands are contracted in pairs, from the left."""
    terms, arrow, result = re.sub(r"\s", "", node.attributes["equation"]).partition("->")
    operands = [_einsum_axes(term, _input(node, index)) for index, term in enumerate(terms.split(","))]
    kept = set(result) if arrow else {letter for letter in terms if terms.count(letter) == 1}
    if not arrow or "..." in result:
        kept |= {axis for axes in operands for axis in axes if axis.isdigit()}
    steps, left = [], operands[0]
    for position, right in enumerate(operands[1:], start=2):
        both = {axis: _broadcast([[left.get(axis, 1)], [right.get(axis, 1)]])[0] for axis in left | right}
        axes = " x ".join("{:,} (...)" if axis.isdigit() else f"{{:,}} ({axis})" for axis in both)
        steps.append(_product(axes or phrase("1 product"), *both.values()))
        needed = kept.union(*operands[position:])
        left = {axis: size for axis, size in both.items() if axis in needed}
    return _total(steps)


def _recurrent(node: Node) -> Count:
    """Every sequence is taken at its full length. The weights' shapes hold the gates and directions."""
    steps = math.prod(_input(node, 0)[:2])
    weights = math.prod(_input(node, 1)) + math.prod(_input(node, 2))
    adds = steps * math.prod(_input(node, 3)) if node.operand(3) else 0
    english = phrase("{:,} steps over the batch x {:,} input and recurrent weights")
    return _product(english, steps, weights, bias_adds=adds)


def _attend(queries: int, keys: int, query_width: int, value_width: int) -> Count:
    """Both products in full, since a mask is applied to scores that have been computed. Widths span all heads."""
    english = phrase("{:,} queries x {:,} keys x {:,} terms in scores and values")
    return _product(english, queries, keys, query_width + value_width)


def _past(node: Node, index: int) -> int:
    return _input(node, index)[-2] if node.operand(index) else 0


def _attention(node: Node) -> Count:
    query, key, value = (_input(node, index) for index in range(3))
    if len(query) == 4:
        widths = query[1] * query[3], query[1] * value[3]
    else:
        widths = query[2], value[2] // node.attributes["kv_num_heads"] * node.attributes["q_num_heads"]
    return _attend(query[0] * query[-2], key[-2] + _past(node, 4), *widths)


def _linear_attention(node: Node) -> Count:
    """As a recurrence: each token updates every state, reads it first under a delta rule, and is answered from it."""
    (batch, length, width), values = _input(node, 0), _input(node, 2)[2]
    query_heads = node.attributes["q_num_heads"]
    states = node.attributes.get("v_num_heads") or node.attributes["kv_num_heads"]
    passes = states * (2 if "delta" in node.attributes.get("update_rule", "gated_delta") else 1)
    passes += max(query_heads, states)
    elements = (width // query_heads) * (values // states)
    return _product(phrase("{:,} tokens x {:,} passes over a state x {:,} terms"), batch * length, passes, elements)


def _projecting_attention(node: Node, past: int = 4) -> Count:
    (batch, length, width), (_, projected) = _input(node, 0), _input(node, 1)
    query, _, value = node.attributes.get("qkv_hidden_sizes") or [projected // 3] * 3
    projection = _product(_MATRICES, batch * length, projected, width)
    keys = _past(node, past) + (0 if node.attributes.get("past_present_share_buffer") else length)
    return _total([projection, _attend(batch * length, keys, query, value)], _bias(node, 2, batch * length * projected))


def _multi_head_attention(node: Node) -> Count:
    query = _input(node, 0)
    if len(query) == 5:  # Queries, keys and values in one tensor.
        width = value_width = query[2] * query[4]
        keys = query[1]
    elif len(key := _input(node, 1)) == 5:  # Keys and values in one tensor.
        width = value_width = query[2]
        keys = key[1]
    else:
        value = _input(node, 2)
        width, keys = query[2], key[-2]
        value_width = value[2] if len(value) == 3 else value[1] * value[3]
    return _attend(query[0] * query[1], keys + _past(node, 6), width, value_width)


def _group_query_attention(node: Node) -> Count:
    batch, length, width = _input(node, 0)
    if not node.operand(1):  # Keys and values follow the queries in one tensor.
        heads = node.attributes["num_heads"]
        width = width // (heads + 2 * node.attributes["kv_num_heads"]) * heads
    total = node.operand(6)
    # The cache may be a buffer that is only partly filled, so a stated length is better than its shape.
    keys = int(total.known.item()) if total and total.known is not None else length + _past(node, 3)
    return _attend(batch * length, keys, width, width)


def _linear_model(node: Node) -> Count:
    rows, coefficients = math.prod(_input(node, 0)[:-1]), len(node.attributes["coefficients"])
    return _product(phrase("{:,} rows x {:,} coefficients"), rows, coefficients)


_MICROSOFT = "com.microsoft"
_RULES: dict[str, dict[str, Callable[[Node], Count]]] = {
    "": {
        **dict.fromkeys(("Conv", "CausalConvWithState"), _conv),
        **dict.fromkeys(("MatMul", "MatMulInteger"), _matmul),
        **dict.fromkeys(("RNN", "GRU", "LSTM"), _recurrent),
        "ConvInteger": partial(_conv, bias=None),
        "ConvTranspose": _conv_transpose,
        "DeformConv": partial(_conv, bias=3),
        "QLinearConv": partial(_conv, weight=3, bias=8),
        "Gemm": partial(_matmul, bias=2),
        "QLinearMatMul": partial(_matmul, right=3),
        "GroupedMatMul": _grouped_matmul,
        "Einsum": _einsum,
        "Attention": _attention,
        "LinearAttention": _linear_attention,
    },
    "ai.onnx.preview": {"FlexAttention": _attention},
    "ai.onnx.ml": dict.fromkeys(("LinearClassifier", "LinearRegressor"), _linear_model),
    _MICROSOFT: {
        **dict.fromkeys(("FusedConv", "NhwcConv"), _conv),
        **dict.fromkeys(("FusedMatMul", "TransposeMatMul", "MatMulInteger16"), _matmul),
        "QLinearConv": partial(_conv, weight=3, bias=8),
        "FusedGemm": partial(_matmul, bias=2),
        "QGemm": partial(_matmul, right=3, bias=6),
        "DynamicQuantizeMatMul": partial(_matmul, bias=4),
        "MatMulIntegerToFloat": partial(_matmul, bias=6),
        "MatMulNBits": _packed_matmul,
        "DynamicQuantizeLSTM": _recurrent,
        "Attention": _projecting_attention,
        "QAttention": partial(_projecting_attention, past=8),
        "MultiHeadAttention": _multi_head_attention,
        "GroupQueryAttention": _group_query_attention,
    },
}
_WITHOUT_PRODUCTS = {
    # ATC and onnxruntime put some operators of their own in the standard domain.
    "": """AdaCast AdaptiveAvgPool2d AdaptiveMaxPool2d AscendAntiQuant AscendDequant AscendDequantS16 AscendQuant
        AscendRequant AscendRequantS16 BatchMultiClassNMS BoundingBoxDecode Bucketize GroupNormRelu Int8Dequantize
        Int8Quantize Int8Transpose NMSRotated PhonyConcat PhonySplit SimplifiedLayerNormalization""",
    _MICROSOFT: """BiasAdd BiasDropout BiasGelu BiasSoftmax BiasSplitGelu DequantizeLinear EmbedLayerNormalization
        FastGelu Gelu GroupNorm NhwcMaxPool QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool
        QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearSoftmax QuantizeLinear QuickGelu RotaryEmbedding
        SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization""",
    "ai.onnx.ml": """ArrayFeatureExtractor Binarizer CastMap CategoryMapper DictVectorizer FeatureVectorizer Imputer
        LabelEncoder Normalizer OneHotEncoder Scaler TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor
        ZipMap""",
}
