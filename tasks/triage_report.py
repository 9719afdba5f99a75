"""Write the report of a triage. Its stages are all the steps of the tasks sanitize, overflow, compare, npu_profile."""

from __future__ import annotations

from typing import Any

from passgate.reports import cautions
from passgate.task import Context, Fact, Param

ARGUMENTS = {"environment": Param("step", "environment", "The record of the environment.", required=True)}
FACTS = cautions.LANGUAGE | {
    "findings": Fact("int", "How many attempts had the verdict fail."),
    "left_open": Fact.of(list[str], "The stages that did not pass, and were then left out."),
    "several_changes": Fact.of(list[str], "The attempts before which several things changed."),
    "unexplained": Fact.of(list[str], "The stages whose finding went away with no change."),
    "other_environment": Fact.of(list[str], "The stages that passed in another environment than the last."),
}


def run(context: Context) -> dict[str, Any]:
    from passgate.reports import triage

    return triage.write(context)
