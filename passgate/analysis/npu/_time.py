"""A trace along its clock: busy time, gaps and steps. Tasks overlap, so all of it rests on unions of intervals."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from passgate.analysis.npu._config import mark
from passgate.analysis.npu._shares import LISTED, MOST_OPERATORS, percent, ranked, total
from passgate.analysis.npu._tasks import COMMUNICATION, Task, Trace
from passgate.analysis.npu.model import Communication, Gap, Gaps, Pace


def span(tasks: Sequence[Task]) -> int:
    return max(task.end for task in tasks) - tasks[0].start if tasks else 0


def around_gaps(tasks: Sequence[Task]) -> Iterator[tuple[Task, Task]]:
    """For each gap, the task that ended last before it and the one that starts after it."""
    latest = None
    for task in tasks:
        if latest and task.start > latest.end:
            yield latest, task
        if not latest or task.end > latest.end:
            latest = task


def busy(tasks: Sequence[Task]) -> int:
    return span(tasks) - sum(right.start - left.end for left, right in around_gaps(tasks))


def gaps(tasks: Sequence[Task]) -> Gaps:
    found = [(right.start - left.end, left, right) for left, right in around_gaps(tasks)]
    origin, whole, idle = tasks[0].start, span(tasks), sum(ns for ns, _, _ in found)
    tenths = [0] * 10
    for _, left, right in found:
        start, end = 10 * (left.end - origin), 10 * (right.start - origin)
        for tenth in range(start // whole, min(end // whole + 1, 10)):
            tenths[tenth] += min(end, (tenth + 1) * whole) - max(start, tenth * whole)
    return Gaps(
        count=len(found),
        over_1ms=sum(ns > 1_000_000 for ns, _, _ in found),
        largest=[
            Gap(ns / 1000, (left.end - origin) / 1000, left.name, right.name)
            for ns, left, right in heapq.nlargest(LISTED, found, key=lambda gap: gap[0])
        ],
        places=ranked(((f"{left.type} -> {right.type}", ns) for ns, left, right in found), idle),
        tenths_pct=[percent(each, 10 * idle) for each in tenths],
        between_steps_us=sum(ns for ns, left, right in found if left.step != right.step) / 1000,
    )


def communication(trace: Trace) -> Communication:
    tasks = [task for task in trace.tasks if task.core == COMMUNICATION]
    exposed = busy(trace.tasks) - busy(trace.compute)
    types = ranked(((task.type, task.ns) for task in tasks), total(tasks))
    share = percent(exposed, span(trace.tasks))
    return Communication(len(tasks), total(tasks) / 1000, busy(tasks) / 1000, exposed / 1000, share, types)


def pace(trace: Trace) -> Pace:
    by_step = defaultdict(list)
    for task in trace.tasks:
        if task.step:
            by_step[task.step].append(task)
    steps = list(by_step.values()) or [trace.tasks]
    first = None
    if steps[1:] and span(steps[0]) > mark("cold_step") * median(map(span, steps[1:])):
        first = span(steps.pop(0)) / 1000
    computed = [[task for task in step if task.core != COMMUNICATION] for step in steps]
    times: Counter[str] = Counter()
    counts = Counter(task.type for step in computed for task in step)
    for step in computed:
        for task in step:
            times[task.type] += task.ns
    types = times.most_common(MOST_OPERATORS)
    periods = [after[0].start - before[0].start for before, after in pairwise(steps)]
    return Pace(
        label=trace.label,
        rank=trace.rank,
        steps=len(by_step),
        step_us=median(map(span, steps)) / 1000,
        period_us=median(periods) / 1000 if periods else None,
        compute_us=median(map(total, computed)) / 1000,
        first_step_us=first,
        type_us={name: round(ns / 1000 / len(steps), 3) for name, ns in types},
        type_count={name: counts[name] / len(steps) for name, _ in types},
    )
