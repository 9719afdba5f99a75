"""Where the compute time goes: by operator type, by core and by conversion."""

from __future__ import annotations

from collections.abc import Callable

from pandas import DataFrame

from passgate.analysis.npu._tasks import AI_CPU, CUBE_CORES
from passgate.analysis.npu.model import Cores, Operator, Share
from passgate.analysis.shipped import shipped_data

LISTED = 10
MOST_OPERATORS = 500


def mark(name: str) -> float:
    return float(shipped_data("npu")["marks"][name])


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 3) if whole else 0.0


def total(tasks: DataFrame) -> int:
    return int(tasks.ns.sum())


def totals(tasks: DataFrame, *keys: str) -> DataFrame:
    """The keys, `runs` and `ns` of each group, longest first."""
    groups = tasks.groupby(list(keys), sort=False).agg(runs=("ns", "count"), ns=("ns", "sum"))
    return groups.sort_values("ns", ascending=False, kind="stable").reset_index()


def ranked(tasks: DataFrame, whole: int, *keys: str, name: Callable[..., str] = str) -> list[Share]:
    rows = totals(tasks, *keys).head(LISTED).itertuples(index=False)
    return [Share(name(*key), runs, ns / 1000, percent(ns, whole)) for *key, runs, ns in rows]


def operators(tasks: DataFrame) -> list[Operator]:
    whole, found = total(tasks), []
    core = totals(tasks, "type", "core").drop_duplicates("type").set_index("type").core
    piped = tasks[["type", "busiest", "ns"]].assign(work=tasks.ratio * tasks.ns)[tasks.busiest != ""]
    sums = piped.groupby(["type", "busiest"], sort=False).sum().sort_values("ns", ascending=False, kind="stable")
    pipes = {
        name: (pipe, round(work / ns, 3) if ns else None)
        for name, pipe, ns, work in sums.reset_index().drop_duplicates("type").itertuples(index=False)
    }
    types = totals(tasks, "type").sort_values(["ns", "type"], ascending=[False, True])
    for name, runs, ns in types.head(MOST_OPERATORS).itertuples(index=False):
        share, pipe = percent(ns, whole), pipes.get(name, (None, None))
        found.append(Operator(name, runs, ns / 1000, share, share >= mark("hot_pct"), core[name], *pipe))
    return found


def cores(tasks: DataFrame, busy_pct: float) -> Cores:
    whole = total(tasks)
    # A zero means that the counter was off, or that the task did no matrix work.
    cube = tasks[(tasks.cube_pct > 0) & tasks.core.isin(CUBE_CORES)]
    cube_pct = round(float(cube.cube_pct @ cube.ns) / total(cube), 3) if total(cube) else None
    few = tasks[tasks.blocks.between(1, mark("narrow_blocks")) & (tasks.ns >= 1000 * mark("narrow_us"))]
    narrow = few[few.core.str.startswith(("AI_", "MIX_")) & (few.core != AI_CPU)]
    return Cores(ranked(tasks, whole, "core"), busy_pct, cube_pct, ranked(narrow, whole, "type"))
