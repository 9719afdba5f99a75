"""Decide from paired runs whether a candidate is faster than its baseline, and whether the gain is real."""

from __future__ import annotations

import math
from dataclasses import asdict, replace
from typing import Any

from passgate.analysis.stats.paired import Judgement, plan_pairs, second_look
from passgate.analysis.stats.paired_runs import SIDES, judge_pairs
from passgate.analysis.tables import write_records
from passgate.analysis.timings import false_gains
from passgate.analysis.timings.sample import average
from passgate.analysis.timings.units import duration
from passgate.language import sentences, t
from passgate.task import Context, Fact, Param, digest_of

from ._perf import earlier_measurements, goals
from ._perf.paired_runs import CandidatePairs, Unsound
from ._perf.timing_facts import AVERAGE, GOAL, HOLLOW, ROW

ARGUMENTS = {
    "baseline": Param("step", required=True, help="The baseline's build."),
    "candidate": Param("step", required=True, help="The candidate's build."),
    "timings": Param("step", required=True, help="The step that timed the first baseline."),
    "first_look": Param("step", help="The inconclusive measurement to which this is the second look."),
    "overall": Param("bool", False, help="The baseline is the run's first, so this gain includes earlier rounds'."),
}
FACTS = {
    "verdict": Fact("text", "None if a run was not sound.", values=["faster", "slower", "inconclusive"], nullable=True),
    "baseline_problems": Fact.of(list[str], "What went wrong in the baseline's runs."),
    "hollow": HOLLOW,
    "wrong": Fact("bool", "Whether the candidate crashed, did less or wrote other output, which rejects it for good."),
    "key": Fact("text", "The name under which the pairs are in the journal."),
    "result": Fact("text", "The result in a sentence."),
    "first_result": Fact("text", "That sentence as it was when this candidate was first measured."),
    "pairs": Fact("int", "How many pairs were measured."),
    "gain": Fact("float", "The time saved, as a fraction of the baseline's."),
    "low": Fact("float", "The lower bound on the gain."),
    "high": Fact("float", "The upper bound on the gain."),
    "speedup": Fact("float", "The baseline's time over the candidate's."),
    "detectable": Fact("float", "The smallest gain that would have been called faster."),
    "confidence": Fact("float", "The confidence of each bound."),
    "at_resolution": Fact("bool", "Whether the candidate is too quick for the log to show."),
    "before": replace(AVERAGE, help="The baseline's runs, averaged."),  # not a message
    "after": replace(AVERAGE, help="The candidate's runs, averaged."),  # not a message
    "times_us": Fact.of(list[list[int]], "The Pass's time in each pair: the baseline's, then the candidate's."),
    "rows": Fact("map", "The Pass's row in the last ranking of `baseline` and of `candidate`.", items=ROW),
    "goal": GOAL,
    "clocks_confirm": Fact("bool", "Whether the process's clocks show the saving; none if unclear.", nullable=True),
    "memory_regression": Fact("text", "A sentence on peak memory, if it rose.", nullable=True),
    "outputs_compared": Fact("int", "How many output files were compared."),
    "base": Fact("text", "The digest of the workload and the baseline's source."),
    "sources": Fact("text", "The digest of the workload and both sources."),
    "builds": Fact("text", "The digest of the workload and both builds."),
    "second_look": Fact("bool", "Whether this follows an inconclusive measurement."),
    "repeats": Fact("int", "How often this candidate came back after this verdict."),
    "earlier_runs": Fact("int", "How many other runs could not tell this candidate from its base."),
}


def run(context: Context) -> dict[str, Any]:
    subject = earlier_measurements.Subject.of(context)
    if earlier := earlier_measurements.standing_verdict(context, subject):
        again = t("This candidate was measured before, and that result stands. Change the code to measure again.")
        context.summary = result = sentences([earlier.facts["first_result"], again])
        return earlier.facts | {"repeats": earlier.facts["repeats"] + 1, "result": result}

    # Pairs outlive an interruption, but not a receipt: evidence that is made again is measured again.
    finished = sum("pairs" in receipt.facts for receipt in context.own_receipts())
    key = earlier_measurements.pairs_that_missed(context, subject)
    key = key or digest_of([subject.builds, finished, context.is_evidence])
    runner = CandidatePairs(context, key)
    try:
        with context.alone():
            pairs = runner.measure(_plan(context))
    except Unsound as unsound:
        blamed = "baseline_problems" if unsound.side == "baseline" else "hollow"
        nothing: dict[str, Any] = {"baseline_problems": [], "hollow": [], "verdict": None}
        return nothing | {"wrong": unsound.wrong, blamed: unsound.problems}

    other_runs = earlier_measurements.earlier_runs(context, subject)
    tries = 0 if context.args["overall"] else other_runs + earlier_measurements.earlier_candidates(context, subject)
    further = context.checkpoints(f"{key}/output")
    return {
        **_judge(context, pairs, earlier_measurements.stricter(context.params["measure.confidence"], tries)),
        **asdict(subject),
        "wrong": False,
        "key": key,
        "second_look": bool(context.args["first_look"]),
        "repeats": 0,
        "earlier_runs": other_runs,
        "rows": runner.worst,
        "outputs_compared": len(context.args["timings"].facts["output"]) + (further[-1] if further else 0),
    }


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts.get("wrong"))


