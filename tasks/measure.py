"""Decide from paired runs whether a candidate is faster than its baseline, and whether the gain is real."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import compress
from statistics import median
from typing import Any

from passgate.analysis.stats.paired import FEWEST_PAIRS, MOST_PAIRS, USUAL_PAIRS, Judgement, plan_pairs, second_look
from passgate.analysis.stats.paired_runs import SIDES
from passgate.analysis.stats.sequential import Looks, plan_looks
from passgate.analysis.tables import write_records
from passgate.analysis.timings import false_gains, work
from passgate.analysis.timings.proof import Look, Rule, noise_left_out
from passgate.analysis.timings.sample import Sample, average
from passgate.analysis.timings.units import duration
from passgate.language import sentences, t
from passgate.task import Context, Fact, Param, Setup, SetupCheck, digest_of

from ._perf import earlier_measurements, goals, instructions
from ._perf.instructions import Counting, NotCounted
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
    "metric": Fact("text", "What the verdict rests on. The other figures are times.", values=["time", "instructions"]),
    "instructions": instructions.FACT,
    "not_counted": Fact("text", "Why the instructions could not be counted; else empty."),
    "waits_left_out": Fact("bool", "Whether the times are less the waits for a core that other programs caused."),
    "cpu_share": Fact("float", "CPU time over wall time, on the side where that is less.", nullable=True),
    "baseline_problems": Fact.of(list[str], "What went wrong in the baseline's runs."),
    "hollow": HOLLOW,
    "wrong": Fact("bool", "Whether the candidate crashed, did less or wrote other output, which rejects it for good."),
    "key": Fact("text", "The name under which the pairs are in the journal."),
    "result": Fact("text", "The result in a sentence."),
    "first_result": Fact("text", "That sentence as it was when this candidate was first measured."),
    "pairs": Fact("int", "How many pairs were judged."),
    "set_aside": Fact("int", "How many more were run, in which the other Passes show a change in the machine's speed."),
    "gain": Fact("float", "The time saved, as a fraction of the baseline's."),
    "low": Fact("float", "The lower bound on the gain."),
    "high": Fact("float", "The upper bound on the gain."),
    "speedup": Fact("float", "The baseline's time over the candidate's."),
    "detectable": Fact("float", "The smallest gain that would have been called faster."),
    "confidence": Fact("float", "The confidence of each bound, at the look that ended the measurement."),
    "risk": Fact("float", "The most that the chance of a wrong lower bound can be, over all its looks."),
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


def check(setup: Setup) -> Iterator[SetupCheck]:
    try:
        if setup.params["measure.metric"] == "instructions":
            instructions.choose_tool(is_metric=True)
    except NotCounted as why:
        yield SetupCheck("error", t("{} Or set measure.metric to time.", why.args[0]))


def run(context: Context) -> dict[str, Any]:
    subject = earlier_measurements.Subject.of(context)
    if earlier := earlier_measurements.standing_verdict(context, subject):
        again = t("This candidate was measured before, and that result stands. Change the code to measure again.")
        context.summary = result = sentences([earlier.facts["first_result"], again])
        return earlier.facts | {"repeats": earlier.facts["repeats"] + 1, "result": result}

    # Pairs outlive an interruption, but not a receipt: evidence that is made again is measured again.
    finished = sum("pairs" in receipt.facts for receipt in context.own_receipts())
    missed = earlier_measurements.pairs_that_missed(context, subject)
    key = missed or digest_of([subject.builds, finished, context.is_evidence])
    other_runs = earlier_measurements.earlier_runs(context, subject)
    tries = 0 if context.args["overall"] else other_runs + earlier_measurements.earlier_candidates(context, subject)
    confidence = earlier_measurements.stricter(context.params["measure.confidence"], tries)
    runner = CandidatePairs(context, key)
    try:
        with context.alone():
            rule = _rule(context, runner.plan(_plan(context)), confidence)
            pairs = runner.measure(bool if missed else rule.is_enough)
    except Unsound as unsound:
        blamed = "baseline_problems" if unsound.side == "baseline" else "hollow"
        nothing: dict[str, Any] = {"baseline_problems": [], "hollow": [], "verdict": None}
        return nothing | {"wrong": unsound.wrong, blamed: unsound.problems}

    look = rule.look(pairs)
    further = context.checkpoints(f"{key}/output")
    return {
        **_judge(context, pairs, look, _count(context, key, look.judgement, confidence)),
        **asdict(subject),
        "risk": round(1 - confidence, 12),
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


def _counts_work(context: Context) -> bool:
    return bool(context.params["measure.metric"] == "instructions")


def _usual_pairs(context: Context, noise: float | None, most: int = MOST_PAIRS) -> int:
    params, seconds_per_pair = context.params, 2 * context.args["timings"].facts["average"]["wall_us"] / 1e6
    rule = params["measure.confidence"], params["measure.min_gain"]
    return plan_pairs(noise, seconds_per_pair, params["measure.budget"], *rule, most=most)


def _plan(context: Context) -> Looks:
    fixed, first = context.params["measure.pairs"], context.args["first_look"]
    if not context.is_evidence:
        return {1: 1}
    if fixed:
        return {second_look(first.facts["pairs"]) if first else fixed: 1}
    # Beside a count of instructions, the times have only to show that the candidate is not slower.
    is_beside = _counts_work(context) and not first
    most = _usual_pairs(context, math.inf, USUAL_PAIRS if is_beside else MOST_PAIRS)
    return plan_looks(second_look(most), early=False) if first else plan_looks(most)


def _time_left(context: Context) -> float:
    """The most that earlier rounds have left of the first baseline's time, or of its instructions."""
    earlier = [] if context.args["overall"] else _accepted(context, before=context.step_run.round)
    return math.prod(1 - work.claimed(facts)["low"] for facts in earlier)


