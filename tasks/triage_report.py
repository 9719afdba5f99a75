"""Write the report of a triage. Its stages are all the steps of the tasks sanitize, overflow, compare, npu_profile."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.language import t
from passgate.reports import cautions
from passgate.task import Context, Fact, Param, Setup, SetupCheck

ARGUMENTS = {"environment": Param("step", "environment", "The record of the environment.", required=True)}
FACTS = cautions.LANGUAGE | {
    "findings": Fact("int", "How many attempts had the verdict fail."),
    "left_open": Fact.of(list[str], "The stages that did not pass, and were then left out."),
    "unchecked_code": Fact.of(list[str], "The source's native files, if the memory check was stated not to be needed."),
    "several_changes": Fact.of(list[str], "The attempts before which several things changed."),
    "unexplained": Fact.of(list[str], "The stages whose finding went away with no change."),
    "other_environment": Fact.of(list[str], "The stages that passed in another environment than the last."),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    """The report gives the reason for leaving the memory check out. That stage is then not there to check it."""
    if not (reason := setup.params["sanitize.not_needed"]):
        return
    if reason.strip().lower() in ("", "1", "0", "true", "false", "yes", "no", "on", "off"):
        yield SetupCheck("error", t("sanitize.not_needed takes a reason, such as 'it uses only PyTorch operators'."))
    elif setup.params["until"] == "sanitize":
        yield SetupCheck("error", t("With sanitize.not_needed and until=sanitize, no stage is left. Remove one."))


def run(context: Context) -> dict[str, Any]:
    from passgate.reports import triage

    return triage.write(context)
