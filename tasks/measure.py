"""Decide from paired runs whether a candidate is faster than its baseline, and whether the gain is real."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

from passgate.analysis.stats.paired import Judgement, judge, plan_pairs, second_look
from passgate.analysis.tables import write_records
from passgate.analysis.timings import false_gains
from passgate.analysis.timings.sample import average
from passgate.analysis.timings.units import duration
from passgate.task import Context, Fact, Param, digest_of

from ._perf import earlier_measurements, goals
from ._perf.paired_runs import Pairs, Unsound
from ._perf.timing_facts import GOAL, HOLLOW, ROW, averaged

ARGUMENTS = {
    "baseline": Param("step", required=True, help="The baseline's build."),
    "candidate": Param("step", required=True, help="The candidate's build."),
    "timings": Param("step", required=True, help="The step that timed the first baseline."),
    "first_look": Param("step", help="The inconclusive measurement to which this is the second look."),
    "overall": Param(
        "bool", False, help="The baseline is the run's first, so earlier rounds' gains are part of this one."
    ),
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
    "before": averaged("The baseline's runs, averaged."),
    "after": averaged("The candidate's runs, averaged."),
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
        result = f"{earlier.facts['first_result']} This same candidate was measured before, and noise gets no new try."
        context.summary = result
        return earlier.facts | {"repeats": earlier.facts["repeats"] + 1, "result": result}

    # Pairs outlive an interruption, but not a receipt: evidence that is made again is measured again.
    receipts = context.history.receipts
    finished = sum(receipt.step == context.step_run.step.id and "pairs" in receipt.facts for receipt in receipts)
    key = earlier_measurements.pairs_that_missed(context, subject) or digest_of(
        [subject.builds, finished, context.is_evidence]
    )
    runner = Pairs(context, key)
    try:
        with context.alone():
            pairs = runner.measure(_plan(context))
    except Unsound as unsound:
        blamed = "baseline_problems" if unsound.side == "baseline" else "hollow"
        return {
            "baseline_problems": [],
            "hollow": [],
            "verdict": None,
            "wrong": unsound.wrong,
            blamed: unsound.problems,
        }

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
    # A coarse log makes equal times common, and a gain of one of its ticks would seem free of noise.
    least = max(params["measure.min_gain"], min(0.99, baseline[0].resolution_us / before.total_us))
    judgement = judge([run.pass_us for run in baseline], [run.pass_us for run in candidate], confidence, least)
    # Over the baseline's executions: running the Pass once more, with nothing left to do, would halve its own mean.
    mean_us = after.total_us / reference["average"]["count"]
    goal = goals.judge_goal(reference["goal"], mean_us, 1 - _left_by_earlier_rounds(context) * (1 - judgement.low))
    if goal["met"] and context.args["overall"] and any(not each["goal"]["met"] for each in _accepted(context)[-1:]):
        goal |= {"met": False, "missed_before": True}  # a goal is not measured again until it comes out well
    result = (
        f"{duration(before.mean_us)} to {duration(after.mean_us)} an execution, {_in_words(judgement, confidence)}."
    )
    # One pair has no lower bound, so it would miss a goal.gain however large its gain.
    context.summary = result if len(pairs) == 1 and goal["kind"] == "gain" else f"{result} It {goals.describe(goal)}."
    rows = [
        {"pair": number, "side": side, **{key: value for key, value in asdict(sample).items() if key != "steps"}}
        for number, pair in enumerate(pairs, 1)
        for side, sample in zip(("baseline", "candidate"), pair, strict=True)
    ]
    write_records(context.out / "pairs.csv", rows)
    signs = (
        (false_gains.moved_work(pairs, name), false_gains.false_timing(pairs, name))
        if judgement.verdict == "faster"
        else ()
    )
    return asdict(judgement) | {
        "baseline_problems": [],
        "hollow": [sign for sign in signs if sign],
        "confidence": confidence,
        "at_resolution": any(run.pass_us <= run.resolution_us for run in candidate),
        "result": result,
        "first_result": result,
        "before": asdict(before),
        "after": asdict(after),
        "times_us": [[pair[0].pass_us, pair[1].pass_us] for pair in pairs],
        "goal": goal,
        "clocks_confirm": false_gains.clocks_confirm(pairs),
        "memory_regression": false_gains.memory_regression(pairs),
    }


def _left_by_earlier_rounds(context: Context) -> float:
    """The share of the first baseline's time that is left at most, after the rounds already accepted."""
    if context.args["overall"]:
        return 1.0
    return float(math.prod(1 - facts["low"] for facts in _accepted(context, before=context.step_run.round)))


def _accepted(context: Context, before: float = math.inf) -> list[dict[str, Any]]:
    """The measurements that have proven a gain, in the rounds before that one."""
    same = (
        step_run
        for step_run in context.steps
        if step_run.step.task == context.step_run.step.task and step_run is not context.step_run
    )
    return [
        step_run.facts
        for step_run in same
        if step_run.round < before and step_run.holds and step_run.facts.get("verdict") == "faster"
    ]


def _in_words(judgement: Judgement, confidence: float) -> str:
    change = f"{judgement.gain:.1%} less" if judgement.gain >= 0 else f"{-judgement.gain:.1%} more"
    if judgement.pairs == 1:
        return f"{change} in one pair, which proves nothing"
    bounds = f"{100 * confidence:.4g}% bounds on the gain: {judgement.low:.1%} to {judgement.high:.1%}"
    if judgement.verdict == "inconclusive":
        return (
            f"{change} in {judgement.pairs} pairs ({bounds}; a gain under {judgement.detectable:.1%} could not be seen)"
        )
    speedup = f", {judgement.speedup:.2f} times as fast," if judgement.verdict == "faster" else ""
    return f"{change}{speedup} in {judgement.pairs} pairs ({bounds})"
