"""Passes ranked by time, and judged against a target that grows with the function."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass

from passgate.analysis.timings.model import Execution, Timings
from passgate.errors import InputError
from passgate.language import sentences, t


@dataclass(frozen=True)
class Goal:
    """A Pass may take `seconds` on a function of `ops` operations, and in proportion on others."""

    ops: int = 200_000
    seconds: float = 20.0

    def __post_init__(self) -> None:
        if not (1 <= self.ops <= 1e15 and 0 < self.seconds <= 1e15):
            cause = t("a target of {} s for {} ops makes no sense.", self.seconds, self.ops)
            raise InputError(sentences([cause, t("Give two positive, finite numbers.")]))

    def target_us(self, ops: float) -> float:
        return ops * self.seconds * 1e6 / self.ops


@dataclass(frozen=True)
class PassRow:
    """The `worst_` fields tell of the execution that stands worst against its own target, which a mean can hide."""

    name: str
    count: int
    total_us: int
    mean_us: float
    min_us: int
    max_us: int
    share_pct: float
    ops: float | None
    target_us: float | None
    meets_target: bool | None
    worst_function: str
    worst_us: int
    worst_ops: int | None
    worst_target_us: float | None

    @property
    def hides_a_miss(self) -> bool:
        """The mean meets its target, and one function misses its own."""
        return bool(self.meets_target) and self.worst_target_us is not None and self.worst_us > self.worst_target_us


@dataclass(frozen=True)
class StepRow:
    """`share_pct` is of the Pass's own total. Timers may nest, so shares need not add up to 100."""

    step: str
    count: int
    total_us: int
    mean_us: float
    share_pct: float


def rank(timings: Timings, goal: Goal | None = None) -> list[PassRow]:
    """One row per Pass, the largest total first. Not with pandas, whose import takes longer than reading most logs."""
    by_name: dict[str, list[Execution]] = defaultdict(list)
    for execution in timings.executions:
        by_name[execution.name].append(execution)
    all_us = timings.logged_us
    rows = [_row(executions, timings, goal or Goal(), all_us) for executions in by_name.values()]
    return sorted(rows, key=lambda row: (-row.total_us, row.name))


def _row(executions: list[Execution], timings: Timings, goal: Goal, all_us: int) -> PassRow:
    name, sizes = executions[0].name, timings.functions
    times = [execution.us for execution in executions]
    sized = [execution for execution in executions if execution.function in sizes]
    sized_times = times if len(sized) == len(times) else [execution.us for execution in sized]
    counts = [sizes[execution.function] for execution in sized]
    ops = target_us = meets_target = None
    if sized:
        ops = _mean(counts)
        target_us = goal.target_us(ops)
        per_op = [us / count if count else math.inf for us, count in zip(sized_times, counts, strict=True)]
        worst = sized[per_op.index(max(per_op))]
        if not timings.spoilers(name):
            # Quick runs on functions with no op count lower the mean and not the target, so they must not decide.
            meets_target = max(_mean(times), _mean(sized_times)) <= target_us
    else:
        worst = max(executions, key=lambda execution: execution.us)
    worst_ops = sizes.get(worst.function)
    return PassRow(
        name=name,
        count=len(times),
        total_us=sum(times),
        mean_us=_mean(times),
        min_us=min(times),
        max_us=max(times),
        share_pct=_percent(sum(times), all_us),
        ops=ops,
        target_us=target_us,
        meets_target=meets_target,
        worst_function=worst.function,
        worst_us=worst.us,
        worst_ops=worst_ops,
        worst_target_us=None if worst_ops is None else goal.target_us(worst_ops),
    )


def step_totals(timings: Timings, pass_name: str) -> list[StepRow]:
    """The timers inside one Pass, the largest total first."""
    readings = [(timer.step, float(timer.us)) for timer in timings.steps if timer.pass_name == pass_name]
    if not readings:
        return []
    import pandas

    steps = pandas.DataFrame(readings, columns=["step", "us"]).groupby("step").us.agg(["count", "sum", "mean"])
    rows, pass_us = steps.sort_values("sum", ascending=False, kind="stable").itertuples(), timings.total_us(pass_name)
    return [StepRow(step, count, round(us), mean, _percent(us, pass_us)) for step, count, us, mean in rows]


def _mean(values: list[int]) -> float:
    return sum(values) / len(values)  # `statistics` takes longer to import than most logs to read


def _percent(part: float, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
