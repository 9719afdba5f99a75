"""Nodes that onnx's inference lets through and no runtime does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from passgate.analysis.models.graph import Node, Value
from passgate.language import t


def check_fit(op: str, call: Node, outputs: list[Value]) -> None:
    """Raises ValueError with the cause. `call` has passed onnx's inference as the standard operator `op`."""
    if op in _CHECKS and outputs:
        _CHECKS[op](call, outputs[0])


def _sizes(call: Node, index: int) -> tuple[int, ...]:
    return (value.sizes or ()) if (value := call.inputs[index]) else ()


def _reshape(call: Node, after: Value) -> None:
    before = call.inputs[0]
    if before and None not in (before.elements, after.elements) and before.elements != after.elements:
        raise ValueError(t("{} cannot be reshaped to {}", list(before.shape or ()), list(after.shape or ())))


def _channels(given: int, wanted: int) -> None:
    if given != wanted:
        raise ValueError(t("its input has {} channels on axis 1, and its weights take {}", given, wanted))


def _conv(call: Node, _: Value, weight: int = 1) -> None:
    data, kernel = _sizes(call, 0), _sizes(call, weight)
    if not len(data) == len(kernel) > 2:
        return
    _channels(data[1], kernel[1] * call.attributes.get("group", 1))
    if call.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER"):
        return
    axes = len(data) - 2
    pads, dilations = call.attributes.get("pads") or [0] * 2 * axes, call.attributes.get("dilations") or [1] * axes
    padded = [size + pads[axis] + pads[axes + axis] for axis, size in enumerate(data[2:])]
    reach = [(side - 1) * dilation + 1 for side, dilation in zip(kernel[2:], dilations, strict=True)]
    if any(size < needed for size, needed in zip(padded, reach, strict=True)):
        raise ValueError(t("its input is too small: {} with its padding, where the kernel spans {}", padded, reach))


def _conv_transpose(call: Node, _: Value) -> None:
    data, kernel = _sizes(call, 0), _sizes(call, 1)
    if len(data) == len(kernel) > 2:
        _channels(data[1], kernel[0])


def _gemm(call: Node, _: Value) -> None:
    """onnx compares these itself from opset 13."""
    a, b = _sizes(call, 0), _sizes(call, 1)
    if len(a) == len(b) == 2:
        left, right = a[not call.attributes.get("transA")], b[bool(call.attributes.get("transB"))]
        if left != right:
            raise ValueError(t("its inner sizes differ: {} and {}", left, right))


def _gather(call: Node, _: Value) -> None:
    table, indices = _sizes(call, 0), call.inputs[1]
    if table and indices and indices.known is not None and indices.known.size:
        length = table[call.attributes.get("axis", 0)]
        for index in (indices.known.max(), indices.known.min()):
            if not -length <= int(index) < length:
                raise ValueError(t("the index {} is outside an axis of size {}", index, length))


_CHECKS: dict[str, Callable[[Node, Value], None]] = {
    "Conv": _conv,
    "ConvInteger": _conv,
    "ConvTranspose": _conv_transpose,
    "Gather": _gather,
    "Gemm": _gemm,
    "QLinearConv": partial(_conv, weight=3),
    "Reshape": _reshape,
}
