"""Tests that have failed on this candidate before. They count as failed until its bytes change, unless they are seen
both to pass and to fail on the baseline."""

from __future__ import annotations

import time
from collections.abc import Mapping

from passgate.errors import ToolError
from passgate.language import t
from passgate.task import Context, StepRun, digest_of, some

from .testing import run_tests

_MOST_RUNS = 20
_BUDGET_SECONDS = 600


def failed_before(context: Context, programs: Mapping[str, str | None]) -> set[str]:
    """In any run of the repository, with the same command."""
    found = set()
    for _, receipt in context.all_receipts():
        failures = receipt.facts.get("new_failures") if receipt.outcome == "done" else None
        if failures and receipt.settings.get("tests.command") == context.params["tests.command"]:
            then = receipt.facts.get("programs", {})
            both = then.keys() & programs.keys()  # a generator runs only when its output is out of date
            same_build = bool(both) and all(then[name] == programs[name] for name in both)
            if context.history.same_to_a_check(receipt.source, context.step_run.source, same_build=same_build):
                found.update(failures)
    return found


def flaky_on(context: Context, base: StepRun, tests: set[str], selection: str, *, look_hard: bool) -> set[str]:
    """Those of the tests that both pass and fail in a copy of the base. What is seen adds up over the attempts.

    A failure alone would not do: a copy lacks the ignored files, so a sound test may always fail there.
    """
    assert base.source
    key = digest_of([base.source, context.params["tests.command"]])

    def flaky() -> set[str]:
        seen = context.checkpoints(key)
        return {test for test in tests if {test in each["failed"] for each in seen if test in each["ran"]} == {0, 1}}

    if flaky() == tests:
        return tests
    context.progress.say(t("Checking whether these tests fail on the baseline too: {}.", some(sorted(tests))))
    context.bulk.append("baseline")
    deadline = None
    with context.in_copy_of(base.source):
        for number in range(1, 1 + (_MOST_RUNS if look_hard else 1)):
            try:
                results = run_tests(context, selection, context.out / "baseline" / str(number)).results
            except ToolError as error:
                context.progress.say(t("They could not be run in a copy of the baseline. {}", error))
                break
            ran = tests & {*results.passed, *results.failed, *results.passed_commands}
            context.checkpoint(key, {"ran": sorted(ran), "failed": sorted(ran & {*results.failed})})
            deadline = deadline or time.monotonic() + _BUDGET_SECONDS  # the first run builds
            if flaky() == ran or time.monotonic() > deadline:
                break
    return flaky()
