"""Run the workload once at the size that matters. That run decides the goal, where a projection only estimates."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Literal

from passgate.analysis.stats.extrapolation import expected_at, size_for
from passgate.analysis.timings.units import duration
from passgate.language import phrase, sentences, t
from passgate.reports.figures import megabytes
from passgate.task import Context, Fact, Param, cause_of

from ._perf import free_memory, goals, large_run
from ._perf.large_run import LargeRun
from ._perf.size_sweeps import less_work
from ._perf.timing_facts import HOLLOW, PASS, PROBLEMS

ARGUMENTS = {
    "timings": Param("step", required=True, help="The step that timed the Passes at one size."),
    "build": Param("step", required=True, help="The build to run."),
    "growth": Param("step", required=True, help="That build's growth, which gives the size and what it will cost."),
    "before": Param("step", help="The baseline's run at the target size, whose work and output this one must match."),
    "baseline": Param("step", help="The build of that run, to run again if the two differ."),
}
Obstacle = Literal["no growth", "no size", "time", "memory", "timeout", "failed"]  # not a message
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
        context.summary = t("No further run is needed: the measured size decides the goal.")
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
        facts["obstacle"] = "no growth"  # not a message
        return None
    ops = {size: each["largest_ops"] for size, each in work.items()}

    def fitting_size() -> int | None:
        if facts["unit"] == "size":
            return int(facts["target"])
        return size_for(ops, facts["target"]) if growth["unit"] == "ops" else None

    def attempt(size: int | None) -> LargeRun | None:
        facts["obstacle"] = _obstacle(context, facts, work, size) if size else "no size"  # not a message
        if not size or facts["obstacle"]:
            return None
        context.progress.say(t("One run at size {:,}: about {:,.0f} s.", size, facts["expected_seconds"]))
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
    obstacles = {"complete": "no size", "timeout": "timeout", "memory": "memory"}  # not a message
    return figures | {"met": None, "obstacle": obstacles.get(large.ending, "failed")}


def _against_baseline(context: Context, facts: dict[str, Any], large: LargeRun) -> dict[str, Any]:
    """A baseline that cannot take this size only leaves the goal unproven. A candidate must do as well as it did."""
    baseline = _baseline(context)
    if not context.args["before"]:
        return {}
    whole = baseline if baseline and baseline.ending == "complete" and baseline.size == large.size else None
    if large.ending in ("crashed", "unsound"):
        if baseline and baseline.ending in ("crashed", "unsound"):
            return {}
        doubt = "" if whole else t("The baseline has not completed this size; a larger scale.budget lets it try.")
        sign = t("At size {:,}: {}", large.size, sentences([doubt, large.error]))
        return {"hollow": [sign], "wrong": bool(whole) and large.ending == "crashed"}
    if not whole:
        return {}
    if large.ending in ("killed", "memory"):
        cause = large.error or t("The machine ran short of memory, so the run was stopped.")
        problem = t("At size {:,} the baseline's run was complete, and the candidate's is not. {}", large.size, cause)
        return {"problems": [problem]} if facts["met"] is None else {}
    if large.ending == "timeout":
        took = phrase("At size {:,} the baseline took {:,.0f} s, and the candidate had not ended after {:,.0f} s ({}).")
        hangs = large.limit > 2 * whole.seconds
        return {"hollow": [t(took, large.size, whole.seconds, large.limit, "scale.budget")]} if hangs else {}
    found = less_work(large.size, asdict(whole), asdict(large)) or list(filter(None, [large.difference]))
    return {"compared": True, "hollow": found, "wrong": bool(found)}


def _in_words(context: Context, facts: dict[str, Any]) -> str:
    large, budget = facts["run"], context.params["scale.budget"]
    if facts["met"] is not None:
        took = duration(facts["us"]) if large["ending"] == "complete" else t("at least {}", duration(facts["us"]))
        at = goals.size_in_words(facts["unit"], facts["reached"] or facts["target"])
        verdict = goals.against(facts["met"], duration(facts["allowed_us"]))
        reused = t("That run of the same build was on the record.") if facts["reused"] else ""
        return sentences([t("In a real run at {}, {} took {}, and {}.", at, facts["pass"], took, verdict), reused])
    seconds, needed = facts.get("expected_seconds", 0), megabytes(facts.get("expected_bytes", 0))
    why = {  # not a message
        "no growth": t("growth was not measured. Set scale.sizes, with scale.enabled on."),
        "no size": t("no size was found that gives a function so many ops."),
        "time": t("it would take longer than scale.budget ({:,.0f} s): about {:,.0f} s.", budget, seconds),
        "memory": t("it was stopped when the machine ran short of memory.")
        if large
        else t("it needs more memory than is free: about {}.", needed),
        "timeout": t("it did not end within scale.budget ({:,.0f} s).", budget),
        "failed": t("it failed. {}", cause_of(large["error"]) if large else ""),
    }[facts["obstacle"]]
    at = goals.size_in_words(facts["unit"], facts["target"])
    return t("The verdict holds only for the size measured. There is no real run at {}: {}", at, why)
