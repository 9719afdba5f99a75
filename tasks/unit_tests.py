"""Run the Pass's unit tests, and count those that really ran."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from passgate.analysis.unittests.changes import declares_the_same_tests, inline_tests, is_cmake, only_added_to
from passgate.analysis.unittests.files import RUNNERS, find_test_files
from passgate.analysis.unittests.pattern import checked_pattern
from passgate.analysis.unittests.suites import find_suites
from passgate.errors import InputError, ToolError
from passgate.language import t
from passgate.task import Context, Fact, Param, Repository, Setup, SetupCheck, StepRun, matcher

from ._perf.failed_tests import failed_before, flaky_on
from ._perf.reach import then_and_now
from ._perf.testing import WHOLE_COMMAND, TestRun, run_tests

ARGUMENTS = {"baseline": Param("step", help="The same tests on the baseline, to compare with.")}
FACTS = {
    "filter": Fact("text", "The filter that chose the tests."),
    "how": Fact("text", "How the filter was found."),
    "by_exit_code": Fact("bool", "Whether the output names no tests, so that commands were counted in their place."),
    "ran": Fact("int", "How many tests passed or failed."),
    "passed": Fact("int", "How many tests passed."),
    "failed": Fact.of(list[str], "The tests that failed."),
    "not_run": Fact("int", "How many tests were skipped or disabled."),
    "problems": Fact.of(list[str], "Why the results cannot be trusted."),
    "changed": Fact.of(list[str], "The baseline's test files that were changed, and not only added to."),
    "new_failures": Fact.of(list[str], "With `baseline`: the tests that fail on this candidate, and did not there."),
    "failed_before": Fact.of(list[str], "Those of `new_failures` that passed this time."),
    "flaky": Fact.of(list[str], "The tests that pass now, and fail sometimes on both candidate and baseline."),
    "programs": Fact.of(dict[str, str | None], "The digest of each built program and library that the tests loaded."),
    "known_failures": Fact.of(list[str], "With `baseline`: the tests that fail there too."),
    "missing": Fact.of(list[str], "With `baseline`: the tests that ran there, and not now."),
    "added": Fact.of(list[str], "With `baseline`: the tests that ran now, and not there."),
}
_RESULTS = "results.json"
_MOST_LISTED = 200


def check(setup: Setup) -> Iterator[SetupCheck]:
    yield from setup.command("tests.command", "build_type", "build_dir", "jobs", "filter", "results", may_be_built=True)
    if pattern := setup.params["tests.pattern"]:
        try:
            checked_pattern(pattern)
        except InputError as error:
            yield setup.error(str(error))
    with suppress(ToolError):  # no repository, which has a finding of its own
        globs = [*setup.params["tests.files"], *["*.rs"] * (setup.params["tests.runner"] == "cargo")]
        if not any(map(matcher(globs).search, Repository(setup.root).working_files())):
            yield SetupCheck("warning", t("tests.files matches no file, so a changed test would go unseen. Fix it."))


def run(context: Context) -> dict[str, Any]:
    earlier = _earlier(context)
    selection, how = _filter(context, earlier)
    tested = run_tests(context, selection, context.out, is_first=not earlier)
    results = tested.results
    (context.out / _RESULTS).write_text(json.dumps(asdict(results), indent=1))

    context.summary = t(
        "{} passed, {} failed, {} skipped", *map(len, (results.passed, results.failed, results.skipped))
    )
    return {
        "filter": selection,
        "how": how,
        "by_exit_code": bool(results.ran) and not results.known_runner,
        "ran": results.ran,
        "passed": len(results.passed),
        "failed": results.failed[:_MOST_LISTED],
        "not_run": len(results.skipped),
        "problems": results.problems,
        "changed": _changed_tests(context, earlier[-1]) if earlier else [],
        "programs": tested.programs,
    } | _compare(context, tested, earlier, selection)


def stands(facts: dict[str, Any]) -> bool:
    """The tests are run again, since only that shows which bytes they test. `failed_before` holds the rejection."""
    return False


def _earlier(context: Context) -> list[StepRun]:
    """The baseline's tests, then each accepted round's: a test that was added then may not be dropped now."""
    baseline, own = context.args["baseline"], context.step_run
    rounds = (each for each in context.steps if each.step is own.step and each.state == "done")
    return [baseline, *(each for each in rounds if each.round < own.round)] if baseline else []


def _filter(context: Context, earlier: list[StepRun]) -> tuple[str, str]:
    if chosen := context.params["tests.filter"]:
        return chosen, t("tests.filter names them")
    files = context.repository.files(context.step_run.source)
    if context.params["tests.runner"] != "gtest":
        return _files_as_filter(context, earlier, files)
    suites = find_suites(context.cwd, context.params["pass"], context.params["tests.files"], files)
    # An edit must not be able to narrow the selection by renaming things.
    filters = [each.facts["filter"] for each in earlier] + [suites.gtest_filter] * bool(suites.names or not earlier)
    patterns = dict.fromkeys(pattern for selection in filters for pattern in selection.split(":"))
    return "*" if "*" in patterns else ":".join(patterns), suites.how


def _files_as_filter(context: Context, earlier: list[StepRun], files: list[str]) -> tuple[str, str]:
    """Paths with spaces between them. An empty filter selects every test."""
    runner, name = context.params["tests.runner"], context.params["pass"]
    if runner not in RUNNERS or not Setup.mentions(str(context.params["tests.command"]), "filter"):
        return "", t("all the tests of tests.command run")
    found = find_test_files(context.cwd, runner, name, context.params["tests.files"], files)
    before = [each.facts["filter"].split() for each in earlier]
    # A file that was deleted is left out, so that its tests are reported as missing.
    kept = sorted({*found, *(path for paths in before for path in paths)} & {*files}) if all(before) else []
    if not kept:
        return "", t("no test file was chosen for {}, so all tests run", name)
    return " ".join(kept), t("these files name {}, or are named after it", name)


def _changed_tests(context: Context, base: StepRun) -> list[str]:
    """The base's test files that have been more than added to, and its CMake files that now run a test otherwise."""
    is_test = matcher(context.params["tests.files"]).search

    def is_changed(name: str) -> bool:
        texts = then_and_now(context, base.source, name)
        if name.endswith(".rs") and not is_test(name):
            return not only_added_to(name, *map(inline_tests, texts))
        as_test = is_test(name) and not only_added_to(name, *texts)
        return as_test or (is_cmake(name) and not declares_the_same_tests(*texts))

    names = {*context.repository.changed(base.source, context.step_run.source)} & {
        *context.repository.files(base.source)
    }
    holding_tests = (name for name in sorted(names) if is_test(name) or is_cmake(name) or name.endswith(".rs"))
    return list(filter(is_changed, holding_tests))[:_MOST_LISTED]


def _compare(context: Context, tested: TestRun, earlier: list[StepRun], selection: str) -> dict[str, Any]:
    if not earlier:
        return {}
    last, now = earlier[-1], tested.results
    assert last.dir
    then = json.loads((last.dir / _RESULTS).read_bytes())
    ran_then, ran_now = {*then["passed"], *then["failed"]}, {*now.passed, *now.failed}
    ran_again = ran_now | (set(now.passed_commands) - set(then["passed"]))  # a command is listed only while it fails
    failing = set(now.failed) - set(then["failed"])
    judged = context.is_evidence and not context.step_run.closed
    before = (failed_before(context, tested.programs) & ran_again) - set(then["failed"]) if judged else set()
    flaky = flaky_on(context, last, before, selection, look_hard=not failing) - failing if before else set()
    lists = {
        "new_failures": failing | (before - flaky),
        "failed_before": before - flaky - failing,
        "flaky": flaky,
        "known_failures": set(now.failed) & set(then["failed"]),
        "missing": ran_then - ran_again - {WHOLE_COMMAND},  # named tests may have taken its place
        "added": ran_now - ran_then,
    }
    return {name: sorted(tests)[:_MOST_LISTED] for name, tests in lists.items()}
