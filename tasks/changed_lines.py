"""Find the changed lines that no compared input and no test has reached."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

from passgate.errors import ToolError
from passgate.language import t
from passgate.task import Context, Fact, Param, some

from ._perf.reach import Reach, place_of
from ._perf.watched_tests import watch_tests
from ._perf.workload import run_workload

ARGUMENTS = {
    "build": Param("step", required=True, help="The candidate's Debug build."),
    "edit": Param("step", required=True, help="The edit."),
    "tests": Param("step", required=True, help="The candidate's unit tests."),
    "corpus": Param("step", help="A step whose fact `reached` has the lines that its compared inputs reached."),
}
FACTS = {
    "lines": Fact("int", "How many changed lines have code."),
    "unreached": Fact.of(list[str], "Those that nothing reached, as file:line."),
    "by_inputs": Fact("int", "How many the corpus reached."),
    "by_tests": Fact("int", "How many of the rest the tests reached."),
    "by_workload": Fact("int", "How many of the rest the workload reached."),
    "unchecked": Fact.of(list[str], "What of the edit cannot be watched, and why."),
    "obstacles": Fact.of(list[str], "With `unreached`: why the tests or the workload were not watched to their end."),
}
_MOST_LISTED = 2000
_TRIAL_SECONDS = 30


def run(context: Context) -> dict[str, Any]:
    corpus = context.args["corpus"]
    reach = Reach.of(context, context.args["build"], context.args["edit"].source)
    left = reach.only(reach.lines.difference(corpus.facts.get("reached", ()) if corpus else ()))
    counts = {"by_inputs": len(reach.lines) - len(left.lines)}
    obstacles: list[str] = []
    for name, watch in (("by_tests", _by_tests), ("by_workload", _by_workload)):
        hit, obstacle = watch(context, left) if left.lines else (set(), None)
        counts[name] = len(hit & left.lines)
        obstacles += filter(None, [obstacle])
        left = left.only(left.lines - hit)

    unreached = sorted(left.lines, key=place_of)
    if reach.lines:
        context.summary = t("{:,} of {:,} changed lines with code were reached", sum(counts.values()), len(reach.lines))
        context.summary += t(", but not {}", some(unreached)) if unreached else ""
    else:
        context.summary = t("the changed lines cannot be watched") if reach.unchecked else t("no changed line has code")
    return counts | {
        "lines": len(reach.lines),
        "unreached": unreached[:_MOST_LISTED],
        "unchecked": reach.unchecked,
        "obstacles": obstacles if left.lines else [],
    }


def stands(facts: dict[str, Any]) -> bool:
    """The way on is a test, an input or a reason, and none of them changes what is built."""
    return False


def _by_tests(context: Context, reach: Reach) -> tuple[set[str], str | None]:
    limit = context.params["workload.timeout"] if context.is_evidence else _TRIAL_SECONDS
    return watch_tests(context, reach, context.out / "tests", limit)


def _by_workload(context: Context, reach: Reach) -> tuple[set[str], str | None]:
    folder, outcome = context.out / "workload", None
    context.bulk.append(folder.name)
    end = float("inf") if context.is_evidence else time.monotonic() + _TRIAL_SECONDS
    # Debug may stop at an assertion, and a log that is cut may have no timings. What was reached still counts.
    with reach.watching(context.out) as watch, suppress(ToolError):

        def is_over() -> bool:
            return watch.has_hit(reach.lines) or time.monotonic() > end

        outcome = run_workload(context, context.args["build"], folder, under=watch.under, stop_when=is_over).outcome
    if time.monotonic() > end:
        return watch.hit, t("`passgate try` gives the workload {} s on Debug. `submit` gives it more.", _TRIAL_SECONDS)
    if not outcome:
        return watch.hit, t("The workload fails on the Debug build. See {}.", folder)
    if outcome.ending == "timeout":
        return watch.hit, t("On the Debug build, the workload {}. Raise workload.timeout.", outcome.describe())
    return watch.hit, None
