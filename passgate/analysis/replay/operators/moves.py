"""Operators that only move elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from passgate.analysis.replay.operators.elementwise import each
from passgate.analysis.replay.plan import ALL, WHOLE, Builder, Function, Plan, Result, axes_of, uncut


def _listed(given: Sequence[Any]) -> list[Any]:
    return list(given[0]) if len(given) == 1 and isinstance(given[0], list) else list(given)


def _reshape(input: Any, *_: Any, **__: Any) -> Plan:
    return Plan([(input.reshaped(input.size), ALL)], ALL, lambda x: x, [lambda g, x: g], (input.size,))


def _permute(input: Any, *order: Any, dims: Any = None) -> Plan:
    axes = axes_of(dims or _listed(order), input.ndim)
    return Plan([(input, ALL)], axes, lambda x: x.transpose(axes), [lambda g, x: g.transpose(np.argsort(axes))])


def _transpose(input: Any, dim0: int = 0, dim1: int = -1) -> Plan:
    order = list(range(input.ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return _permute(input, order)


def _concatenate(tensors: Sequence[Any], dim: int = 0) -> Plan:
    (axis,) = axes_of(dim, max(operand.ndim for operand in tensors))
    ends = np.cumsum([0, *(operand.shape[axis] if operand.size else 0 for operand in tensors)])

    def gradient(place: int, g: Any, *_: Any) -> Any:
        return np.take(g, range(ends[place], ends[place + 1]), axis)

    def forward(*parts: Any) -> Any:
        return np.concatenate([part for part in parts if part.size], axis)

    gradients = [partial(gradient, place) for place in range(len(tensors))]
    return Plan([(operand, uncut([axis])) for operand in tensors], uncut([axis]), forward, gradients)


def _stack(tensors: Sequence[Any], dim: int = 0) -> Plan:
    at = dim % (tensors[0].ndim + 1)
    return _concatenate([one.reshaped(*one.shape[:at], 1, *one.shape[at:]) for one in tensors], at)


def _along(input: Any, dim: Any, forward: Function | Sequence[Function]) -> Plan:
    labels = uncut(axes_of(dim, input.ndim))
    return Plan([(input, labels)], labels, forward)


def _split(input: Any, split_size: Any, dim: int = 0) -> Plan:
    length = input.shape[dim]
    ends = np.cumsum([0, *split_size]) if isinstance(split_size, list) else [*range(0, length, split_size), length]
    return _along(
        input, dim, [partial(np.take, indices=range(*ends[n : n + 2]), axis=dim) for n in range(len(ends) - 1)]
    )


def _gather(input: Any, dim: int, index: Any) -> Plan:
    def forward(x: Any, picks: Any) -> Any:
        spans = [slice(length) for length in picks.shape]
        spans[dim] = slice(None)
        return np.take_along_axis(x[tuple(spans)], picks, dim)

    return Plan([(input, WHOLE), (index, WHOLE)], WHOLE, forward)


def _index_add(input: Any, dim: int, index: Any, source: Any, *, alpha: Any = 1) -> Plan:
    def forward(x: Any, parts: Any) -> Result:
        both = np.stack([np.moveaxis(each, dim, 0) for each in (x, abs(x))], 1)
        added = np.moveaxis(alpha * parts, dim, 0)
        np.add.at(both, index.load().reshape(-1), np.stack([added, abs(added)], 1))
        return Result(*(np.moveaxis(both[:, n], 0, dim) for n in (0, 1)))

    labels = uncut(axes_of(dim, input.ndim))
    return Plan([(input, labels), (source, labels)], labels, forward, roundings=2)


def _unbind(input: Any, dim: int = 0) -> Plan:
    kept = [1 if axis == dim % input.ndim else length for axis, length in enumerate(input.shape)]
    return replace(_split(input, 1, dim), shape=tuple(kept))


def _repeat_each(input: Any, repeats: int, dim: int) -> Plan:
    return _along(input, dim, partial(np.repeat, repeats=int(repeats), axis=dim))


OPERATORS: dict[str, Builder] = {  # not a message
    "reshape reshape_as view view_as flatten unflatten squeeze unsqueeze ravel": _reshape,
    "expand expand_as broadcast_to": lambda input, *_, **__: each(lambda x: x, input, gradients=[lambda g, x: g]),
    "permute": _permute,
    "transpose swapaxes swapdims t": _transpose,
    "cat concat concatenate": _concatenate,
    "stack": _stack,
    "split split_with_sizes": _split,
    "chunk": lambda input, chunks, dim=0: _split(input, -(-input.shape[dim] // chunks), dim),
    "unbind": _unbind,
    "index_add": _index_add,
    "gather": _gather,
    "index_select": lambda input, dim, index: _along(input, dim, lambda x: np.take(x, index.load().reshape(-1), dim)),
    "repeat_interleave": _repeat_each,
    "repeat tile": lambda input, *counts: _along(input, None, lambda x: np.tile(x, _listed(counts))),
    "flip": lambda input, dims: _along(input, dims, lambda x: np.flip(x, dims)),
    "roll": lambda input, shifts, dims=None: _along(input, dims, lambda x: np.roll(x, shifts, dims)),
    "tril": lambda input, diagonal=0: _along(input, [-2, -1], lambda x: np.tril(x, diagonal)),
    "triu": lambda input, diagonal=0: _along(input, [-2, -1], lambda x: np.triu(x, diagonal)),
}
