"""See that a candidate is no slower on the ordinary workloads, and writes the same for them."""

from __future__ import annotations

import os
import time
from dataclasses import asdict
from typing import Any

from passgate.analysis.stats.paired import FEWEST_PAIRS
from passgate.analysis.stats.paired_runs import SIDES, planned_pairs
from passgate.analysis.stats.sequential import confidence_at, plan_looks
from passgate.analysis.stats.slowdowns import Slowdown, judge_slowdown
from passgate.analysis.timings.core_waits import without_waits
from passgate.analysis.timings.false_gains import Pair
from passgate.analysis.timings.sample import Sample
from passgate.analysis.timings.units import duration
from passgate.errors import ToolError
from passgate.language import clauses, sentences, t
from passgate.task import Context, Fact, Param, digest_of, machine_failed, some

from ._perf.oracles import Oracle, stated_reason
from ._perf.ordinary_workloads import Ordinary, ordinary_workloads
from ._perf.paired_runs import Unsound
from ._perf.timing_facts import PROBLEMS
from ._perf.workload import run_workload

ARGUMENTS = {
    "baseline": Param(
        "step", required=True, help="The first baseline's build, so that losses do not add up over rounds."
    ),
    "candidate": Param("step", required=True, help="The candidate's build."),
    "timings": Param("step", required=True, help="The step that timed the first baseline."),
}
_SLOWDOWN = Fact.of(
    Slowdown,
    verdict="Whether a loss beyond `allowed` is ruled out, proven, or neither.",
    change="The time added, as a fraction of the baseline's.",
    low="The lower bound on that.",
    high="The upper bound.",
    allowed="The change that is tolerated.",
)
_ROW = {
    "name": Fact("text", "Its script, arguments and size."),
    "pairs": Fact("int", "How many pairs were measured."),
    "verdict": Fact("text", "The worse of the two verdicts.", values=["held", "slower", "unclear"]),
    "result": Fact("text", "That, in a sentence."),
    "pass": _SLOWDOWN,
    "process": _SLOWDOWN,
}
FACTS = {
    "problems": PROBLEMS,
    "objection": Fact("text", "A proven slowdown, a crash or other output, which rejects the candidate; else empty."),
    "workloads": Fact("list", "The Pass's time and the process's CPU time on each.", items=Fact("record", fields=_ROW)),
    "result": Fact("text", "All of them, in a few sentences."),
}
_PASS_FLOOR_US, _PROCESS_FLOOR_US = 1_000, 20_000
"""Two builds of the same code differ by less than these, through their layout in memory and the kernel's clock."""
_MOST_PAIRS = 40
_MOST_NAMED, _MOST_IN_DOUBT = 8, 3


def run(context: Context) -> dict[str, Any]:
    workloads, rows = list(ordinary_workloads(context)), list[dict[str, Any]]()
    context.bulk.append("runs")
    facts = {"problems": [], "objection": "", "workloads": rows, "result": ""}
    with context.alone():
        for number, each in enumerate(workloads, 1):
            try:
                rows.append(_Pairs(context, each, number, len(workloads)).measure())
            except Unsound as unsound:
                message = t("On the ordinary workload {}: {}", each.name, sentences(unsound.problems))
                return facts | ({"objection": message} if unsound.wrong else {"problems": [message]})
            if rows[-1]["verdict"] == "slower":
                return facts | {"objection": t("An ordinary workload is slower. {}", rows[-1]["result"])}
    context.summary = _summary(rows, context.params["ordinary.tolerance"])
    return facts | {"result": context.summary}


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts["objection"])


