"""Operators that ONNX's evaluator computes an element at a time, which takes minutes on a real model."""

from __future__ import annotations

import itertools
from typing import Any

import numpy
from onnx.reference.op_run import OpRun
from onnx.reference.ops.op_conv_transpose import ConvTranspose as _SlowConvTranspose


class Erf(OpRun):
    def _run(self, x: Any) -> tuple[Any]:
        from scipy.special import erf

        return (erf(x).astype(x.dtype),)


class ConvTranspose(_SlowConvTranspose):
    def _run(self, x: Any, w: Any, bias: Any = None, **named: Any) -> Any:  # type: ignore[override]
        if named["output_shape"] or named["auto_pad"].startswith("SAME"):
            return super()._run(x, w, bias, **named)  # type: ignore[no-untyped-call]
        (batch, channels, *sides), kernel, groups = x.shape, w.shape[2:], named["group"]
        rank = len(sides)
        strides, dilations = named["strides"] or [1] * rank, named["dilations"] or [1] * rank
        pads, more = named["pads"] or [0] * 2 * rank, named["output_padding"] or [0] * rank
        spans = [(side - 1) * stride + 1 for side, stride in zip(sides, strides, strict=True)]
        full = [span + (k - 1) * d + extra for span, k, d, extra in zip(spans, kernel, dilations, more, strict=True)]
        weights = w.reshape(groups, channels // groups, -1).transpose(0, 2, 1)
        taps = (weights @ x.reshape(batch, groups, channels // groups, -1)).reshape(batch, -1, *kernel, *sides)
        y = numpy.zeros((*taps.shape[:2], *full), x.dtype)
        for tap in itertools.product(*map(range, kernel)):
            axes = zip(tap, dilations, spans, strides, strict=True)
            y[:, :, *(slice(k * d, k * d + span, stride) for k, d, span, stride in axes)] += taps[:, :, *tap]
        y = y[:, :, *(slice(pads[axis], full[axis] - pads[rank + axis]) for axis in range(rank))]
        return (y if bias is None else y + bias.reshape(-1, *[1] * rank),)


KERNELS: list[type[OpRun]] = [ConvTranspose, Erf]
