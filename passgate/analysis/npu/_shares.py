"""Where the compute time goes: by operator type, by core and by conversion."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from passgate.analysis.npu._config import mark
from passgate.analysis.npu._tasks import AI_CPU, CUBE_CORES, Task
from passgate.analysis.npu.model import Cores, Operator, Share

LISTED = 10
MOST_OPERATORS = 500


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 3) if whole else 0.0


def total(tasks: Iterable[Task]) -> int:
    return sum(task.ns for task in tasks)


def ranked(items: Iterable[tuple[str, int]], whole: int) -> list[Share]:
    """Adds up nanoseconds by name, and keeps the largest."""
    times: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for name, ns in items:
        times[name] += ns
        counts[name] += 1
    return [Share(name, counts[name], ns / 1000, percent(ns, whole)) for name, ns in times.most_common(LISTED)]


def of_type(tasks: Sequence[Task], *types: str) -> list[Task]:
    return [task for task in tasks if task.type.lower() in types]


def operators(tasks: Sequence[Task]) -> list[Operator]:
    by_type = defaultdict(list)
    for task in tasks:
        by_type[task.type].append(task)
    whole = total(tasks)
    found = [_operator(name, group, whole) for name, group in by_type.items()]
    return sorted(found, key=lambda each: (-each.total_us, each.type))[:MOST_OPERATORS]


def _operator(name: str, tasks: list[Task], whole: int) -> Operator:
    ns = total(tasks)
    core = ranked(((task.core, task.ns) for task in tasks), ns)[0].name
    pipes = ranked(((task.pipe, task.ns) for task in tasks if task.pipe), ns)
    pipe = pipes[0].name if pipes else None
    ratio = _weighted([(task.pipe_ratio, task.ns) for task in tasks if task.pipe == pipe])
    share = percent(ns, whole)
    return Operator(name, len(tasks), ns / 1000, share, share >= mark("hot_pct"), core, pipe, ratio)


def _weighted(values: Sequence[tuple[float, int]]) -> float | None:
    whole = sum(weight for _, weight in values)
    return round(sum(value * weight for value, weight in values) / whole, 3) if whole else None


def cores(tasks: Sequence[Task], busy_pct: float) -> Cores:
    whole = total(tasks)
    # A zero means that the counter was off, or that the task did no matrix work.
    cube = _weighted([(task.cube_pct, task.ns) for task in tasks if task.cube_pct and task.core in CUBE_CORES])
    few, long = mark("narrow_blocks"), 1000 * mark("narrow_us")
    narrow = (
        (task.type, task.ns)
        for task in tasks
        if 0 < task.blocks <= few and task.ns >= long and task.core.startswith(("AI_", "MIX_")) and task.core != AI_CPU
    )
    return Cores(ranked(((task.core, task.ns) for task in tasks), whole), busy_pct, cube, ranked(narrow, whole))
