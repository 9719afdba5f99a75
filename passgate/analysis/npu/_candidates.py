"""Neighbours that might be fused, or run side by side. A profile holds no data flow, so tensor sizes stand in."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pandas import DataFrame

from passgate.analysis.npu._shares import mark, ranked, total
from passgate.analysis.npu._tasks import AI_CPU, CUBE_CORES
from passgate.analysis.npu.model import Share
from passgate.analysis.shipped import shipped_data
from passgate.language import phrase, t

_LONGEST_CHAIN = 6


class Task(NamedTuple):
    type: str
    core: str
    inputs: str
    outputs: str
    ns: int


def candidates(tasks: DataFrame) -> tuple[list[Share], list[Share]]:
    """For fusion, each with the time that its tasks take now; for a second stream, with the most that it could save."""
    rows = list(map(Task, *(tasks[column].tolist() for column in Task._fields)))
    streams = [[rows[at] for at in each] for each in tasks.groupby(["step", "stream"], sort=False).indices.values()]
    runs = (run for stream in streams for run in _fusable(stream))
    fused = [(" + ".join(task.type for task in run), sum(task.ns for task in run)) for run in runs]
    pairs = [(one.type, other.type, min(one.ns, other.ns)) for stream in streams for one, other in _independent(stream)]
    beside = functools.partial(t, phrase("{} beside {}"))
    fusion = ranked(DataFrame(fused, columns=["types", "ns"]), total(tasks), "types")
    parallel = ranked(DataFrame(pairs, columns=["one", "other", "ns"]), total(tasks), "one", "other", name=beside)
    least = mark("candidate_pct")
    return [each for each in fusion if each.share_pct >= least], [each for each in parallel if each.share_pct >= least]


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

    rules = shipped_data("npu")["fusion"]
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
