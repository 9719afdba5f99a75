"""Matrix products, attention and tables."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from passgate.analysis.replay.operators.elementwise import sigmoid
from passgate.analysis.replay.plan import ALL, WHOLE, Builder, Function, Operand, Plan, Result, norm, uncut
from passgate.analysis.tensors.dtypes import SOFT_MASK

_BATCH = ALL[:-2]


def _turned(x: Any) -> Any:
    return np.swapaxes(x, -1, -2)


def _product(a: Any, b: Any, scale: float = 1) -> Result:
    rows, columns = np.einsum("...ij,...ij->...i", a, a), np.einsum("...ij,...ij->...j", b, b)
    return Result(scale * (a @ b), 0, np.sqrt(rows[..., None] * columns[..., None, :]) * scale)


def _plus(product: Result, bias: Any) -> Result:
    """The product may be rounded before the bias is added."""
    return product if bias is None else Result(product.value + bias, product.value, product.sums)


def _matmul(input: Any, other: Any) -> Plan:
    if min(input.ndim, other.ndim) < 2:
        operands = [(input, WHOLE), (other, WHOLE)]
        return Plan(operands, WHOLE, lambda a, b: Result(a @ b, 0, abs(a) @ abs(b)), narrows=True)
    operands = [(input, (*_BATCH, "m", None)), (other, (*_BATCH, None, "n"))]
    gradients = [lambda g, a, b: _product(g, _turned(b)), lambda g, a, b: _product(_turned(a), g)]
    return Plan(operands, (*_BATCH, "m", "n"), _product, gradients, narrows=True, composite=True)


def _add_product(input: Any, mat1: Any, mat2: Any, *, beta: float = 1, alpha: float = 1) -> Plan:
    def forward(x: Any, a: Any, b: Any) -> Result:
        return _plus(_product(a, b, alpha), beta * x if beta else None)

    gradients = [
        lambda g, x, a, b: g * beta,
        lambda g, x, a, b: _product(g, _turned(b), alpha),
        lambda g, x, a, b: _product(_turned(a), g, alpha),
    ]
    inner = _matmul(mat1, mat2)
    return Plan([(input, inner.labels), *inner.operands], inner.labels, forward, gradients, narrows=True)


def _linear(input: Any, weight: Any, bias: Any = None) -> Plan:
    (columns, inner), rows = weight.shape, math.prod(input.shape[:-1])
    operands = [(input.reshaped(rows, inner), ("m", None)), (weight, ("n", None)), (bias, ("n",))]
    to_input, to_weight, to_bias = gradients = [
        lambda g, x, w, b: _product(g, w),
        lambda g, x, w, b: _product(g.T, x),
        lambda g, x, w, b: g,
    ]
    nodes = [
        [(to_bias, 2, False), (to_input, 0, False), (to_weight, 1, True)],  # addmm
        [(to_input, 0, False), (to_weight, 1, True)],  # mm
        [(to_bias, -1, False), (to_bias, 2, False)],  # a separate add
    ]
    plan = Plan(operands, ("m", "n"), lambda x, w, b: _plus(_product(x, w.T), b), gradients, (rows, columns))
    return replace(plan, narrows=True, composite=True, nodes=nodes)


def _einsum(equation: str, *operands: Any) -> Plan:
    def forward(*arrays: Any) -> Result:
        value, squares = (np.einsum(equation, *each, optimize=True) for each in (arrays, map(np.square, arrays)))
        return Result(value, np.sqrt(squares))

    given = operands[0] if isinstance(operands[0], list) else operands
    return Plan([(operand, WHOLE) for operand in given], WHOLE, forward, narrows=True, composite=True)


def _embedding(
    input: Any,
    weight: Any,
    padding_idx: int | None = None,
    max_norm: Any = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Plan:
    if max_norm is not None or scale_grad_by_freq:
        raise ValueError(max_norm)
    count, width = weight.shape

    def forward(table: Any, picks: Any, rows: Any) -> Any:
        places = picks[:, 0] - rows[0, 0]
        return np.where(((places >= 0) & (places < len(table)))[:, None], table[places.clip(0, len(table) - 1)], 0)

    def gradient(g: Any, table: Any, picks: Any, rows: Any) -> Result:
        places = picks[:, 0] - rows[0, 0]
        kept = (places >= 0) & (places < len(table))
        kept &= picks[:, 0] != (-1 if padding_idx is None else padding_idx % count)
        total, size = np.zeros((2, *table.shape), g.dtype)
        np.add.at(total, places[kept], g[kept])
        np.add.at(size, places[kept], abs(g[kept]))
        repeats = np.bincount(places[kept], minlength=len(table))[:, None]
        return Result(total, size * np.maximum(1, np.sqrt(repeats) / 4))  # kernels add in the table's own type

    rows = Operand.of(np.arange(count)[:, None])
    operands = [(weight, ("v", None)), (input.reshaped(input.size, 1), ("m", None)), (rows, ("v", None))]
    return Plan(operands, ("m", None), forward, [gradient], (input.size, width))


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Plan:
    if dropout_p:
        raise ValueError(dropout_p)
    factor = query.shape[-1] ** -0.5 if scale is None else scale

    def spread(x: Any, q: Any) -> Any:
        return np.repeat(x, q.shape[-3] // x.shape[-3], -3) if enable_gqa else x

    def weights(q: Any, k: Any, mask: Any, places: Any) -> tuple[Any, Any, Any]:
        """The softmax, the size of the scores, and the rows that see no key, on which kernels differ."""
        added = 0.0 if mask is None else np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
        if is_causal:
            added = added + np.where(np.arange(k.shape[-2]) <= places, 0, -np.inf)
        scores = q @ _turned(k) * factor
        size = abs(scores).max(-1, keepdims=True)
        scores = scores + added
        blind = np.broadcast_to(np.max(np.atleast_1d(added), -1, keepdims=True) < SOFT_MASK, size.shape)
        powers = np.where(blind, 1, np.exp(scores - scores.max(-1, keepdims=True)))
        return powers / powers.sum(-1, keepdims=True), blind, size

    def forward(q: Any, k: Any, v: Any, mask: Any, places: Any, _: Any) -> Result:
        (p, blind, size), v = weights(q, spread(k, q), mask, places), spread(v, q)
        terms = np.sqrt((p * p) @ (v * v))
        return Result(np.where(blind, np.nan, p @ v), terms, terms * size)

    def gradient(wanted: int) -> Function:
        def run(g: Any, q: Any, keys: Any, v: Any, mask: Any, places: Any, _: Any) -> Result:
            k, v = spread(keys, q), spread(v, q)
            p, blind, size = weights(q, k, mask, places)
            g = np.where(blind & (g != 0), np.nan, g)
            if wanted == 2:
                left, terms, right = p, p, g
            else:
                parts = g * (p @ v)  # kernels use the rounded output here
                left = p * (g @ _turned(v) - parts.sum(-1, keepdims=True)) * factor
                terms, right = np.hypot(left, p * norm(parts, -1) * factor), q if wanted else k
            if wanted:
                left, terms = _turned(left), _turned(terms)
            total, squares = left @ right, (terms * terms) @ (right * right)
            if not wanted:
                squares += (norm(parts, -1) * factor * (p @ k)) ** 2
            elif enable_gqa:
                groups = (*total.shape[:-3], keys.shape[-3], -1, *total.shape[-2:])
                total, squares = total.reshape(groups).sum(-3), squares.reshape(groups).sum(-3)
            return Result(total, np.sqrt(squares), np.sqrt(squares) * size.max())

        return run

    rows, whole = (*_BATCH, "m", None), (*_BATCH, None, None)
    places, scores = Operand.of(np.arange(query.shape[-2])[:, None]), Operand((*query.shape[:-1], key.shape[-2]))
    operands = [(query, rows), (key, whole), (value, whole), (attn_mask, rows), (places, rows), (scores, rows)]
    return Plan(operands, rows, forward, list(map(gradient, range(3))), roundings=2, narrows=True, composite=True)


def _gated(gate: Function, swapped: bool) -> Builder:
    def build(input: Any, dim: int = -1) -> Plan:
        def forward(x: Any) -> Any:
            first, second = np.split(x, 2, dim)
            return gate(first) * second if swapped else first * gate(second)

        labels = uncut([dim % input.ndim - input.ndim])
        return Plan([(input, labels)], labels, forward, roundings=1.5)

    return build


def _rotary(input: Any, r1: Any, r2: Any) -> Plan:
    def forward(x: Any, cos: Any, sin: Any) -> Result:
        first, second = np.split(x, 2, -1)
        turned = np.concatenate([-second, first], -1) * sin
        return Result(x * cos + turned, np.hypot(x * cos, turned))

    return Plan([(each, uncut([-1])) for each in (input, r1, r2)], uncut([-1]), forward, roundings=1.5)


OPERATORS: dict[str, Builder] = {  # not a message
    "matmul mm bmm mv dot": _matmul,
    "addmm baddbmm": _add_product,
    "linear npu_linear": _linear,
    "outer": lambda input, vec2: _matmul(input.reshaped(input.size, 1), vec2.reshaped(1, vec2.size)),
    "einsum": _einsum,
    "Functional.embedding": _embedding,
    "scaled_dot_product_attention": _attention,
    "glu": _gated(sigmoid, False),
    "npu_swiglu": _gated(lambda x: x * sigmoid(x), True),
    "npu_rotary_mul": _rotary,
}
