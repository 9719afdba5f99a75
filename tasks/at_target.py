"""Run the workload once at the size that matters. That run decides the goal, where a projection only estimates."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Literal

from passgate.analysis.stats.extrapolation import expected_at, size_for
from passgate.analysis.timings.units import duration
from passgate.reports.figures import megabytes
from passgate.task import Context, Fact, Param

from ._perf import free_memory, goals, large_run
from ._perf.large_run import LargeRun
from ._perf.timing_facts import HOLLOW, PASS, PROBLEMS

ARGUMENTS = {
    "timings": Param("step", required=True, help="The step that timed the Passes at one size."),
    "build": Param("step", required=True, help="The build to run."),
    "growth": Param("step", required=True, help="That build's growth, which gives the size and what it will cost."),
    "before": Param("step", help="The baseline's run at the target size, whose work and output this one must match."),
    "baseline": Param("step", help="The build of that run, to run again if the two differ."),
}
Obstacle = Literal["no growth", "no size", "time", "memory", "timeout", "failed"]
FACTS = {
    "problems": PROBLEMS,
    "hollow": HOLLOW,
    "wrong": Fact("bool", "Whether it crashed, did less or wrote other output, which rejects it for good."),
    "pass": PASS,
    "met": Fact("bool", "The verdict of a real run at the target size; none if there is none.", nullable=True),
    "result": Fact("text", "That verdict, or why there is none, in a sentence."),
    "obstacle": Fact.of(Obstacle | None, "Why there is no verdict, although the goal needs one."),
    "unit": Fact("text", "What the target counts.", values=["ops", "size"]),
    "target": Fact("int", "The size that matters.", nullable=True),
    "reached": Fact("int", "The size of the run, in that unit."),
    "us": Fact("float", "The Pass's time there; a lower bound if the run is not complete."),
    "allowed_us": Fact("float", "The time allowed there."),
    "expected_seconds": Fact("float", "How long the whole run was expected to take."),
    "expected_bytes": Fact("float", "Its expected peak memory."),
    "run": Fact.of(LargeRun | None, "The run, with its work and the digests of its output."),
    "reused": Fact("bool", "Whether that run was on the record already."),
    "compared": Fact("bool", "Whether its work and output were held to the baseline's at that size."),
    "keys": Fact.of(list[str], "The digests of the workload and the build, under which the run is found again."),
}

_MEMORY_TO_USE = 0.8


def run(context: Context) -> dict[str, Any]:
    timings, growth = context.args["timings"].facts, context.args["growth"].facts
    facts: dict[str, Any] = {"problems": [], "hollow": [], "wrong": False, "pass": timings["pass"], "met": None}
    facts |= {"obstacle": None, "run": None, "reused": False, "compared": False}
    if not (beyond := goals.beyond_measured(context.params, timings, growth)):
        context.summary = "No further run is needed: the measured size decides the goal."
        return facts | {"result": context.summary, "target": None}

    facts |= {"unit": beyond[0], "target": beyond[1]}
    facts["keys"] = large_run.keys_of(context, context.args["build"], facts["pass"], facts["target"])
    if large := _recall(context, facts) or _measure(context, facts):
        facts |= {"run": asdict(large)} | _verdict(context, facts, large)
        facts |= _against_baseline(context, facts, large)
    context.summary = facts["result"] = _in_words(context, facts)
    return facts


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts["wrong"])


def _recall(context: Context, facts: dict[str, Any]) -> LargeRun | None:
    """A result that is on the record stays, so that a miss is not measured again until it comes out well."""
    for large in large_run.on_record(context, facts["keys"]):
        missed = context.args["before"] and _verdict(context, facts, large)["met"] is False
        no_more_time = large.ending == "timeout" and large.limit >= context.params["scale.budget"]
        if large.ending in ("complete", "crashed") or missed or no_more_time:
            facts["reused"] = True
            return large
    return None


def _baseline(context: Context) -> LargeRun | None:
    recorded = context.args["before"] and context.args["before"].facts.get("run")
    return LargeRun(**recorded) if recorded else None


def _measure(context: Context, facts: dict[str, Any]) -> LargeRun | None:
    """Adds to the facts what the run should cost, or the obstacle to it."""
    growth, baseline = context.args["growth"].facts, _baseline(context)
    work = {int(size): each for size, each in growth.get("work", {}).items()}
    if not work:
        facts["obstacle"] = "no growth"
        return None
    ops = {size: each["largest_ops"] for size, each in work.items()}

    def fitting_size() -> int | None:
        if facts["unit"] == "size":
            return int(facts["target"])
        return size_for(ops, facts["target"]) if growth["unit"] == "ops" else None

    def attempt(size: int | None) -> LargeRun | None:
        facts["obstacle"] = _obstacle(context, facts, work, size) if size else "no size"
        if not size or facts["obstacle"]:
            return None
        context.progress.say(f"One run at size {size:,}: about {facts['expected_seconds']:,.0f} s.")
        expected = baseline.output if baseline and (baseline.ending, baseline.size) == ("complete", size) else None
        return large_run.make(context, context.args["build"], facts["pass"], size, expected)

    large = attempt(baseline.size if baseline else fitting_size())
    if large and large.ending == "complete" and not baseline and _verdict(context, facts, large)["obstacle"]:
        ops[large.size] = large.largest_ops  # it gave too few ops, and is a nearer point to aim from
        if (larger := fitting_size()) and larger > large.size:
            return attempt(larger)
    return large


def _obstacle(context: Context, facts: dict[str, Any], work: dict[int, Any], size: int) -> Obstacle | None:
    baseline = _baseline(context)
    for fact, key in (("expected_seconds", "seconds"), ("expected_bytes", "peak_bytes")):
        facts[fact] = expected_at({each: done[key] for each, done in work.items()}, size)
    # A forecast is rough, and must not excuse a candidate from a run that its baseline has completed.
    known = baseline if baseline and baseline.ending == "complete" else None
    if (known.seconds if known else facts["expected_seconds"]) > context.params["scale.budget"]:
        return "time"
    needed = min(facts["expected_bytes"], known.peak_bytes) if known else facts["expected_bytes"]
    return "memory" if needed > _MEMORY_TO_USE * free_memory.available_bytes() else None


def _verdict(context: Context, facts: dict[str, Any], large: LargeRun) -> dict[str, Any]:
    reached = large.largest_ops if facts["unit"] == "ops" else large.size
    if seconds := context.params["goal.time"]:
        us, allowed = large.total_us, seconds * 1e6
    else:
        us, allowed = large.us, goals.per_op(context).target_us(max(reached, facts["target"]))
    figures = {"reached": reached, "us": us, "allowed_us": allowed}
    if large.ending in ("complete", "timeout", "memory") and us > allowed:
        return figures | {"met": False, "obstacle": None}
    if large.ending == "complete" and reached >= facts["target"]:
        return figures | {"met": True, "obstacle": None}
    obstacles = {"complete": "no size", "timeout": "timeout", "memory": "memory"}
    return figures | {"met": None, "obstacle": obstacles.get(large.ending, "failed")}


def _against_baseline(context: Context, facts: dict[str, Any], large: LargeRun) -> dict[str, Any]:
    """A baseline that cannot take this size only leaves the goal unproven. A candidate must do as well as it did."""
    baseline, at = _baseline(context), f"At size {large.size:,}"
    if not context.args["before"]:
        return {}
    whole = baseline if baseline and baseline.ending == "complete" and baseline.size == large.size else None
    if large.ending in ("crashed", "unsound"):
        if baseline and baseline.ending in ("crashed", "unsound"):
            return {}
        doubt = "" if whole else " The baseline has not completed this size; a larger scale.budget lets it try."
        return {"hollow": [f"{at}:{doubt} {large.error}"], "wrong": bool(whole) and large.ending == "crashed"}
    if not whole:
        return {}
    if large.ending in ("killed", "memory"):
        cause = large.error or "The machine ran short of memory, so the run was stopped."
        problem = f"{at} the baseline's run was complete, and the candidate's is not. {cause}"
        return {"problems": [problem]} if facts["met"] is None else {}
    if large.ending == "timeout":
        took = f"the baseline took {whole.seconds:,.0f} s, and the candidate had not ended after {large.limit:,.0f} s"
        hangs = large.limit > 2 * whole.seconds
        return {"hollow": [f"{at} {took} (scale.budget)."]} if hangs else {}
    found = _differences(whole, large)
    return {"compared": True, "hollow": found, "wrong": bool(found)}


def _differences(baseline: LargeRun, candidate: LargeRun) -> list[str]:
    for key in ("ops", "executions"):
        if (now := getattr(candidate, key)) < (then := getattr(baseline, key)):
            return [f"At size {candidate.size:,} the candidate logged {now:,} {key}, and the baseline {then:,}."]
    return [candidate.difference] if candidate.difference else []


def _in_words(context: Context, facts: dict[str, Any]) -> str:
    def at(size: int) -> str:
        return f"{size:,} ops" if facts["unit"] == "ops" else f"size {size:,}"

    large = facts["run"]
    if facts["met"] is not None:
        took = f"{'' if large['ending'] == 'complete' else 'at least '}{duration(facts['us'])}"
        return (
            f"In a real run at {at(facts['reached'] or facts['target'])}, {facts['pass']} took {took}, and "
            f"{'meets' if facts['met'] else 'misses'} the target of {duration(facts['allowed_us'])}."
            + (" That run of the same build was on the record." if facts["reused"] else "")
        )
    budget = f"scale.budget ({context.params['scale.budget']:,.0f} s)"
    why = {
        "no growth": "growth was not measured. Set scale.sizes, with scale.enabled on",
        "no size": "no size was found that gives a function so many ops",
        "time": f"it would take longer than {budget}: about {facts.get('expected_seconds', 0):,.0f} s",
        "memory": f"it needs more memory than is free: about {megabytes(facts.get('expected_bytes', 0))}"
        if not large
        else "it was stopped when the machine ran short of memory",
        "timeout": f"it did not end within {budget}",
        "failed": f"it failed. {large and large['error'].partition(' The end of ')[0].rstrip('.')}",
    }[facts["obstacle"]]
    return f"The verdict holds only for the size measured. There is no real run at {at(facts['target'])}: {why}."
