"""Neighbours that might be fused, or run side by side. A profile holds no data flow, so tensor sizes stand in."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from passgate.analysis.npu._config import config, mark
from passgate.analysis.npu._shares import ranked, total
from passgate.analysis.npu._tasks import AI_CPU, CUBE_CORES, Task
from passgate.analysis.npu.model import Share

_LONGEST_CHAIN = 6


def fusion(tasks: Sequence[Task]) -> list[Share]:
    """Each with the time that its tasks take now."""
    runs = (run for stream in _streams(tasks) for run in _fusable(stream))
    return _worthwhile(((" + ".join(task.type for task in run), total(run)) for run in runs), tasks)


def second_stream(tasks: Sequence[Task]) -> list[Share]:
    """Each with the most that overlapping could save."""
    pairs = (pair for stream in _streams(tasks) for pair in _independent(stream))
    return _worthwhile(((f"{one.type} beside {other.type}", min(one.ns, other.ns)) for one, other in pairs), tasks)


def _worthwhile(items: Iterable[tuple[str, int]], tasks: Sequence[Task]) -> list[Share]:
    return [each for each in ranked(items, total(tasks)) if each.share_pct >= mark("candidate_pct")]


def _streams(tasks: Sequence[Task]) -> Iterable[list[Task]]:
    streams = defaultdict(list)
    for task in tasks:
        streams[task.step, task.stream].append(task)
    return streams.values()


@functools.lru_cache(4096)
def _sizes(shapes: str) -> frozenset[int]:
    """Element counts, which a reshape between two tasks does not change."""
    each = (re.findall(r"\d{1,18}", shape)[:16] for shape in shapes.split(";"))
    return frozenset(math.prod(map(int, shape)) for shape in each if shape)


def _feeds(one: Task, other: Task) -> bool | None:
    made, taken = _sizes(one.outputs), _sizes(other.inputs)
    return not made.isdisjoint(taken) if made and taken else None


@functools.lru_cache(4096)
def _fusable_length(types: tuple[str, ...]) -> int:
    def matches(pattern: list[str]) -> bool:
        pairs = zip(pattern, types, strict=False)
        return len(pattern) <= len(types) and all(re.fullmatch(item, name, re.IGNORECASE) for item, name in pairs)

    rules = config()["fusion"]
    chains = [[rules["elementwise"]] * length for length in range(_LONGEST_CHAIN, 1, -1)]
    return next((len(pattern) for pattern in rules["patterns"] + chains if matches(pattern)), 0)


def _fusable(stream: list[Task]) -> Iterator[list[Task]]:
    at = 0
    while at < len(stream):
        run = stream[at : at + 1]
        for task in stream[at + 1 : at + _LONGEST_CHAIN]:
            if _feeds(run[-1], task) is False:
                break
            run.append(task)
        if length := _fusable_length(tuple(task.type for task in run)):
            yield run[:length]
        at += length or 1


def _unit(task: Task) -> str | None:
    return "cube" if task.core in CUBE_CORES else task.core if task.core in ("AI_VECTOR_CORE", AI_CPU) else None


def _independent(stream: list[Task]) -> Iterator[tuple[Task, Task]]:
    """Two tasks that need the same unit would only queue for it."""
    taken, shortest = None, 1000 * mark("second_stream_us")
    for one, other in pairwise(stream):
        units = {_unit(one), _unit(other)} - {None}
        if one is not taken and len(units) == 2 and min(one.ns, other.ns) >= shortest and _feeds(one, other) is False:
            taken = other
            yield one, other
