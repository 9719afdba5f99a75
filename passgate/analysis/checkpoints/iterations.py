"""Which part of the golden belongs to which iteration of a loop."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, takewhile

import numpy as np

from passgate.analysis.checkpoints.model import Saved
from passgate.analysis.tensors.tensor import Tensor

Side = dict[str, list[Saved]]
"""Each checkpoint's tensors, in the order of their iterations."""


def sides(goldens: Iterable[Saved], dumps: Iterable[Saved]) -> tuple[Side, Side]:
    golden, actual = _by_name(goldens), _by_name(dumps)
    return _folded(golden, actual), _folded(actual, golden)


def _by_name(tensors: Iterable[Saved]) -> Side:
    side: Side = defaultdict(list)
    for saved in sorted(tensors, key=lambda each: each.time):
        side[saved.name].append(saved)
    return dict(side)


def _folded(side: Side, other: Side) -> Side:
    """x_0, x_1, ... become the iterations of x, if the other side knows them only as x.

    It takes the whole series from 0, so that 1_add_2 is never taken for 1_add.
    """
    series: dict[str, list[str]] = defaultdict(list)
    for name in side:
        found = re.fullmatch(r"(.+)_[0-9]+", name)
        if found and name not in other and found[1] in other and found[1] not in side and len(side[name]) == 1:
            series[found[1]].append(name)
    folded = dict(side)
    for stem, names in series.items():
        whole = [f"{stem}_{index}" for index in range(len(names))]
        if len(names) > 1 and set(names) == set(whole):
            folded[stem] = [folded.pop(name)[0] for name in whole]
    return folded


def golden_parts(goldens: list[Saved], dumps: list[Saved]) -> tuple[list[Tensor], bool]:
    """A golden for each iteration, as far as they go, and whether some of the golden is left over.

    One golden may hold all iterations, stacked or joined along an axis. The last block may be a short one.
    """
    shapes = [dump.tensor.shape for dump in dumps]
    parts: list[Tensor] = []
    for golden in goldens:
        if len(parts) == len(dumps):
            return parts, True
        if golden.tensor.shape == shapes[len(parts)]:
            parts.append(golden.tensor)
            continue
        blocks, left_over = _split(golden.tensor, shapes[len(parts) :])
        parts += blocks
        if left_over:
            return parts, True
    return parts, False


def _split(whole: Tensor, shapes: list[tuple[int, ...]]) -> tuple[list[Tensor], bool]:
    shape = whole.shape
    if shape and shape[0] and shapes[0] == shape[1:]:
        return [Tensor.of(part) for part in whole.load()[: len(shapes)]], shape[0] > len(shapes)
    # One dump alone could be any block of the golden, or simply of the wrong shape.
    for axis in range(len(shape)) if len(shapes) > 1 else ():
        if ends := _ends(shape, shapes, axis):
            return [Tensor.of(part) for part in np.split(whole.load(), ends, axis)[:-1]], ends[-1] < shape[axis]
    return [whole], False


def _ends(whole: tuple[int, ...], shapes: list[tuple[int, ...]], axis: int) -> list[int]:
    """Where each block ends along an axis, for as long as the blocks fit."""
    alike = takewhile(lambda each: len(each) == len(whole) and _without(each, axis) == _without(whole, axis), shapes)
    return list(takewhile(lambda end: end <= whole[axis], accumulate(each[axis] for each in alike)))


def _without(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]
