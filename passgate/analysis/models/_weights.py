"""Which of a model's constants are weights.

Each constant that a running node reads is followed back to the tensors it is computed from, so a weight counts once
however often it is shared, transposed, cast or dequantised.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from passgate.analysis.models.graph import Graph, Node, Value
from passgate.analysis.models.macs import multiplies

_Role = Literal["factor", "data", "scale"]
"""A factor is a weight whatever its type; data is one unless it has an index's type; a scale only takes up room."""

_INDEX_TYPES = {"int64", "uint64", "int32", "uint32", "bool", "object", "str", None}

# Operators of which only this many leading inputs are data. The rest are sizes, bounds, ratios or fill values.
_DATA_INPUTS = {
    **dict.fromkeys(["Shape", "Size", "Range", "EyeLike", "OneHot", "ConstantOfShape", "If"], 0),
    **dict.fromkeys(["Resize", "Upsample", "Clip", "Pad", "Dropout", "Pow", "CastLike", "Gather", "Slice"], 1),
    **dict.fromkeys(["Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Split", "GatherElements", "GatherND"], 1),
    **dict.fromkeys(["Unpack", "Pack"], 1),
    "NonMaxSuppression": 2,
}
# The positions of masks and lengths among the inputs of operators that multiply.
_MASKS = {
    **dict.fromkeys(["RNN", "GRU", "LSTM", "DynamicQuantizeLSTM"], (4,)),
    "Attention": (3, 6),
    "GroupedMatMul": (2,),
    "QAttention": (5,),
    "MultiHeadAttention": (4, 8, 9),
    "GroupQueryAttention": (5, 6, 9),
    "MatMulNBits": (4,),
}
# The positions of scales and zero points.
_SCALES = {
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear"], (1, 2)),
    **dict.fromkeys(["ConvInteger", "MatMulInteger", "DynamicQuantizeMatMul", "MatMulNBits"], (2, 3)),
    **dict.fromkeys(["QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"], (1, 2, 4, 5, 6, 7)),
    **dict.fromkeys(["QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"], (1, 2, 3, 4)),
    **dict.fromkeys(["QLinearAveragePool", "QLinearGlobalAveragePool"], (1, 2, 3, 4)),
    "QGemm": (1, 2, 4, 5, 7, 8),
    "MatMulIntegerToFloat": (2, 3, 4, 5),
    "QAttention": (3, 4, 6, 7),
    "DynamicQuantizeLSTM": (8, 9, 10, 11),
}


def weights(graph: Graph) -> tuple[dict[str, int], int]:
    """Their elements by type, and their bytes as stored, with scales and zero points."""
    # By identity, because sibling subgraphs may use one name for different tensors.
    makers = {id(value): node for node in graph.walk() for value in node.outputs if value}
    packed = _packed(graph)
    counted: dict[str | int, tuple[str, int]] = {}
    stored: dict[str | int, int] = {}
    for value, role in _sources(graph, makers):
        if role == "data" and value.dtype in _INDEX_TYPES:
            continue
        stored[value.identity] = value.nbytes or 0
        if role != "scale":
            counted[value.identity] = packed.get(id(value), (value.dtype or "unknown", value.elements or 0))
    by_type = Counter[str]()
    for dtype, elements in counted.values():
        by_type[dtype] += elements
    return dict(by_type), sum(stored.values())


def _sources(graph: Graph, makers: dict[int, Node]) -> Iterator[tuple[Value, _Role]]:
    from_shapes = _from_shapes(graph)
    pending = list(_uses(graph, makers))
    seen = set()
    while pending:
        value, role = pending.pop()
        if not value.constant or (id(value), role) in seen:
            continue
        seen.add((id(value), role))
        maker = makers.get(id(value))
        if maker is None:
            yield value, role
        elif maker.op in ("Constant", "ConstantOfShape"):
            # A scalar in the code, such as an epsilon, is no weight; nor are zeros made to an input's size.
            if value.shape != () and id(value) not in from_shapes:
                yield value, role
        else:
            pending += [(source, _passed_on(role, own, source, value)) for source, own in _roles(maker)]
            pending += [(output, role) for body in maker.graphs.values() for output in body.outputs]


def _passed_on(role: _Role, own: _Role, source: Value, result: Value) -> _Role:
    """The role of a tensor from which one with `role` is computed."""
    is_index = source.dtype in ("int64", "bool") and source.dtype != result.dtype
    return own if role == "data" or own == "scale" or is_index else role


def _uses(graph: Graph, makers: dict[int, Node]) -> Iterator[tuple[Value, _Role]]:
    for node in graph.nodes:
        if node.constant:
            continue
        role = _role_beside_dynamic_quantisation(node, makers)
        yield from ((value, role or own) for value, own in _roles(node))
        for body in node.graphs.values():
            yield from _uses(body, makers)
    yield from ((value, "data") for value in graph.outputs)


def _roles(node: Node) -> Iterator[tuple[Value, _Role]]:
    for index, value in enumerate(node.inputs[: _DATA_INPUTS.get(node.op)]):
        if value is None or index in _MASKS.get(node.op, ()):
            continue
        if index in _SCALES.get(node.op, ()):
            yield value, "scale"
        else:
            yield value, "factor" if multiplies(node) or node.op in ("DequantizeLinear", "Unpack") else "data"


def _role_beside_dynamic_quantisation(node: Node, makers: dict[int, Node]) -> _Role | None:
    """Integer products have no inputs for a scale or a bias: a plain Mul or Add applies them."""
    for value in filter(None, node.inputs):
        if maker := makers.get(id(value)):
            if node.op == "Mul" and maker.op == "DynamicQuantizeLinear" and value is not maker.outputs[0]:
                return "scale"
            if node.op == "Add" and maker.op in ("MatMulInteger", "ConvInteger"):
                return "factor"
    return None


def _from_shapes(graph: Graph) -> set[int]:
    """The constants that depend on the shape of an activation."""
    found: set[int] = set()
    for node in graph.walk():
        if node.constant and any(not value.constant or id(value) in found for value in node.inputs if value):
            found.update(id(value) for value in node.outputs if value)
    return found


def _packed(graph: Graph) -> dict[int, tuple[str, int]]:
    """The true type and number of the weights that are kept several to a byte."""
    found = {}
    for node in graph.walk():
        if node.op == "MatMulNBits" and len(node.inputs) > 1:
            rows, columns = node.attributes.get("K"), node.attributes.get("N")
            if isinstance(rows, int) and isinstance(columns, int):
                found[id(node.inputs[1])] = f"uint{node.attributes.get('bits', 4)}", rows * columns
        elif node.op in ("DequantizePacked", "Unpack") and node.inputs and node.outputs:
            kind = node.attributes.get("format") or f"uint{node.attributes.get('bits', 8)}"
            if (unpacked := node.outputs[0]) and unpacked.elements is not None:
                found[id(node.inputs[0])] = kind, unpacked.elements
    return found
