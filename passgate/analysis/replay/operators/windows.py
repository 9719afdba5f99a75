"""Convolution, pooling, resizing and padding."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from passgate.analysis.replay.plan import Builder, Operand, Plan, Result, norm, running_sum, uncut

_LARGEST_MAP = 1 << 22  # elements of the matrix that resizes one axis


def _per_axis(value: Any, count: int) -> list[Any]:
    given = list(value) if isinstance(value, list | tuple) else [value]
    return given * count if len(given) == 1 else given


@dataclass(frozen=True)
class _Windows:
    """A kernel that slides over the last axes."""

    kernel: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    pads: Sequence[tuple[int, int]]

    @classmethod
    def of(cls, kernel: Sequence[int], stride: Any, padding: Any, dilation: Any) -> _Windows:
        count = len(kernel)
        dilation = _per_axis(dilation, count)
        spans = [(size - 1) * step for size, step in zip(kernel, dilation, strict=True)]
        even = [(pad, pad) for pad in _per_axis(0 if padding == "valid" else padding, count)]
        pads = [(span // 2, span - span // 2) for span in spans] if padding == "same" else even
        return cls(kernel, _per_axis(stride, count), dilation, pads)

    def padded(self, x: Any, fill: float = 0) -> Any:
        return np.pad(x, [*[(0, 0)] * (x.ndim - len(self.pads)), *self.pads], constant_values=fill)

    def trimmed(self, x: Any) -> Any:
        lengths = x.shape[-len(self.pads) :]
        return x[(..., *(slice(low, n - high) for (low, high), n in zip(self.pads, lengths, strict=True)))]

    def taps(self, padded: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
        """For each place in the kernel, a view of the elements that meet it."""
        axes = list(zip(padded.shape[-len(self.kernel) :], self.kernel, self.stride, self.dilation, strict=True))
        for tap in np.ndindex(*self.kernel):
            spans = (slice(i * d, n - (k - 1 - i) * d, s) for i, (n, k, s, d) in zip(tap, axes, strict=True))
            yield tap, padded[(..., *spans)]


def _grouped(x: Any, groups: int) -> Any:
    return x.reshape(len(x), groups, x.shape[1] // groups, -1)


def _tap(w: Any, tap: tuple[int, ...], groups: int) -> Any:
    return np.ascontiguousarray(w[(..., *tap)]).reshape(groups, len(w) // groups, -1)


def _convolve(x: Any, w: Any, windows: _Windows, groups: int) -> Result:
    total: Any = 0
    squares: Any = 0
    for tap, view in windows.taps(windows.padded(x)):
        patch = _grouped(view, groups)
        total += _tap(w, tap, groups) @ patch
        squares += np.einsum("ngcp,ngcp->ngp", patch, patch)
    sums = np.sqrt(squares)[:, :, None] * norm(w.reshape(groups, len(w) // groups, -1), -1)
    shape = (len(x), len(w), *view.shape[2:])
    return Result(total.reshape(shape), 0, sums.reshape(shape))


def _spread(g: Any, w: Any, windows: _Windows, groups: int, shape: Sequence[int]) -> Result:
    """The transposed convolution. Kernels round each tap's share, and add the shares in their own type."""
    total, squares = windows.padded(np.zeros((2, *shape), g.dtype))
    for (tap, view), (_, size) in zip(windows.taps(total), windows.taps(squares), strict=True):
        share = (np.swapaxes(_tap(w, tap, groups), 1, 2) @ _grouped(g, groups)).reshape(view.shape)
        view += share
        size += share * share
    terms = np.sqrt(windows.trimmed(squares)) * max(1, math.sqrt(math.prod(windows.kernel)) / 3)
    return Result(windows.trimmed(total), terms)


def _correlate(g: Any, x: Any, w: Any, windows: _Windows, groups: int) -> Result:
    """The gradient of the weight. Kernels may round each sample's share."""
    total, terms, g = np.empty_like(w), np.empty_like(w), _grouped(g, groups)
    for tap, view in windows.taps(windows.padded(x)):
        shares = (g @ np.swapaxes(_grouped(view, groups), 2, 3)).reshape(len(x), *w.shape[:2])
        total[(..., *tap)], terms[(..., *tap)], _ = running_sum(shares, (0,))
    sums = norm(g, (0, 3), False)[..., None] * norm(_grouped(x, groups), (0, 3), False)[:, None]
    return Result(total, terms, sums.reshape(*w.shape[:2], *[1] * len(windows.kernel)))