class _Pairs:
    """Each pair goes into the journal, so that an interruption cannot be used to throw bad ones away."""

    def __init__(self, context: Context, workload: Ordinary, number: int, count: int) -> None:
        self._context, self._workload, self._number, self._count = context, workload, number, count
        self._name = context.args["timings"].facts["pass"]

    def measure(self) -> dict[str, Any]:
        context, params = self._context, self._context.params
        finished = sum(bool(receipt.facts.get("result")) for receipt in context.own_receipts())
        builds = [context.args[side].facts["digest"] for side in SIDES]
        key = digest_of([builds, str(self._workload.job), context.args["timings"].attempt_id, finished])
        if not context.checkpoints(key):
            affordable = params["ordinary.budget"] / self._count / self._compare_output()
            most = int(max(FEWEST_PAIRS, min(affordable, _MOST_PAIRS)))
            context.checkpoint(key, {"pairs": most, "seed": os.urandom(8).hex()})
        plan, *done = context.checkpoints(key)
        looks = plan_looks(plan["pairs"], early=False)
        pairs = list(planned_pairs(plan["pairs"], plan["seed"], lambda _: False, self._run))
        # Each workload has two times, and all of them share the risk.
        confidence = 1 - (1 - params["measure.confidence"]) / (2 * self._count)
        for look in looks:
            for take in pairs[len(done) : look]:
                done.append({side: asdict(sample) for side, sample in take().items()})
                context.checkpoint(key, done[-1])
            samples = [(Sample(**pair["baseline"]), Sample(**pair["candidate"])) for pair in done[:look]]
            row = self._judge(without_waits(samples) or samples, confidence_at(looks, look, confidence))
            if row["verdict"] != "unclear":
                break
        return row

    def _compare_output(self) -> float:
        """It runs each side once, which is their warm-up too. Returns the seconds that it took."""
        context, job, began = self._context, self._workload.job, time.monotonic()
        context.progress.say(t("Measuring {}.", self._workload.name))
        oracle = Oracle(context, context.args["baseline"], context.args["candidate"])
        comparison = oracle.compare(job, theirs := oracle.compile("candidate", job))
        if comparison.differs and not (comparison.verdict == "output" and stated_reason(context, in_any_round=True)):
            where = t("Both sides' files are in {}.", oracle.folder)
            raise Unsound("candidate", [comparison.what, where], wrong=True)
        theirs.discard()
        return time.monotonic() - began

    def _run(self, side: str, label: str) -> Sample:
        context = self._context
        folder = context.out / "runs" / f"{self._number}-{label}-{side}"
        try:
            trial = run_workload(context, context.args[side], folder, job=self._workload.job)
        except ToolError as error:
            wrong = bool(context.processes) and not machine_failed(context.processes[-1], str(error))
            if wrong and side == "candidate":  # if the baseline fails as well, the machine is at fault
                self._run("baseline", f"{label}-control")
            raise Unsound(side, [str(error)], wrong=wrong) from error
        if problems := trial.problems(self._name):
            if side == "candidate":
                self._run("baseline", f"{label}-control")
            raise Unsound(side, problems, wrong=trial.outcome.ending != "timeout")
        return trial.sample(self._name)

    def _judge(self, pairs: list[Pair], confidence: float) -> dict[str, Any]:
        tolerance, name = self._context.params["ordinary.tolerance"], self._workload.name
        floor = max(_PASS_FLOOR_US, pairs[0][0].resolution_us)
        own = judge_slowdown([[run.pass_us for run in pair] for pair in pairs], confidence, tolerance, floor)
        whole = judge_slowdown(
            [[run.cpu_us for run in pair] for pair in pairs], confidence, tolerance, _PROCESS_FLOOR_US
        )
        worse = max(own, whole, key=lambda each: ("held", "unclear", "slower").index(each.verdict))
        subject = t("the Pass") if worse is own else t("the process's CPU time")
        went = t(
            "{} went from {} to {} ({:+z.1%})",
            subject,
            duration(worse.before_us),
            duration(worse.after_us),
            worse.change,
        )
        proven = {
            "held": t("that is within the tolerance"),
            "unclear": t("a loss of up to {:.1%} is not ruled out", worse.high),
            "slower": t("a loss of at least {:.1%} is proven, and {:.1%} is tolerated", worse.low, worse.allowed),
        }[worse.verdict]
        row = {
            "name": name,
            "pairs": len(pairs),
            "verdict": worse.verdict,
            "pass": asdict(own),
            "process": asdict(whole),
        }
        return row | {"result": t("On {}, {}.", name, clauses([went, proven]))}


def _summary(rows: list[dict[str, Any]], tolerance: float) -> str:
    """Those in doubt first, and then the worst."""

    def brief(row: dict[str, Any]) -> str:
        own = row["pass"]
        change = f"{own['change']:+z.1%}"
        if own["change"] > tolerance:  # it is too short to matter
            change = "+" + duration(own["after_us"] - own["before_us"])
        return t("{} ({})", row["name"], change)

    unclear = [row["result"] for row in rows if row["verdict"] == "unclear"]
    held = sorted((row for row in rows if row["verdict"] == "held"), key=lambda row: -row["pass"]["change"])
    doubt = t("None is proven slower, but noise leaves {} of {} in doubt.", len(unclear), len(rows))
    more = t("{:,} more are in the report.", len(unclear) - _MOST_IN_DOUBT) if unclear[_MOST_IN_DOUBT:] else ""
    within = t("Within the tolerance of {:g}% or 1 ms: {}.", 100 * tolerance, some(list(map(brief, held)), _MOST_NAMED))
    return sentences([doubt if unclear else "", *unclear[:_MOST_IN_DOUBT], more, within if held else ""])
