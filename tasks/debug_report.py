"""Write the debug flow's report: the cause, the evidence for it, the fix, and what was seen to hold."""

from __future__ import annotations

from typing import Any

from passgate.reports import cautions
from passgate.task import Context, Fact, Param

from ._debug.recorded_logs import recorded_logs
from ._debug.shared_facts import CONFIRMED, size_of
from .examine_findings import hypotheses_before

ARGUMENTS = {
    "environment": Param("step", "environment", "The record of the environment."),
    "reproduce": Param("step", "reproduce", "The reproduction.", required=True),
    "bisect": Param("step", "bisect", "The search for the commit."),
    "polluter": Param("step", "polluter", "The search for polluting tests."),
    "probe": Param("step", "probe", "The probe of each round."),
    "observe": Param("step", "observe", "The run with that probe."),
    "findings": Param("step", "findings", "The note that marks the hypotheses."),
    "loop": Param("step", "narrow", "The loop of observations."),
    "analysis": Param("step", "analysis", "The note on the cause.", required=True),
    "fix": Param("step", "fix", "The edit.", required=True),
    "recheck": Param("step", "recheck", "The reproduction on the fix.", required=True),
    "twins": Param("step", "twins", "The search for the same fault elsewhere."),
    "twin_notes": Param("step", "twin-notes", "The note on what it found."),
    "job": Param("step", "job", "The full job."),
    "test": Param("step", "test", "The regression test, with the fix.", required=True),
    "test_without_fix": Param("step", "test-without-fix", "The same test without it."),
}
FACTS = cautions.FACTS | {
    "confirmed": CONFIRMED,
    "size": size_of("the fix, without its tests"),  # not a message
    "test_seen_to_fail": Fact("bool", "Whether the regression test failed without the fix."),
}


def run(context: Context) -> dict[str, Any]:
    from passgate.reports import debug

    so_far = context.steps, context.step_run
    return debug.write(context, recorded_logs(*so_far), hypotheses_before(*so_far))
