"""What the Pass must achieve: a time in proportion to its ops, an absolute time, a gain, or else any proven gain."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from passgate.analysis.timings.ranking import Goal
from passgate.analysis.timings.sample import Average
from passgate.analysis.timings.units import duration
from passgate.language import t
from passgate.task import Context, Settings

from .workload_sizes import working_size


def per_op(context: Context) -> Goal:
    return Goal(context.params["goal.ops"], context.params["goal.seconds"])


def set_goal(context: Context, baseline: Average, ops: float | None) -> dict[str, Any]:
    """`target_us` is for one execution's mean, whichever way the goal was given."""
    goal: dict[str, Any]
    if seconds := context.params["goal.time"]:
        goal = {"kind": "time", "seconds": seconds, "target_us": seconds * 1e6 / max(1, baseline.count)}
    elif gain := context.params["goal.gain"]:
        goal = {"kind": "gain", "gain": gain, "target_us": baseline.mean_us * (1 - gain)}
    elif ops is None and context.history.flow.edit:
        gain = context.params["measure.min_gain"]
        goal = {"kind": "gain", "gain": gain, "target_us": baseline.mean_us * (1 - gain), "first_gain": True}
    else:
        rule = per_op(context)
        target = None if ops is None else rule.target_us(ops)
        goal = {"kind": "ops", "ops": ops, "at_ops": rule.ops, "seconds": rule.seconds, "target_us": target}
    if goal["kind"] != "gain" and (size := working_size(context.params)):
        goal["size"] = size
    return judge_goal(goal, baseline.mean_us, proven_gain=0.0)


def beyond_measured(params: Settings, timings: Mapping[str, Any], growth: Mapping[str, Any]) -> tuple[str, int] | None:
    """The unit and the size that the goal is for, if the workload takes a size and was timed at a smaller one."""
    size, kind, target = working_size(params), timings["goal"]["kind"], params["scale.target"]
    ops = max(timings["functions"].values(), default=0)
    if kind == "ops":
        unit, target = "ops", target or params["goal.ops"]
    else:
        unit = growth.get("unit") or ("ops" if ops else "size")
    if not size or kind == "gain" or not target:
        return None
    return (unit, target) if (ops if unit == "ops" else size) < target else None


def judge_goal(goal: dict[str, Any], mean_us: float, proven_gain: float) -> dict[str, Any]:
    """A gain is met by its proven lower bound, since a time from another day cannot be compared with today's."""
    if goal["kind"] == "gain":
        return goal | {"met": proven_gain > 0 and proven_gain >= goal["gain"]}
    return goal | {"met": None if goal["target_us"] is None else mean_us <= goal["target_us"]}


def describe(goal: dict[str, Any]) -> str:
    if goal["met"] is None or goal.get("first_gain"):
        return t("has no target")
    target = t("a gain of {:.4g}%", 100 * goal["gain"]) if goal["kind"] == "gain" else duration(goal["target_us"])
    if goal["met"] and "size" in goal:
        return t("meets the target of {} at the size measured ({:,})", target, goal["size"])
    return against(goal["met"], target)


def against(met: bool, target: str) -> str:
    return t("meets the target of {}", target) if met else t("misses the target of {}", target)


def size_in_words(unit: str, size: int | None) -> str:
    return t("{:,} ops", size) if unit == "ops" else t("size {:,}", size)
