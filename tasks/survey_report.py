"""Write the survey's report: which Pass is slow, and where."""

from __future__ import annotations

from typing import Any

from passgate.reports import cautions
from passgate.task import Context, Fact, Param

from ._perf.timing_facts import PASS
from ._perf.workload_sizes import working_size

ARGUMENTS = {
    "timings": Param("step", "timings", "The step that timed the Passes.", required=True),
    "environment": Param("step", "environment", "The record of the machine."),
    "growth": Param("step", "growth", "The growth of the Passes."),
    "profile": Param("step", "profile", "The profile of the Pass."),
}
FACTS = cautions.FACTS | {
    "pass": PASS,
    "slowest": Fact("text", "The slowest Pass."),
    "target_met": Fact(
        "bool", "Whether the Pass meets its target at the size measured; none if it has none.", nullable=True
    ),
    "hottest": Fact("text", "Its hottest function, if it was profiled.", nullable=True),
    "hidden_miss": Fact("text", "The functions that miss their target while the mean meets it; else empty."),
}


def run(context: Context) -> dict[str, Any]:
    from passgate.reports import survey

    return survey.write(context, working_size(context.params))
