"""Operators that work on each element alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from passgate.analysis.replay.plan import ALL, Builder, Function, Operand, Plan, Result

_NEAR = 2.0**-7  # a number this near a threshold may fall on either side, once the threshold is rounded


def each(forward: Function, *operands: Any, gradients: Any = (), roundings: float = 1) -> Plan:
    return Plan([(operand, ALL) for operand in operands], ALL, forward, gradients, roundings=roundings)


def _unary(forward: Function, gradient: Function | None = None, roundings: float = 1) -> Builder:
    return lambda input, inplace=False: each(forward, input, gradients=[gradient], roundings=roundings)


def _binary(forward: Function, *gradients: Function) -> Builder:
    return lambda input, other: each(forward, input, other, gradients=gradients)


def _erfc(x: Any) -> Any:
    return np.fromiter(map(math.erfc, np.ravel(x).tolist()), x.dtype, x.size).reshape(x.shape)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _bell(x: Any) -> Any:
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _gelu(input: Any, approximate: str = "none") -> Plan:
    root, cubic = math.sqrt(2 / math.pi), 0.044715

    def gate(x: Any) -> Any:
        return sigmoid(2 * root * (x + cubic * x * x * x)) if approximate == "tanh" else _erfc(-x / math.sqrt(2)) / 2

    def gradient(g: Any, x: Any) -> Result:
        share = gate(x)
        slope = 2 * root * share * (1 - share) * (1 + 3 * cubic * x * x) if approximate == "tanh" else _bell(x)
        return Result(g * (share + x * slope), g * share, g)

    if approximate not in ("none", "tanh"):
        raise ValueError(approximate)
    return each(lambda x: Result(x * gate(x), 0, x), input, gradients=[gradient])


def _silu_gradient(g: Any, x: Any) -> Result:
    share = sigmoid(x)
    return Result(g * share * (1 + x * (1 - share)), g * share)


def _leaky_relu(input: Any, negative_slope: float = 0.01, inplace: bool = False) -> Plan:
    def scaled(g: Any, x: Any) -> Any:
        return np.where(x > 0, g, g * negative_slope)

    return each(lambda x: scaled(x, x), input, gradients=[scaled])


def _prelu(input: Any, weight: Any) -> Plan:
    slopes = weight.reshaped(weight.size, *[1] * (input.ndim - 2))
    return each(
        lambda x, w: np.where(x > 0, x, x * w), input, slopes, gradients=[lambda g, x, w: np.where(x > 0, g, g * w)]
    )


def _elu(input: Any, alpha: float = 1.0, inplace: bool = False) -> Plan:
    def gradient(g: Any, x: Any) -> Result:
        return Result(np.where(x > 0, g, g * alpha * np.exp(x)), g)

    return each(lambda x: Result(np.where(x > 0, x, alpha * np.expm1(x)), 0, 1), input, gradients=[gradient])


def _softplus(input: Any, beta: float = 1.0, threshold: float = 20.0) -> Plan:
    def forward(x: Any) -> Any:
        return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)

    return each(forward, input, gradients=[lambda g, x: g * np.where(x * beta > threshold, 1, sigmoid(x * beta))])


def _inside(x: Any, low: Any, high: Any) -> Any:
    """1 between the bounds and 0 outside. Kernels differ on the bounds themselves."""
    edge = np.isclose(x, low, rtol=_NEAR, atol=0) | np.isclose(x, high, rtol=_NEAR, atol=0)
    return np.where(edge, np.nan, (x > low) & (x < high))


def _clamp(input: Any, min: Any = None, max: Any = None) -> Plan:
    low, high = -np.inf if min is None else min, np.inf if max is None else max
    return each(np.clip, input, low, high, gradients=[lambda g, *operands: g * _inside(*operands)])


def _add(input: Any, other: Any, *, alpha: Any = 1) -> Plan:
    def forward(a: Any, b: Any) -> Any:
        # A number, a product and an operand of a wider type may each be rounded before they are added.
        exact = alpha in (1, -1) and getattr(input, "dtype", None) == getattr(other, "dtype", None)
        return Result(a + (b if alpha == 1 else alpha * b), 0 if exact else np.minimum(abs(a), abs(alpha * b)))

    return each(forward, input, other, gradients=[lambda g, a, b: g, lambda g, a, b: g * alpha])


def _subtract(input: Any, other: Any, *, alpha: Any = 1) -> Plan:
    return _add(input, other, alpha=-alpha)


def _subtract_from(input: Any, other: Any) -> Plan:
    return each(lambda a, b: Result(b - a, b), input, other, gradients=[lambda g, a, b: -g])


def _divide(input: Any, other: Any) -> Plan:
    return each(
        np.divide, input, other, gradients=[lambda g, a, b: g / b, lambda g, a, b: -g * a / b / b], roundings=1.5
    )


def _power(input: Any, exponent: Any) -> Plan:
    def forward(x: Any, n: Any) -> Result:
        value = x * x * x if np.ndim(n) == 0 and n == 3 else x**n  # numpy's pow is slow below 0
        # A number that is not whole is rounded to the tensor's type.
        inexact = not isinstance(exponent, Operand) and n * 2 != round(n * 2)
        return Result(value, value * n * np.log(abs(x) + (x == 0)) if inexact else 0)

    gradients = [lambda g, x, n: g * n * x ** (n - 1)] if isinstance(input, Operand) else []
    return each(forward, input, exponent, gradients=gradients, roundings=1.5)


def _where(condition: Any, input: Any, other: Any) -> Plan:
    def gradient(side: bool) -> Function:
        return lambda g, a, b, chosen: np.where(np.equal(chosen != 0, side), g, 0)

    # Its autograd node leaves the condition out.
    return each(lambda a, b, c: np.where(c, a, b), input, other, condition, gradients=[gradient(True), gradient(False)])


def _masked_fill(input: Any, mask: Any, value: Any) -> Plan:
    gradients = [lambda g, x, hidden, v: np.where(hidden, 0, g)]
    return each(lambda x, hidden, v: np.where(hidden, v, x), input, mask, value, gradients=gradients)


def _dropout(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Plan:
    if training and p:
        raise ValueError(p)
    return each(lambda x: x, input)


def _comparison(compare: Function) -> Builder:
    def forward(a: Any, b: Any) -> Any:
        if np.result_type(a, b).kind != "f":
            return compare(a, b)
        return np.where((a != b) & np.isclose(a, b, rtol=_NEAR, atol=2.0**-24), np.nan, compare(a, b))

    return _binary(forward)


def cast(input: Any, *_: Any, **__: Any) -> Plan:
    return each(lambda x: x, input, gradients=[lambda g, x: g])


def _multiply_add(input: Any, tensor1: Any, tensor2: Any, *, value: Any = 1) -> Plan:
    return each(lambda x, a, b: Result(x + value * a * b, value * a * b), input, tensor1, tensor2, roundings=1.5)


def _divide_add(input: Any, tensor1: Any, tensor2: Any, *, value: Any = 1) -> Plan:
    return each(lambda x, a, b: Result(x + value * a / b, value * a / b), input, tensor1, tensor2, roundings=1.5)


def _lerp(input: Any, end: Any, weight: Any) -> Plan:
    return each(lambda a, b, w: Result(a + w * (b - a), np.hypot(a, w * b)), input, end, weight, roundings=1.5)


def _hard_sigmoid(x: Any) -> Any:
    return np.clip(x + 3, 0, 6) / 6


_PLAIN = "exp2 sinh cosh tan log2 log10 floor ceil trunc sign isnan isinf isfinite logical_not"  # not a message
_COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
_COMPARISONS |= {"gt": np.greater, "ge": np.greater_equal}

OPERATORS: dict[str, Builder] = {  # not a message
    **{name: _unary(getattr(np, name)) for name in _PLAIN.split()},
    **{name: _comparison(compare) for name, compare in _COMPARISONS.items()},
    "exp": _unary(np.exp, lambda g, x: g * np.exp(x)),
    "expm1": _unary(np.expm1, lambda g, x: Result(g * np.exp(x), g)),
    "log": _unary(lambda x: Result(np.log(x), 0, 1), lambda g, x: g / x),
    "log1p": _unary(np.log1p, lambda g, x: g / (1 + x)),
    "sqrt": _unary(np.sqrt, lambda g, x: g / (2 * np.sqrt(x))),
    "rsqrt": _unary(lambda x: 1 / np.sqrt(x), lambda g, x: -0.5 * g * x**-1.5, 1.5),
    "reciprocal": _unary(lambda x: 1 / x, lambda g, x: -g / x**2),
    "square": _unary(np.square, lambda g, x: 2 * g * x),
    "abs": _unary(np.abs, lambda g, x: g * np.sign(x)),
    "neg negative": _unary(np.negative, lambda g, x: -g),
    "sin": _unary(lambda x: Result(np.sin(x), 0, x), lambda g, x: g * np.cos(x)),
    "cos": _unary(lambda x: Result(np.cos(x), 0, x), lambda g, x: -g * np.sin(x)),
    "erf": _unary(lambda x: 1 - _erfc(x), lambda g, x: g * np.exp(-x * x) * 2 / math.sqrt(math.pi), 1.5),
    # Their gradients are made from the rounded output.
    "tanh": _unary(np.tanh, lambda g, x: Result(g / np.cosh(x) ** 2, g * np.tanh(x) ** 2)),
    "sigmoid": _unary(sigmoid, lambda g, x: Result(g * sigmoid(x) * sigmoid(-x), g * sigmoid(x) ** 2)),
    "silu npu_silu": _unary(lambda x: x * sigmoid(x), _silu_gradient),
    "mish": _unary(lambda x: x * np.tanh(np.logaddexp(0, x))),
    "relu": _unary(lambda x: np.maximum(x, 0), lambda g, x: np.where(x > 0, g, 0)),
    "hardsigmoid": _unary(_hard_sigmoid, lambda g, x: g * _inside(x, -3, 3) / 6),
    "hardswish": _unary(
        lambda x: x * _hard_sigmoid(x), lambda g, x: g * (_hard_sigmoid(x) + x * _inside(x, -3, 3) / 6)
    ),
    "relu6": lambda input, inplace=False: _clamp(input, 0, 6),
    "hardtanh": lambda input, min_val=-1.0, max_val=1.0, inplace=False: _clamp(input, min_val, max_val),
    "gelu": _gelu,
    "leaky_relu": _leaky_relu,
    "prelu": _prelu,
    "elu": _elu,
    "softplus": _softplus,
    "clamp clip clamp_min": _clamp,
    "clamp_max": lambda input, max: _clamp(input, None, max),
    "add iadd radd": _add,
    "sub isub subtract": _subtract,
    "rsub": _subtract_from,
    "mul imul rmul multiply": _binary(np.multiply, lambda g, a, b: g * b, lambda g, a, b: g * a),
    "div idiv truediv itruediv divide true_divide": _divide,
    "rtruediv rdiv": lambda input, other: each(np.divide, other, input, roundings=1.5),
    "pow ipow": _power,
    "rpow": lambda input, other: _power(other, input),
    "maximum": _binary(np.maximum),
    "minimum": _binary(np.minimum),
    "and iand bitwise_and": _binary(np.bitwise_and),
    "or ior bitwise_or": _binary(np.bitwise_or),
    "addcmul": _multiply_add,
    "addcdiv": _divide_add,
    "lerp": _lerp,
    "where": _where,
    "Tensor.where": lambda input, condition, other: _where(condition, input, other),
    "masked_fill": _masked_fill,
    "dropout dropout1d dropout2d dropout3d": _dropout,
    "to type type_as half bfloat16 float double long int bool astype cast npu_dtype_cast clone contiguous": cast,
}
