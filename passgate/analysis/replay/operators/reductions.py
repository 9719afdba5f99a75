"""Sums, norms, softmax and losses."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from passgate.analysis.replay.operators.elementwise import each
from passgate.analysis.replay.plan import (
    ALL,
    Builder,
    Function,
    Operand,
    Plan,
    Result,
    axes_of,
    norm,
    running_sum,
    uncut,
)


def _reduced(input: Any, axes: tuple[int, ...], forward: Any, gradient: Function | None = None) -> Plan:
    """The functions keep the reduced axes, whether or not the call does."""
    shape = tuple(1 if axis - input.ndim in axes else length for axis, length in enumerate(input.shape))
    return Plan([(input, uncut(axes))], uncut(axes), forward, [gradient], shape)


def _sum(mean: bool) -> Builder:
    def build(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Plan:
        axes = axes_of(dim, input.ndim)
        count = math.prod(input.shape[axis] for axis in axes) if mean else 1

        def forward(x: Any) -> Result:
            return Result(x.sum(axes, keepdims=True) / count, 0, abs(x).sum(axes, keepdims=True) / count)

        plan = _reduced(input, axes, forward, lambda g, x: np.broadcast_to(g / count, x.shape))
        return replace(plan, operands=[(input, ALL)], narrows=True)

    return build


def _reduction(reduce: Function, roundings: float = 1) -> Builder:
    def build(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Plan:
        axes = axes_of(dim, input.ndim)
        return replace(_reduced(input, axes, lambda x: reduce(x, axis=axes, keepdims=True)), roundings=roundings)

    return build


def _extreme(pick: Function, place: Function, pairwise: Function | None) -> Builder:
    def build(input: Any, dim: Any = None, keepdim: bool = False) -> Plan:
        if pairwise and isinstance(dim, Operand):
            return each(pairwise, input, dim)
        source = input.reshaped(input.size) if dim is None else input
        (axis,) = axes_of(dim, source.ndim)

        def places(x: Any) -> Any:
            tied = (x == pick(x, axis, keepdims=True)).sum(axis, keepdims=True) != 1
            return np.where(tied, np.nan, place(x, axis, keepdims=True))

        return _reduced(source, (axis,), [lambda x: pick(x, axis, keepdims=True), places] if pairwise else places)

    return build


def _top(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Plan:
    def forward(x: Any) -> Any:
        return np.take(-np.sort(-x, dim) if largest else np.sort(x, dim), range(k), dim)

    labels = uncut(axes_of(dim, input.ndim))
    return Plan([(input, labels)], labels, [forward if sorted else None])


def _variance(root: bool) -> Builder:
    def build(input: Any, dim: Any = None, unbiased: Any = True, keepdim: bool = False, correction: Any = None) -> Plan:
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        axes, lost = axes_of(dim, input.ndim), int(unbiased) if correction is None else correction
        return _reduced(input, axes, lambda x: (np.std if root else np.var)(x, axes, ddof=lost, keepdims=True))

    return build


def _length(input: Any, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Plan:
    if p not in (2, "fro"):
        raise ValueError(p)
    return _reduction(lambda x, axis, keepdims: norm(x, axis))(input, dim)


def _unit_length(input: Any, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Plan:
    axes = axes_of(dim, input.ndim)

    def forward(x: Any) -> Any:
        return x / np.maximum((abs(x) ** p).sum(axes, keepdims=True) ** (1 / p), eps)

    return Plan([(input, uncut(axes))], uncut(axes), forward, roundings=1.5)


def _cumsum(input: Any, dim: int, *, dtype: Any = None) -> Plan:
    labels = uncut(axes_of(dim, input.ndim))
    return Plan([(input, labels)], labels, lambda x: Result(np.cumsum(x, dim), 0, np.cumsum(abs(x), dim)), narrows=True)


def _log_softmax(x: Any, axis: Any) -> Any:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _log_softmax_gradient(g: Any, x: Any, axis: int) -> Result:
    logs = _log_softmax(x, axis)
    share = np.exp(logs) * g.sum(axis, keepdims=True)
    return Result(g - share, share * np.clip(-logs, 1, 100))  # made from the rounded logarithms


def _softmax(log: bool) -> Builder:
    def build(input: Any, dim: int, _stacklevel: Any = None, dtype: Any = None) -> Plan:
        def forward(x: Any) -> Any:
            return Result(_log_softmax(x, dim), 1) if log else np.exp(_log_softmax(x, dim))

        def gradient(g: Any, x: Any) -> Result:
            if log:
                return _log_softmax_gradient(g, x, dim)
            p = forward(x)
            return Result(p * (g - (g * p).sum(dim, keepdims=True)), p * norm(g * p, dim), p * g)

        labels = uncut(axes_of(int(dim), input.ndim))
        return Plan([(input, labels)], labels, forward, [gradient], narrows=True)

    return build


def _normalise(input: Any, axes: tuple[int, ...], weight: Any, bias: Any, eps: float, centre: bool = True) -> Plan:
    def parts(x: Any) -> tuple[Any, Any, Any]:
        """The normal values, 1 over the deviation, and the mean in deviations. Kernels may round the last two."""
        mean = x.mean(axes, keepdims=True) if centre else 0
        x = x - mean
        inverse = 1 / np.sqrt((x * x).mean(axes, keepdims=True) + eps)
        return x * inverse, inverse, abs(mean * inverse)

    def forward(x: Any, w: Any, b: Any) -> Result:
        (normal, _, shift), w = parts(x), 1 if w is None else w
        return Result(normal * w + (0 if b is None else b), np.maximum(abs(normal), shift) * w)

    def to_input(g: Any, x: Any, w: Any, b: Any) -> Result:
        (normal, inverse, shift), g = parts(x), g if w is None else g * w
        mean, slope = g.mean(axes, keepdims=True) * centre, (g * normal).mean(axes, keepdims=True)
        terms = abs(g) + abs(mean) + abs(slope) * (abs(normal) + shift) + abs(mean * normal) * shift
        return Result((g - mean - normal * slope) * inverse, terms * inverse)

    def to_weight(g: Any, x: Any, w: Any, b: Any) -> Result:
        normal, _, shift = parts(x)
        spread = _spread(g, w)
        # The elements that share a mean share its rounding too.
        total, shared = running_sum(g * normal, spread), (g * shift).sum(tuple({*axes} & {*spread}), keepdims=True)
        return Result(total.value, np.maximum(total.terms, norm(shared, spread)))

    gradients = [to_input, to_weight, lambda g, x, w, b: running_sum(g, _spread(g, b))]
    operands = [(operand, uncut(axes)) for operand in (input, weight, bias)]
    return Plan(operands, uncut(axes), forward, gradients, input.shape, roundings=1 if centre else 1.5)


def _spread(x: Any, operand: Any) -> tuple[int, ...]:
    """The axes of `x` that the operand is broadcast over."""
    return tuple(axis for axis in range(-x.ndim, 0) if -axis > operand.ndim or operand.shape[axis] == 1)


def _layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, cudnn_enable: Any = None
) -> Plan:
    return _normalise(input, tuple(range(-np.size(normalized_shape), 0)), weight, bias, eps)


def _rms_norm(input: Any, normalized_shape: Any, weight: Any = None, eps: float | None = None) -> Plan:
    if eps is None:  # the default depends on the type and on torch's release
        raise ValueError(eps)
    return replace(
        _normalise(input, tuple(range(-np.size(normalized_shape), 0)), weight, None, eps, False), gradients=()
    )


def _group_norm(input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Plan:
    batch, channels, *rest = input.shape
    groups = num_groups, channels // num_groups
    weight, bias = (operand and operand.reshaped(*groups, 1) for operand in (weight, bias))
    return _normalise(input.reshaped(batch, *groups, math.prod(rest)), (-2, -1), weight, bias, eps)


def _instance_norm(
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: Any = 0.1,
    eps: float = 1e-5,
) -> Plan:
    if use_input_stats:
        return replace(_group_norm(input, input.shape[1], weight, bias, eps), composite=True)
    return replace(_batch_norm(input, running_mean, running_var, weight, bias, eps=eps), composite=True)


def _batch_norm(
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: Any = 0.1,
    eps: float = 1e-5,
) -> Plan:
    batch, channels, *rest = input.shape
    input = input.reshaped(batch, channels, math.prod(rest))
    stored = [operand and operand.reshaped(channels, 1) for operand in (weight, bias, running_mean, running_var)]
    if training:
        return _normalise(input, (-3, -1), stored[0], stored[1], eps)

    def gain(w: Any, variance: Any) -> Any:
        return (1 if w is None else w) / np.sqrt(variance + eps)

    def forward(x: Any, w: Any, b: Any, mean: Any, variance: Any) -> Result:
        scaled = (x - mean) * gain(w, variance)
        return Result(scaled + (0 if b is None else b), scaled, mean * gain(w, variance))

    gradients = [
        lambda g, x, w, b, mean, variance: g * gain(w, variance),
        lambda g, x, w, b, mean, variance: running_sum(g * (x - mean) * gain(None, variance), (-3, -1)),
        lambda g, *_: running_sum(g, (-3, -1)),
    ]
    return replace(each(forward, input, *stored, gradients=gradients), shape=input.shape)


def _class_loss(logits: bool) -> Builder:
    def build(
        input: Any,
        target: Any,
        weight: Any = None,
        size_average: Any = None,
        ignore_index: int = -100,
        reduce: Any = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> Plan:
        if target.ndim != input.ndim - 1 or label_smoothing or (size_average, reduce) != (None, None):
            raise ValueError(reduction)
        batch, classes, *rest = input.shape
        picks = target.load().reshape(batch, 1, -1)
        shares = (picks != ignore_index) * (weight.load().astype(float)[picks.clip(0, classes - 1)] if weight else 1.0)
        shares = shares / shares.sum() if reduction == "mean" else shares
        axes = () if reduction == "none" else (0, 2)

        def forward(x: Any, pick: Any, share: Any) -> Result:
            picked = np.take_along_axis(_log_softmax(x, 1) if logits else x, pick.clip(0, classes - 1), 1)
            losses = np.where(share != 0, -picked * share, 0)
            return Result(losses.sum(axes, keepdims=True), np.maximum(abs(losses), share).sum(axes, keepdims=True))

        def to_logs(g: Any, x: Any, pick: Any, share: Any) -> Any:
            return np.where(np.arange(classes)[:, None] == pick, -g * share, 0)

        def to_logits(g: Any, x: Any, pick: Any, share: Any) -> Result:
            return _log_softmax_gradient(to_logs(g, x, pick, share), x, 1)

        labels = ("m", None, "n")
        given = input.reshaped(batch, classes, math.prod(rest)), Operand.of(picks), Operand.of(shares)
        shape, gradient = (1, 1, 1) if axes else picks.shape, to_logits if logits else to_logs
        plan = Plan([(operand, labels) for operand in given], labels, forward, [gradient], shape, roundings=2)
        return replace(plan, composite=True, nodes=[[(to_logs, 0, False)]] * logits)

    return build


def _distance(power: int) -> Builder:
    def build(input: Any, target: Any, size_average: Any = None, reduce: Any = None, reduction: str = "mean") -> Plan:
        if (size_average, reduce) != (None, None) or input.shape != target.shape:
            raise ValueError(reduction)
        count, axes = input.size if reduction == "mean" else 1, () if reduction == "none" else None

        def forward(a: Any, b: Any) -> Any:
            return (abs(a - b) ** power).sum(axes) / count

        gradients = [lambda g, a, b: 2 * g * (a - b) / count, lambda g, a, b: 2 * g * (b - a) / count]
        return each(forward, input, target, gradients=gradients if power == 2 else (), roundings=2)

    return build


OPERATORS: dict[str, Builder] = {  # not a message
    "sum": _sum(False),
    "mean": _sum(True),
    "prod": _reduction(np.prod, 4),
    "amax": _reduction(np.max),
    "amin": _reduction(np.min),
    "any": _reduction(np.any),
    "all": _reduction(np.all),
    "max": _extreme(np.max, np.argmax, np.maximum),
    "min": _extreme(np.min, np.argmin, np.minimum),
    "argmax": _extreme(np.max, np.argmax, None),
    "argmin": _extreme(np.min, np.argmin, None),
    "topk": _top,
    "var": _variance(False),
    "std": _variance(True),
    "norm": _length,
    "vector_norm": lambda input, ord=2, dim=None, keepdim=False: _length(input, ord, dim),
    "normalize": _unit_length,
    "cumsum": _cumsum,
    "softmax": _softmax(False),
    "log_softmax": _softmax(True),
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "npu_rms_norm": lambda input, gamma, epsilon=1e-6: _rms_norm(input, gamma.shape, gamma, epsilon),
    "group_norm": _group_norm,
    "Functional.batch_norm": _batch_norm,
    "Functional.instance_norm": _instance_norm,
    "cross_entropy": _class_loss(True),
    "nll_loss": _class_loss(False),
    "mse_loss": _distance(2),
    "l1_loss": _distance(1),
}
