"""Which part of the golden belongs to which iteration of a loop."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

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
    whole, shapes = goldens[0].tensor, [tuple(dump.tensor.shape) for dump in dumps]
    shape = tuple(whole.shape)
    if len(goldens) > 1 or shape == shapes[0] or not shape:
        return [golden.tensor for golden in goldens[: len(dumps)]], len(goldens) > len(dumps)
    if all(each == shape[1:] for each in shapes) and shape[0]:
        return [Tensor.of(np.asarray(part)) for part in whole.load()[: len(dumps)]], shape[0] > len(dumps)
    for axis in range(len(shape)) if len(dumps) > 1 else ():
        if all(len(each) == len(shape) and _without(each, axis) == _without(shape, axis) for each in shapes):
            ends = [end for end in accumulate(each[axis] for each in shapes) if end <= shape[axis]]
            if ends:
                return [Tensor.of(part) for part in np.split(whole.load(), ends, axis)[:-1]], ends[-1] < shape[axis]
    return [whole], False


def _without(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]
