"""Run the failing command with the probes and switches, and keep its log."""

from __future__ import annotations

from typing import Any

from passgate.language import t
from passgate.task import Context, Fact

from ._debug.debugging import REPRODUCTION, BuiltSource, describe, with_build
from ._debug.recorded_logs import write_digest
from ._debug.shared_facts import DIGESTED, HYPOTHESES, OF_BUILD, RUNS, SAME
from .examine_findings import hypotheses_before

ARGUMENTS = {"reproduction": REPRODUCTION}
FACTS = {
    "runs": RUNS,
    "same": SAME,
    "switches": Fact.of(dict[str, str], "The variables that were set for this observation."),
    "hypotheses": HYPOTHESES,
    **OF_BUILD,
    **DIGESTED,
}


@with_build
def run(context: Context, source: BuiltSource) -> dict[str, Any]:
    reproduction, switches = context.args["reproduction"], context.params["debug.switches"]
    log = context.out / f"{context.step_run.step.id}-{context.step_run.round}.log"
    runs, failure = source.until_it_fails(reproduction, lambda: source.reproduce(log, switches))

    facts = describe(failure)
    same = facts["failure"] == reproduction.facts["failure"]
    ending = t("it failed otherwise, with {}", facts["how"]) if failure else t("it did not fail")
    context.summary = t("{}; the log is {}", t("it failed as before") if same else ending, log.name)
    return {
        "runs": runs,
        "same": same,
        "switches": {name: value for name, value in switches.items() if value},
        "hypotheses": hypotheses_before(context.steps, context.step_run),
        **facts,
        **write_digest(context, log),
    }
