"""Write the optimisation report from the run's evidence, then read it back against the checklist."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from passgate.analysis.stats.growth import Verdict
from passgate.reports import cautions
from passgate.task import LEAD, Context, Fact, Param

from . import measure
from ._perf import goals
from ._perf.timing_facts import PASS
from ._perf.workload_sizes import working_size

ARGUMENTS = {
    "timings": Param("step", "baseline", "The step that timed the first baseline.", required=True),
    "environment": Param("step", "environment", "The record of the machine."),
    "first_build": Param("step", "build-release", "The first baseline's Release build."),
    "growth_before": Param("step", "growth-baseline", "The baseline's growth."),
    "target_before": Param("step", "target-baseline", "The baseline's run at the target size."),
    "tests_before": Param("step", "tests-baseline", "The baseline's unit tests."),
    "profile_before": Param("step", "profile-release", "The Release profile of each round's base."),
    "profile_debug": Param("step", "profile", "Its Debug profile."),
    "heap": Param("step", "heap", "Its heap profile."),
    "probe": Param("step", "probe", "The probe that adds step timers."),
    "timers": Param("step", "timers", "The step that reads them."),
    "understand": Param("step", "understand", "The note on what the Pass does."),
    "analysis": Param("step", "analysis", "The note on the profile."),
    "edit": Param("step", "edit", "The edit.", required=True),
    "tests": Param("step", "tests", "The candidate's unit tests."),
    "same_output": Param("step", "same-output", "The comparison of the workload's output."),
    "corpus": Param("step", "corpus", "The comparison on other inputs."),
    "lines": Param("step", "lines", "The check that the changed lines ran."),
    "measure": Param("step", "measure", "The paired measurement.", required=True),
    "remeasure": Param("step", "remeasure", "The second look."),
    "ordinary": Param("step", "ordinary", "The candidate on the ordinary workloads."),
    "growth": Param("step", "growth", "The candidate's growth."),
    "target": Param("step", "target", "The candidate's run at the target size."),
    "profile_after": Param("step", "profile-after", "The candidate's profile."),
    "logging": Param("step", "logging", "The step that tells the gain from a saving in logging."),
    "loop": Param("step", "iterate", "The loop of rounds."),
    "final_build": Param("step", "build-final", "The final source's Release build."),
    "overall": Param("step", "overall", "The first baseline measured against the final source."),
}
FACTS = cautions.FACTS | {
    "lead": LEAD,
    "missing_sections": Fact.of(list[str], "The sections that the report lacks."),
    "wrong_figures": Fact.of(list[str], "Its figures that are wrong."),
    "missing_pictures": Fact.of(list[str], "Its links to files that are not there."),
    "unprofiled_functions": Fact.of(list[str], "Its shares that no profile holds."),
    "contributions_add_up": Fact("bool", "Whether the rounds' gains add up to the total."),
    "pass": PASS,
    "hidden_miss": Fact("text", "The functions that miss their target while the mean meets it; else empty."),
    "at_resolution": Fact("bool", "Whether the final source is too quick for the log to show."),
    "target_met": Fact("bool", "Whether the final source meets the target; none without one.", nullable=True),
    "target_basis": Fact("text", "What that rests on.", values=["workload", "real run", "measured size only"]),
    "target_result": Fact("text", "The run at the target size, or why there is none, in a sentence; else empty."),
    "target_us": Fact("float", "The time allowed for one execution.", nullable=True),
    "before_us": Fact("float", "The baseline's time for one execution."),
    "after_us": Fact("float", "The final source's; none without a gain.", nullable=True),
    **{
        name: replace(measure.FACTS[name], nullable=True)
        for name in (
            "verdict",
            "gain",
            "low",
            "high",
            "speedup",
            "pairs",
            "memory_regression",
            "metric",
            "instructions",
        )
    },
    "scale_verdict": Fact.of(Verdict | None, "The final source's projection against the target."),
    "scale_warning": Fact("text", "A sentence, if the real run (or else the projection) may miss; else empty."),
    "scale_objection": Fact("text", "Why scale.gate stays shut; else empty."),
    "accepted_rounds": Fact.of(list[int], "The rounds whose edit was accepted."),
}


def run(context: Context) -> dict[str, Any]:
    from passgate.reports.perf import PerfReport
    from passgate.reports.perf_lead import lead

    beyond = partial(goals.beyond_measured, context.params, context.args["timings"].facts)
    report, size = PerfReport(context, beyond), working_size(context.params)
    facts = report.finish(size)
    return facts | {"lead": lead(report, facts, size)}