def _biased(product: Result, bias: Any) -> Result:
    if bias is None:
        return product
    return Result(product.value + bias, np.maximum(abs(product.value), product.terms), product.sums)


def _convolution(
    input: Any, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Plan:
    windows, rest = _Windows.of(weight.shape[2:], stride, padding, dilation), [None] * (weight.ndim - 2)
    if input.ndim != weight.ndim:
        raise ValueError(input.shape)
    # Groups are cut whole. With one group, the input's channels are summed over, and the first takes the bias.
    source, made = ("c", "n") if groups == 1 else ("g", "g")
    firsts = Operand.of(np.arange(input.shape[1]) == 0 if groups == 1 else np.ones(groups, bool))
    bias = bias and bias.reshaped(bias.size, *[1] * len(rest))
    operands = [(input, ("m", source, *rest)), (weight, (made, source if groups == 1 else None, *rest))]
    operands += [(bias, (made, *rest)), (firsts, (source,))]
    gradients = [
        lambda g, x, w, b, first: _spread(g, w, windows, x.shape[1] // w.shape[1], x.shape),
        lambda g, x, w, b, first: _correlate(g, x, w, windows, x.shape[1] // w.shape[1]),
        lambda g, x, w, b, first: g * first[0],
    ]

    def forward(x: Any, w: Any, b: Any, first: Any) -> Result:
        return _biased(_convolve(x, w, windows, x.shape[1] // w.shape[1]), b if b is None else b * first[0])

    return Plan(operands, ("m", made, *rest), forward, gradients, narrows=True)


def _transposed_convolution(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Plan:
    windows, rest = _Windows.of(weight.shape[2:], stride, padding, dilation), [None] * (weight.ndim - 2)
    axes = input.shape[2:], windows.kernel, windows.stride, windows.dilation, windows.pads
    extras = _per_axis(output_padding, len(rest))
    lengths = [(n - 1) * s + (k - 1) * d + 1 - sum(p) + e for n, k, s, d, p, e in zip(*axes, extras, strict=True)]

    def forward(x: Any, w: Any, b: Any) -> Result:
        return _biased(_spread(x, w, windows, groups, (len(x), w.shape[1] * groups, *lengths)), b)

    gradients = [
        lambda g, x, w, b: _convolve(g, w, windows, groups),
        lambda g, x, w, b: _correlate(x, g, w, windows, groups),
        lambda g, x, w, b: g,
    ]
    labels, bias = ("m", None, *rest), bias and bias.reshaped(bias.size, *[1] * len(rest))
    return Plan([(input, labels), (weight, ()), (bias, ())], labels, forward, gradients, narrows=True)


def _count(length: int, span: int, stride: int, pad: int, ceil: bool) -> int:
    """How many windows a pool has. The last may not start in the padding."""
    count = (length + 2 * pad - span + (stride - 1) * ceil) // stride + 1
    return count - ((count - 1) * stride >= length + pad)


def _max_pool(rank: int) -> Builder:
    def build(
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Plan:
        plain = _Windows.of(_per_axis(kernel_size, rank), stride or kernel_size, padding, dilation)
        pads = []
        for n, k, s, d, (pad, _) in zip(input.shape[-rank:], *vars(plain).values(), strict=True):
            span = (k - 1) * d + 1
            pads.append((pad, max(0, (_count(n, span, s, pad, ceil_mode) - 1) * s + span - n - pad)))
        windows = _Windows(plain.kernel, plain.stride, plain.dilation, pads)

        def forward(x: Any) -> Any:
            best: Any = -np.inf
            for _, view in windows.taps(windows.padded(x, -np.inf)):
                best = np.maximum(best, view)
            return best

        def gradient(g: Any, x: Any) -> Result:
            best, padded = forward(x), windows.padded(x, -np.inf)
            g = np.where(sum(view == best for _, view in windows.taps(padded)) > 1, np.nan, g)  # a tie may go any way
            both = np.zeros((2, *padded.shape), g.dtype)
            for (_, view), (_, into) in zip(windows.taps(padded), windows.taps(both), strict=True):
                into += np.where(view == best, [g, abs(g)], 0)
            return Result(*windows.trimmed(both))

        labels = uncut(range(-rank, 0))
        return Plan([(input, labels)], labels, forward, [gradient], composite=rank == 1)

    return build


def _mapped(input: Any, maps: Sequence[Any], roundings: float = 1) -> Plan:
    """An operator that multiplies each of the last axes by a matrix, from old places to new."""

    def apply(x: Any, matrices: Sequence[Any]) -> Result:
        both = np.stack([x, abs(x)])
        for axis, matrix in enumerate(matrices, -len(matrices)):
            both = np.moveaxis(np.moveaxis(both, axis, -1) @ matrix.astype(x.dtype), -1, axis)
        return Result(both[0], both[1] * (roundings > 1), both[1])

    def gradient(g: Any, x: Any) -> Result:
        total = apply(g, [matrix.T for matrix in maps])
        return Result(total.value, total.sums)

    labels = uncut(range(-len(maps), 0))
    plan = [(input, labels)], labels, lambda x: apply(x, maps), [gradient]
    return Plan(*plan, roundings=roundings, composite=True)


def _places(length: int, count: int) -> Any:
    if length * count > _LARGEST_MAP:
        raise ValueError(length)
    return np.arange(length)[:, None]


def _between(length: int, starts: Any, stops: Any) -> Any:
    places = _places(length, len(starts))
    return (places >= starts) & (places < stops)


def _average_pool(rank: int) -> Builder:
    def build(
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Plan:
        maps, settings = [], (_per_axis(each, rank) for each in (kernel_size, stride or kernel_size, padding))
        for n, k, s, pad in zip(input.shape[-rank:], *settings, strict=True):
            starts = np.arange(_count(n, k, s, pad, ceil_mode)) * s - pad
            inside = _between(n, starts, starts + k)
            maps.append(inside / (np.minimum(starts + k, n + pad) - starts if count_include_pad else inside.sum(0)))
        return _mapped(input, maps)

    return build


def _adaptive_pool(rank: int) -> Builder:
    def build(input: Any, output_size: Any) -> Plan:
        maps = []
        for n, count in zip(input.shape[-rank:], _per_axis(output_size, rank), strict=True):
            steps = np.arange(count := count or n)
            inside = _between(n, steps * n // count, -(-(steps + 1) * n // count))
            maps.append(inside / inside.sum(0))
        return _mapped(input, maps)

    return build


def _interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Plan:
    if antialias or mode not in ("nearest", "linear", "bilinear", "trilinear"):
        raise ValueError(mode)
    maps, rank = [], input.ndim - 2
    for n, count, factor in zip(input.shape[2:], _per_axis(size, rank), _per_axis(scale_factor, rank), strict=True):
        steps = np.arange(count := count or math.floor(n * factor))
        ratio, places = 1 / factor if factor and not recompute_scale_factor else n / count, _places(n, count)
        if mode == "nearest":  # torch finds the place in float32
            maps.append(places == np.minimum(np.floor(steps.astype(np.float32) * np.float32(ratio)), n - 1))
        else:
            at = steps * (n - 1) / max(count - 1, 1) if align_corners else (steps + 0.5) * ratio - 0.5
            maps.append(np.maximum(0, 1 - abs(places - at.clip(0, n - 1))))
    return _mapped(input, maps, 1 if mode == "nearest" else 2)


def _pad(input: Any, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Plan:
    pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    kind: Any = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}[mode]
    fill: Any = {"constant_values": value or 0} if mode == "constant" else {}

    def forward(x: Any) -> Any:
        return np.pad(x, [*[(0, 0)] * (x.ndim - len(pairs)), *pairs], kind, **fill)

    labels = uncut(range(-len(pairs), 0))
    return Plan([(input, labels)], labels, forward)


OPERATORS: dict[str, Builder] = {  # not a message
    "conv1d conv2d conv3d": _convolution,
    "conv_transpose1d conv_transpose2d conv_transpose3d": _transposed_convolution,
    **{f"max_pool{rank}d": _max_pool(rank) for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": _average_pool(rank) for rank in (1, 2, 3)},
    **{f"adaptive_avg_pool{rank}d": _adaptive_pool(rank) for rank in (1, 2, 3)},
    "interpolate": _interpolate,
    "pad": _pad,
}