def _plan(context: Context) -> int:
    params, reference = context.params, context.args["timings"].facts
    if not context.is_evidence:
        return 1
    if first := context.args["first_look"]:
        return second_look(first.facts["pairs"])
    seconds_per_pair = 2 * reference["average"]["wall_us"] / 1e6
    rule = params["measure.confidence"], params["measure.min_gain"]
    return params["measure.pairs"] or plan_pairs(reference["noise"], seconds_per_pair, params["measure.budget"], *rule)


def _judge(context: Context, pairs: list[false_gains.Pair], confidence: float) -> dict[str, Any]:
    params, reference = context.params, context.args["timings"].facts
    name = reference["pass"]
    baseline, candidate = ([pair[side] for pair in pairs] for side in (0, 1))
    before, after = average(baseline), average(candidate)
    times = [[run.pass_us for run in pair] for pair in pairs]
    judgement = judge_pairs(times, confidence, params["measure.min_gain"], baseline[0].resolution_us / before.total_us)
    # Over the baseline's executions: running the Pass once more, with nothing left to do, would halve its own mean.
    mean_us = after.total_us / reference["average"]["count"]
    earlier = [] if context.args["overall"] else _accepted(context, before=context.step_run.round)
    left = math.prod(1 - facts["low"] for facts in earlier)  # at most, of the first baseline's time
    goal = goals.judge_goal(reference["goal"], mean_us, 1 - left * (1 - judgement.low))
    if goal["met"] and context.args["overall"] and any(not each["goal"]["met"] for each in _accepted(context)[-1:]):
        goal |= {"met": False, "missed_before": True}  # a goal is not measured again until it comes out well
    means = duration(before.mean_us), duration(after.mean_us)
    result = t("{} to {} an execution, {}.", *means, _in_words(judgement, confidence))
    # One pair has no lower bound, so it would miss a goal.gain however large its gain.
    verdict = "" if len(pairs) == 1 and goal["kind"] == "gain" else t("It {goal}.", goal=goals.describe(goal))
    context.summary = sentences([result, verdict])
    rows = [
        {"pair": number, "side": side, **{key: value for key, value in asdict(sample).items() if key != "steps"}}
        for number, pair in enumerate(pairs, 1)
        for side, sample in zip(SIDES, pair, strict=True)
    ]
    write_records(context.out / "pairs.csv", rows)
    checks = (false_gains.moved_work, false_gains.false_timing) if judgement.verdict == "faster" else ()
    return asdict(judgement) | {
        "baseline_problems": [],
        "hollow": [sign for check in checks if (sign := check(pairs, name))],
        "confidence": confidence,
        "at_resolution": any(run.pass_us <= run.resolution_us for run in candidate),
        "result": result,
        "first_result": result,
        "before": asdict(before),
        "after": asdict(after),
        "times_us": times,
        "goal": goal,
        "clocks_confirm": false_gains.clocks_confirm(pairs),
        "memory_regression": false_gains.memory_regression(pairs),
    }


def _accepted(context: Context, before: float = math.inf) -> list[dict[str, Any]]:
    """The measurements that have proven a gain, in the rounds before that one."""
    own = context.step_run
    same = (each for each in context.steps if each.step.task == own.step.task and each is not own and each.holds)
    return [each.facts for each in same if each.round < before and each.facts.get("verdict") == "faster"]


def _in_words(judged: Judgement, confidence: float) -> str:
    change = t("{:.1%} less", judged.gain) if judged.gain >= 0 else t("{:.1%} more", -judged.gain)
    if judged.pairs == 1:
        return t("{} in one pair, which proves nothing", change)
    bounds = t("{:.4g}% bounds on the gain: {:.1%} to {:.1%}", 100 * confidence, judged.low, judged.high)
    if judged.verdict == "inconclusive":
        bounds += t("; a gain under {:.1%} could not be seen", judged.detectable)
    change += t(", {:.2f} times as fast,", judged.speedup) if judged.verdict == "faster" else ""
    return t("{} in {} pairs ({})", change, judged.pairs, bounds)
