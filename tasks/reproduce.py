"""Run the failing command several times, and record how it fails and how often."""

from __future__ import annotations

from collections import Counter
from typing import Any

from passgate.analysis.failures.signature import Failure
from passgate.language import t
from passgate.task import Context, Fact

from ._debug.debugging import BuiltSource, check_settings, describe, script_digests, with_build
from ._debug.recorded_logs import write_digest
from ._debug.shared_facts import CANNOT_START, DIGESTED, OF_BUILD, RUNS

_OTHER = {"how": Fact("text", "The failure in words."), "count": Fact("int", "How many runs had it.")}
FACTS = {
    "runs": RUNS,
    "failed": Fact("int", "How many runs had the most common failure."),
    "others": Fact("list", "The other failures.", items=Fact("record", fields=_OTHER)),
    "silent": Fact("bool", "Whether the log is empty."),
    "cannot_start": CANNOT_START,
    "scripts": Fact.of(dict[str, str], "The digest of each script that the command names."),
    **OF_BUILD,
    **DIGESTED,
}

check = check_settings

_ENOUGH_FAILURES = 5
"""Of a failure that comes and goes. With fewer its rate is vague, and the fix needs many more passes."""


@with_build
def run(context: Context, source: BuiltSource) -> dict[str, Any]:
    least = context.params["debug.runs"]
    results: list[Failure | None] = []
    while not source.stale and (len(results) < least or _needs_more(context, results)):
        results.append(source.reproduce(context.out / f"{context.step_run.step.id}-{len(results) + 1}.log"))

    counts = Counter(filter(None, results))
    failure = max(counts, key=counts.__getitem__, default=None)
    failed = counts.pop(failure) if failure else 0
    log = context.out / f"{context.step_run.step.id}-{results.index(failure) + 1}.log"
    context.summary = t("{} of {} runs failed", failed, len(results))
    context.summary += t(", with {}", failure.describe()) if failure else ""
    return {
        "runs": len(results),
        "failed": failed,
        "others": [{"how": other.describe(), "count": count} for other, count in counts.most_common(10)],
        "silent": not log.stat().st_size,
        "cannot_start": bool(failure and failure.cannot_start),
        "scripts": script_digests(context),
        **describe(failure),
        **write_digest(context, log),
    }


def _needs_more(context: Context, results: list[Failure | None]) -> bool:
    """A command that has never failed gets no more runs than were asked for."""
    failed = max(Counter(filter(None, results)).values(), default=0)
    return 0 < failed < min(len(results), _ENOUGH_FAILURES) and len(results) < context.params["debug.most_runs"]