def _rule(context: Context, looks: Looks, confidence: float) -> Rule:
    reference = context.args["timings"].facts
    goal = reference["goal"].get("gain")
    usual = _usual_pairs(context, reference["noise"]) * (2 if context.args["first_look"] else 1)
    wanted = 1 - (1 - goal) / _time_left(context) if goal else None
    return Rule(looks, confidence, context.params["measure.min_gain"], usual, wanted)


def _count(context: Context, key: str, timed: Judgement, confidence: float) -> dict[str, Any]:
    """As the metric, enough pairs for a verdict. Else one pair, to show beside a proven gain."""
    is_metric = _counts_work(context)
    setting = "measure.budget" if is_metric else "measure.count_budget"
    facts: dict[str, Any] = {"metric": "time", "instructions": None, "not_counted": ""}
    if timed.verdict == "slower" or not (is_metric or (timed.verdict == "faster" and context.params["measure.count"])):
        return facts
    pairs = (
        1 if not (is_metric and context.is_evidence) else USUAL_PAIRS if context.args["first_look"] else FEWEST_PAIRS
    )
    try:
        counted = Counting(context, key, setting, is_metric=is_metric).pairs(pairs, confidence)
    except NotCounted as why:
        return facts | {"not_counted": why.args[0]}
    return facts | {"instructions": asdict(counted), "metric": "instructions" if is_metric else "time"}


def _judge(context: Context, logged: list[false_gains.Pair], look: Look, counted: dict[str, Any]) -> dict[str, Any]:
    reference, pairs, judgement, confidence = context.args["timings"].facts, look.pairs, look.judgement, look.confidence
    name, claim = reference["pass"], work.claimed(asdict(judgement) | counted)
    baseline, candidate = ([pair[side] for pair in pairs] for side in (0, 1))
    before, after = average(baseline), average(candidate)
    times = [[run.pass_us for run in pair] for pair in pairs]
    # Over the baseline's executions: running the Pass once more, with nothing left to do, would halve its own mean.
    mean_us = after.total_us / reference["average"]["count"]
    goal = goals.judge_goal(reference["goal"], mean_us, 1 - _time_left(context) * (1 - claim["low"]))
    if goal["met"] and context.args["overall"] and any(not each["goal"]["met"] for each in _accepted(context)[-1:]):
        goal |= {"met": False, "missed_before": True}  # a goal is not measured again until it comes out well
    means = duration(before.mean_us), duration(after.mean_us)
    result = t("{} to {} an execution, {}.", *means, _in_words(judgement, confidence))
    set_aside = look.is_kept.count(False)
    result = sentences([result, noise_left_out(look.waits_left_out, set_aside)])
    if not work.by_instructions(counted):
        result = sentences([result, work.in_words(counted)])
    elif claim["verdict"] == "faster":
        result = sentences([t("Less work is proven."), work.in_words(counted), t("Time: {}", result)])
    else:
        result = sentences([work.in_words(counted), t("Time: {}", result)])
    # One pair has no lower bound, so it would miss a goal.gain however large its gain.
    verdict = "" if len(pairs) == 1 and goal["kind"] == "gain" else t("It {goal}.", goal=goals.describe(goal))
    context.summary = sentences([result, verdict])
    numbers = compress(range(1, len(logged) + 1), look.is_kept)
    rows = [
        {"pair": number, "side": side, **{key: value for key, value in asdict(sample).items() if key != "steps"}}
        | {"logged_pass_us": as_logged.pass_us}
        for number, *both in zip(numbers, pairs, compress(logged, look.is_kept), strict=True)
        for side, sample, as_logged in zip(SIDES, *both, strict=True)
    ]
    write_records(context.out / "pairs.csv", rows)
    signs = false_gains.signs(look.to_check, name) if judgement.verdict == "faster" else []
    signs += [claim["moved"]] if claim["verdict"] == "faster" and claim.get("moved") else []
    return asdict(judgement) | {
        **counted,
        "verdict": claim["verdict"],
        "set_aside": set_aside,
        "waits_left_out": look.waits_left_out,
        "cpu_share": _cpu_share(baseline, candidate),
        "baseline_problems": [],
        "hollow": signs,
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


def _cpu_share(*sides: list[Sample]) -> float | None:
    """Of the Pass if its CPU time is known, else of the process."""

    def share(run: Sample) -> float:
        return run.cpu_us / max(1, run.wall_us) if run.pass_cpu_us is None else run.pass_cpu_us / run.pass_us

    if any(run.ran_to_limit for runs in sides for run in runs):
        return None
    return min(median(map(share, runs)) for runs in sides)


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
