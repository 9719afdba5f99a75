"""Common operators in numpy, with torch's argument names. A call that does not fit one is not replayed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def _axes(dim: Any) -> Any:
    return tuple(dim) or None if isinstance(dim, list) else dim


def _reduction(reduce: Callable[..., Any]) -> Callable[..., Any]:
    def run(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
        return reduce(input, axis=_axes(dim), keepdims=keepdim)

    return run


def _variance(input: Any, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None) -> Any:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    return np.var(input, axis=_axes(dim), ddof=int(unbiased) if correction is None else correction, keepdims=keepdim)


def _log_softmax(input: Any, dim: int, _stacklevel: Any = None, dtype: Any = None) -> Any:
    shifted = input - input.max(dim, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))


def _layer_norm(input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    axes = tuple(range(-np.size(normalized_shape), 0))
    normal = (input - input.mean(axes, keepdims=True)) / np.sqrt(input.var(axes, keepdims=True) + eps)
    return normal * (1 if weight is None else weight) + (0 if bias is None else bias)


def _unary(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda input: function(input)


_SPELLINGS: dict[str, Callable[..., Any]] = {  # not a message
    **{name: _unary(getattr(np, name)) for name in ("exp", "exp2", "expm1", "sinh", "cosh", "tanh", "sqrt", "square")},
    **{name: _unary(getattr(np, name)) for name in ("log", "log2", "log10", "log1p", "reciprocal", "abs")},
    **{name: _reduction(getattr(np, name)) for name in ("sum", "mean", "prod")},
    "rsqrt": lambda input: 1 / np.sqrt(input),
    "sigmoid": lambda input: 1 / (1 + np.exp(-input)),
    "silu": lambda input, inplace=False: input / (1 + np.exp(-input)),
    "relu": lambda input, inplace=False: np.maximum(input, 0),
    "add iadd radd": lambda input, other, *, alpha=1: input + alpha * other,
    "sub isub subtract": lambda input, other, *, alpha=1: input - alpha * other,
    "rsub": lambda input, other: other - input,
    "mul imul rmul multiply": lambda input, other: input * other,
    "div idiv truediv itruediv divide truedivide": lambda input, other: np.divide(input, other),
    "rtruediv rdiv": lambda input, other: np.divide(other, input),
    "pow ipow": lambda input, exponent: np.power(input, exponent),
    "matmul mm bmm mv dot": lambda input, other: input @ other,
    "addmm baddbmm": lambda input, mat1, mat2, *, beta=1, alpha=1: beta * input + alpha * (mat1 @ mat2),
    "linear": lambda input, weight, bias=None: input @ weight.T + (0 if bias is None else bias),
    "cumsum": lambda input, dim, *, dtype=None: np.cumsum(input, dim),
    "var": _variance,
    "std": lambda *given, **named: np.sqrt(_variance(*given, **named)),
    "softmax": lambda *given, **named: np.exp(_log_softmax(*given, **named)),
    "logsoftmax": _log_softmax,
    "layernorm": _layer_norm,
    "to type typeas half bfloat16 float astype cast npudtypecast": lambda input, *_, **__: input,
}
FORWARD = {name: function for names, function in _SPELLINGS.items() for name in names.split()}

# The gradient for the first argument, from the incoming gradient and the forward call's arguments.
BACKWARD: dict[str, Callable[..., Any]] = {
    "exp": lambda gradient, input: gradient * np.exp(input),
    "log": lambda gradient, input: gradient / input,
    "sqrt": lambda gradient, input: gradient / (2 * np.sqrt(input)),
    "rsqrt": lambda gradient, input: -0.5 * gradient * input**-1.5,
    "reciprocal": lambda gradient, input: -gradient / input**2,
    "pow": lambda gradient, input, exponent: gradient * exponent * input ** (exponent - 1),
    "mul": lambda gradient, input, other: gradient * other,
    "div": lambda gradient, input, other: gradient / other,
    "truediv": lambda gradient, input, other: gradient / other,
}
