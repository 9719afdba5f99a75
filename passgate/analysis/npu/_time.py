"""A trace along its clock: busy time, gaps and steps. Tasks overlap, so all of it rests on unions of intervals."""

from __future__ import annotations

from itertools import pairwise

import numpy
from pandas import DataFrame

from passgate.analysis.npu._shares import LISTED, MOST_OPERATORS, mark, percent, ranked, total, totals
from passgate.analysis.npu._tasks import COMMUNICATION, Trace
from passgate.analysis.npu.model import Communication, Gap, Gaps, Pace


def span(tasks: DataFrame) -> int:
    return int(tasks.end.max() - tasks.start.min()) if len(tasks) else 0


def around_gaps(tasks: DataFrame) -> DataFrame:
    """For each gap: its `start`, `end` and `ns`, and the rows of the tasks on its `left` and `right`."""
    starts, reach = tasks.start.to_numpy(), tasks.end.cummax().to_numpy()
    right = numpy.flatnonzero(starts[1:] > reach[:-1]) + 1
    start, end = reach[right - 1], starts[right]
    return DataFrame({"start": start, "end": end, "ns": end - start, "left": reach.searchsorted(start), "right": right})


def busy(tasks: DataFrame) -> int:
    return span(tasks) - total(around_gaps(tasks))


def gaps(tasks: DataFrame) -> Gaps:
    found, origin = around_gaps(tasks), int(tasks.start.min())
    for column in ("name", "type", "step"):
        for side in ("left", "right"):
            found[f"{side}_{column}"] = tasks[column].to_numpy()[found[side]]
    idle, start, end = total(found), found.start - origin, found.end - origin
    idle_until = [float((end.clip(upper=at) - start.clip(upper=at)).sum()) for at in numpy.linspace(0, span(tasks), 11)]
    largest = found.sort_values("ns", ascending=False, kind="stable")[["ns", "start", "left_name", "right_name"]]
    return Gaps(
        count=len(found),
        over_1ms=int((found.ns > 1_000_000).sum()),
        largest=[Gap(ns / 1000, (at - origin) / 1000, *names) for _, ns, at, *names in largest[:LISTED].itertuples()],
        places=ranked(found, idle, "left_type", "right_type", name="{} -> {}".format),
        tenths_pct=[percent(after - before, idle) for before, after in pairwise(idle_until)],
        between_steps_us=total(found[found.left_step != found.right_step]) / 1000,
    )


def communication(trace: Trace) -> Communication:
    tasks = trace.tasks[trace.tasks.core == COMMUNICATION]
    exposed = busy(trace.tasks) - busy(trace.compute)
    share, types = percent(exposed, span(trace.tasks)), ranked(tasks, total(tasks), "type")
    return Communication(len(tasks), total(tasks) / 1000, busy(tasks) / 1000, exposed / 1000, share, types)


def pace(trace: Trace) -> Pace:
    steps = trace.tasks.groupby("step", sort=False).agg({"start": "min", "end": "max"})
    marked = steps.drop("", errors="ignore")
    steps, first = marked if len(marked) else steps, None
    spans = steps.end - steps.start
    if len(steps) > 1 and spans.iloc[0] > mark("cold_step") * spans.iloc[1:].median():
        first, steps, spans = int(spans.iloc[0]) / 1000, steps.iloc[1:], spans.iloc[1:]
    computed = trace.compute.loc[trace.compute.step.isin(steps.index), ["step", "type", "ns"]]
    types = list(totals(computed, "type").head(MOST_OPERATORS).itertuples(index=False))
    return Pace(
        label=trace.label,
        rank=trace.rank,
        steps=len(marked),
        step_us=float(spans.median()) / 1000,
        period_us=float(numpy.median(numpy.diff(steps.start))) / 1000 if len(steps) > 1 else None,
        compute_us=float(computed.groupby("step").ns.sum().reindex(steps.index, fill_value=0).median()) / 1000,
        first_step_us=first,
        type_us={name: round(ns / 1000 / len(steps), 3) for name, _, ns in types},
        type_count={name: runs / len(steps) for name, runs, _ in types},
    )
