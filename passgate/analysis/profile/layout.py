"""Places the boxes of a flame graph."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, groupby
from operator import eq, itemgetter
from typing import NamedTuple

from passgate.analysis.profile.model import Stack
from passgate.language import t

MAX_BOXES = 2500
MAX_DEPTH = 100
_THINNEST = 1 / 4000  # of the whole: a third of a pixel, which only zooming shows


class Row(NamedTuple):
    stack: Stack
    before: float
    after: float


_BEFORE, _AFTER = itemgetter(1), itemgetter(2)


@dataclass(frozen=True)
class Box:
    name: str
    depth: int
    start: float
    width: float
    before: float
    after: float


def _box(name: str, depth: int, start: float, rows: list[Row]) -> Box:
    before, after = sum(map(_BEFORE, rows)), sum(map(_AFTER, rows))
    # A stack is as wide as in whichever profile it took longer, so what vanished keeps its place.
    width = sum(map(max, map(_BEFORE, rows), map(_AFTER, rows))) if before else after
    return Box(name, depth, start, width, before, after)


def _callees(parent: Box, rows: list[Row]) -> Iterable[tuple[Box, list[Row]]]:
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    depth = parent.depth
    for row in rows:
        stack = row[0]
        if 0 < depth < len(stack) and stack[depth] == stack[depth - 1]:
            row = row._replace(stack=(stack := _once(stack)))
        if len(stack) > depth:
            groups[stack[depth]].append(row)
    start = parent.start
    for name in sorted(groups):
        box = _box(name, parent.depth + 1, start, groups[name])
        yield box, groups[name]
        start += box.width


def _once(stack: Stack) -> Stack:
    """A function that calls itself is drawn once, or its tower would push what it spends its time on out of view."""
    return tuple(name for name, _ in groupby(stack))


def _merged(rows: Iterable[Row]) -> list[Row]:
    """With one row for the stacks that are the same but for recursion."""
    result = []
    merged: dict[Stack, Row] = {}
    for row in rows:
        if any(map(eq, row.stack, row.stack[1:])):
            stack = _once(row.stack)
            _, before, after = merged.get(stack, (stack, 0, 0))
            merged[stack] = Row(stack, before + row.before, after + row.after)
        else:
            result.append(row)
    result += merged.values()
    return result


def layout(rows: Iterable[Row], *, merge: bool = True) -> tuple[list[Box], bool]:
    """The boxes, root first, and whether any were left out.

    The widest box is opened next, so the cap drops the least telling ones, and no tree of all frames is ever built.
    Only the widths of a difference need `merge`, which copies every recursive stack.
    """
    drawn = _merged(rows) if merge else list(rows)
    root = _box(t("all"), 0, 0, drawn)
    order = count()
    waiting = [(-root.width, next(order), root, drawn)]
    boxes: list[Box] = []
    pruned = False
    while waiting and len(boxes) < MAX_BOXES:
        _, _, box, inside = heapq.heappop(waiting)
        boxes.append(box)
        for callee, group in _callees(box, inside):
            if callee.width < _THINNEST * root.width or callee.depth > MAX_DEPTH:
                pruned = True
            else:
                heapq.heappush(waiting, (-callee.width, next(order), callee, group))
    return sorted(boxes, key=lambda box: (box.depth, box.start)), pruned or bool(waiting)
