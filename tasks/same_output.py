"""Compare all that the candidate writes for the workload with what the baseline writes."""

from __future__ import annotations

from typing import Any, Literal

from passgate.language import t
from passgate.task import Context, Fact, Param, digest_of

from ._perf import witnesses
from ._perf.oracles import Oracle, size_of, stated_reason
from ._perf.timing_facts import PROBLEMS
from ._perf.workload import wrong_build

ARGUMENTS = {
    "baseline": Param("step", required=True, help="The baseline's build."),
    "candidate": Param("step", required=True, help="The candidate's build."),
    "timings": Param("step", required=True, help="The step that ran the first baseline, and kept its digests."),
}
FACTS = {
    "problems": PROBLEMS,
    "verdict": Fact.of(
        Literal["same", "equivalent", "changed", "different", "unsteady"],
        "`equivalent` is by output.judge, `changed` has a stated reason, and with `unsteady` nothing was compared.",
    ),
    "difference": witnesses.DIFFERENCE,
    "files": Fact.of(list[str], "The files that were compared, or the first of them."),
    "count": Fact("int", "How many they are."),
    "bytes": Fact("int", "The size of the candidate's output."),
    "left_out": Fact.of(list[str], "What varies between runs of the baseline, and so was not compared."),
    "reason": Fact("text", "Why the edit means to change the output; else empty."),
}
_MOST_LISTED = 20


def run(context: Context) -> dict[str, Any]:
    reference = context.args["timings"].facts
    oracle = Oracle(context, context.args["baseline"], context.args["candidate"])
    workload = witnesses.of_workload(context)
    job = workload.job(oracle.folder)
    theirs = oracle.compile("candidate", job, prove=True)
    digests = theirs.written.digests(oracle.varying)
    facts: dict[str, Any] = {
        "problems": [problem] if theirs.ok and (problem := wrong_build(theirs)) else [],
        "verdict": "same" if digests and reference["output"] else "unsteady",
        "difference": None,
        "files": sorted(digests)[:_MOST_LISTED],
        "count": len(digests),
        "bytes": size_of(theirs.written.folder),
        "left_out": list(oracle.varying.notes),
        "reason": stated_reason(context),
    }
    if difference := witnesses.interrupted(oracle):
        return facts | {"verdict": "different", "difference": difference}
    ends_alike = theirs.ok or (theirs.outcome.ending == "timeout" and reference["samples"][0]["ran_to_limit"])
    # A later round's base may differ from the first baseline, by a stated reason or by output.judge.
    as_first = context.args["baseline"].facts["digest"] == context.args["timings"].facts.get("build")
    if not facts["problems"] and not (ends_alike and as_first and digests == reference["output"]):
        comparison = oracle.compare(job, theirs, digest_of(reference["output"]))
        if comparison.verdict == "output" and facts["reason"]:
            facts["verdict"] = "changed"
        elif comparison.differs:
            difference = witnesses.hand_over(oracle, workload, comparison, theirs)
            return facts | {"verdict": "different", "difference": difference}
        elif comparison.verdict != "same":
            facts["verdict"] = comparison.verdict
        facts["left_out"] = list(dict.fromkeys([*facts["left_out"], *comparison.left_out]))
    theirs.discard()
    context.summary = {
        "same": t("the workload's output ({:# file|# files}) is the same as the baseline's", len(digests)),
        "equivalent": t("the workload's output differs from the baseline's, and output.judge accepts it"),
        "changed": t("the workload's output differs from the baseline's, for a stated reason"),
        "unsteady": t("the workload's output was not compared"),
    }[facts["verdict"]]
    return facts


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts["difference"])
