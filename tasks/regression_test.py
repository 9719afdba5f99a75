"""Run the regression test: on the fix or, under `on_base`, without it."""

from __future__ import annotations

from typing import Any

from passgate.analysis.failures.signature import Failure
from passgate.language import t
from passgate.task import LOG, Context, Fact, tail

from ._debug.debugging import REPRODUCTION, BuiltSource, describe, with_build
from ._debug.named_files import named
from ._debug.shared_facts import CANNOT_START, OF_BUILD, RUNS

ARGUMENTS = {"reproduction": REPRODUCTION}
FACTS = {
    "runs": RUNS,
    "has_fix": Fact("bool", "Whether it ran with the whole fix."),
    "cannot_start": CANNOT_START,
    "absent": Fact.of(list[str], "The test's own files that were left out with the fix."),
    "control": Fact("text", "How it fails in the same copy with the fix, if it does.", nullable=True),
    "never_ran": Fact("bool", "Whether it may have failed before it tested anything."),
    **OF_BUILD,
}

_NEVER_RAN = ("ImportError", "ModuleNotFoundError", "NameError", "undefined symbol", "SyntaxError")  # not a message
_NOTHING_TO_RUN = ("No rule to make target", "No tests were found", "no tests ran", "NO TESTS RAN")  # not a message


@with_build
def run(context: Context, source: BuiltSource) -> dict[str, Any]:
    limit, reproduction = context.params["debug.timeout"], context.args["reproduction"]
    has_fix = context.tree == context.step_run.source
    runs, failure = source.until_it_fails(
        reproduction, lambda: source.run("debug.test", context.out / LOG, limit=limit)
    )
    context.summary = t("it fails, with {}", failure.describe()) if failure else t("it passes")
    changed = context.repository.changed(context.tree, context.step_run.source)
    left_out = named(context.params["debug.test"], context.repository.root, changed)
    facts = {
        "runs": runs,
        "has_fix": has_fix,
        "cannot_start": bool(failure and failure.cannot_start),
        "absent": [path for path in left_out if not (context.cwd / path).exists()],
        **describe(failure),
    }
    if has_fix or not failure:
        return facts | {"control": None, "never_ran": False}

    # A copy lacks the ignored files, so anything might fail there. The same copy with the fix must pass.
    context.lay_over_candidate()
    source.build()
    control = source.run("debug.test", context.out / "with-fix.log", limit=limit)
    never_ran = _never_ran(failure) and not _never_ran(Failure(**reproduction.facts["failure"]))
    never_ran = never_ran or failure.cannot_start or any(map(tail(context.out / LOG).count, _NOTHING_TO_RUN))
    return facts | {"control": control and control.describe(), "never_ran": never_ran}


def _never_ran(failure: Failure) -> bool:
    return any(sign in failure.text for sign in _NEVER_RAN)
