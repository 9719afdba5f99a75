"""What the Pass must achieve: a time in proportion to its ops, an absolute time, or a gain."""

from __future__ import annotations

from typing import Any

from passgate.analysis.timings.ranking import Goal
from passgate.analysis.timings.sample import Average
from passgate.analysis.timings.units import duration
from passgate.engine.context import Context


def per_op(context: Context) -> Goal:
    return Goal(context.params["goal.ops"], context.params["goal.seconds"])


def set_goal(context: Context, baseline: Average, ops: float | None) -> dict[str, Any]:
    """`target_us` is for one execution's mean, whichever way the goal was given."""
    goal: dict[str, Any]
    if seconds := context.params["goal.time"]:
        goal = {"kind": "time", "seconds": seconds, "target_us": seconds * 1e6 / max(1, baseline.count)}
    elif gain := context.params["goal.gain"]:
        goal = {"kind": "gain", "gain": gain, "target_us": baseline.mean_us * (1 - gain)}
    else:
        rule = per_op(context)
        target = None if ops is None else rule.target_us(ops)
        goal = {"kind": "ops", "ops": ops, "at_ops": rule.ops, "seconds": rule.seconds, "target_us": target}
    return judge_goal(goal, baseline.mean_us, proven_gain=0.0)


def judge_goal(goal: dict[str, Any], mean_us: float, proven_gain: float) -> dict[str, Any]:
    """A gain is met by its proven lower bound, since a time from another day cannot be compared with today's."""
    if goal["kind"] == "gain":
        return goal | {"met": proven_gain >= goal["gain"]}
    return goal | {"met": None if goal["target_us"] is None else mean_us <= goal["target_us"]}


def describe(goal: dict[str, Any]) -> str:
    if goal["met"] is None:
        return "has no target"
    target = f"a gain of {100 * goal['gain']:.4g}%" if goal["kind"] == "gain" else duration(goal["target_us"])
    return f"{'meets' if goal['met'] else 'misses'} the target of {target}"
