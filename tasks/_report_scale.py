"""What both reports say of sizes and functions other than the one that the headline is for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from passgate.analysis.timings.ranking import PassRow
from passgate.analysis.timings.units import duration
from passgate.reports import charts
from passgate.task import StepRun, some

from ._perf import goals
from ._report_page import Page

Basis = Literal["workload", "real run", "measured size only"]


@dataclass(frozen=True)
class GoalStatus:
    """Whether a source meets its goal, and what that rests on."""

    met: bool
    basis: Basis
    """`workload` if it takes no size, its size reaches the target, or the goal is for no other size."""
    facts: Mapping[str, Any]
    """Of its step at the target size. Without that step, just the `unit` and the `target`, if there is one."""

    @classmethod
    def of(
        cls, page: Page, timings: StepRun, met: bool | None, growth: Mapping[str, Any], step: StepRun | None
    ) -> GoalStatus:
        """`met` is the verdict at the size measured."""
        if step and step.facts["met"] is not None:
            return cls(step.facts["met"], "real run", step.facts)
        if beyond := goals.beyond_measured(page.context.params, timings.facts, growth):
            return cls(
                bool(met), "measured size only", step.facts if step else {"unit": beyond[0], "target": beyond[1]}
            )
        return cls(bool(met), "workload", {})


def hidden_miss(rows: Iterable[Mapping[str, Any]], goal: Mapping[str, Any]) -> str:
    """A warning that a mean meets its target while one function misses its own; empty if none does."""
    found = [
        f"{row.name} took {duration(row.worst_us)} on {row.worst_function}, which may take {duration(target)}"
        for row in (PassRow(**each) for each in rows)
        if goal["kind"] == "ops" and row.hides_a_miss and (target := row.worst_target_us) is not None
    ]
    return f"The mean hides a function's miss: {some(found, 3)}." if found else ""


def plot(page: Page, series: Sequence[tuple[str, StepRun, str]]) -> str | None:
    """Each series is a label, a growth step and a Pass. They share the last one's target."""
    if not series:
        return None
    facts = series[-1][1].facts
    curves = [
        charts.Curve(label, **step_run.facts["plots"][name])
        for label, step_run, name in series
        if name in step_run.facts["plots"]
        and (step_run.facts["unit"], step_run.facts["time"]) == (facts["unit"], facts["time"])
    ]
    if not curves:
        return None
    by_function = facts["time"] == "us"
    title = (
        page.t("Time of an execution on the largest function", "最大函数上的单次执行耗时")
        if by_function
        else page.t("Time in a run", "每次运行的耗时")
    ) + page.t(" (a dot for each run; log scales)", "（每个点是一次运行；对数坐标）")
    allowed = facts["allowed_us"]
    label = page.t("Target {}", "目标 {}", duration(allowed)) if allowed else ""
    target = charts.Target(facts["target"], allowed, by_function, label) if facts["target"] else None
    axis = page.t("ops", "算子数") if facts["unit"] == "ops" else page.t("size", "规模")
    return page.draw("growth.svg", charts.growth(curves, title, axis, target))


def rows_of(stages: Sequence[tuple[str, StepRun]]) -> list[dict[str, Any]]:
    """The optimised Pass's row at each stage."""
    return [
        row | {"label": label}
        for label, step_run in stages
        for row in step_run.facts["passes"]
        if row["name"] == step_run.facts["pass"]
    ]
