"""Run the reproduction on the fix, until its passes are too many to be luck."""

from __future__ import annotations

from typing import Any

from passgate.analysis.failures.repeats import chance_of_passes
from passgate.language import t
from passgate.task import Context, Fact, StepRun, digest_of, from_root

from ._debug.debugging import REPRODUCTION, BuiltSource, describe, passes_for, script_digests, with_build
from ._debug.shared_facts import OF_BUILD, SAME

ARGUMENTS = {"reproduction": REPRODUCTION}
FACTS = {
    "passed": Fact("int", "How often it passed in a row."),
    "needed": Fact("int", "How many passes are too many to be luck."),
    "chance": Fact("float", "The chance of that many passes without a fix."),
    "same": SAME,
    "rewritten": Fact.of(list[str], "The command's scripts that have changed outside the fix."),
    "remembered": Fact("bool", "Whether this very source has failed before."),
    "log": Fact("text", "The last run's log.", nullable=True),
    **OF_BUILD,
}


@with_build
def run(context: Context, source: BuiltSource) -> dict[str, Any]:
    reproduction = context.args["reproduction"]
    needed, log = passes_for(context, reproduction), context.out / f"{context.step_run.step.id}.log"
    # A failure stands: were it forgotten, a flaky bug could be run until it passed.
    params = context.params
    key = digest_of([context.step_run.source, params["debug.build"], params["debug.install"], source.built])
    earlier = [run for run in context.checkpoints(key) if run["failure"] == reproduction.facts["failure"]]
    passed, facts = (earlier[0]["passed"], describe(None) | earlier[0]) if earlier else (0, describe(None))
    while not facts["failure"] and not source.stale and passed < needed:
        facts = describe(source.reproduce(log))
        passed += not facts["failure"]
        if facts["failure"] and not source.stale:
            context.checkpoint(key, facts | {"passed": passed})

    context.summary = t("it passed {} times in a row", passed)
    return {
        **facts,
        "passed": passed,
        "needed": needed,
        "chance": chance_of_passes(passed, reproduction.facts["failed"], reproduction.facts["runs"]),
        "same": facts["failure"] == reproduction.facts["failure"],
        "rewritten": _rewritten(context, reproduction),
        "remembered": bool(earlier),
        "log": from_root(context.repository.shown(log), context.repository.root) if log.exists() else None,
    }


def stands(facts: dict[str, Any]) -> bool:
    """A failure is remembered with the libraries that were built, which the user may build again by hand."""
    return False


def _rewritten(context: Context, reproduction: StepRun) -> list[str]:
    """The command's scripts that have changed, and that the fix's diff does not show."""
    now, in_the_fix = script_digests(context), context.repository.changed(reproduction.source, context.step_run.source)
    then = reproduction.facts.get("scripts", {})
    return [name for name, digest in then.items() if now.get(name) != digest and name not in in_the_fix]
