"""One run of the tests' command."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.analysis.binaries import loaded
from passgate.analysis.unittests.pattern import checked_pattern
from passgate.analysis.unittests.results import Results, read_results
from passgate.errors import ToolError
from passgate.language import phrase, t
from passgate.task import LOG, Context, fault_of_machine, machine_failed

from .building import build_folder

WHOLE_COMMAND = "tests.command"
"""The name of the one test, where only the exit code is known."""
_MOST_PROGRAMS = 200
_LEAVE_TESTS_OUT = ("GTEST_", "LIT_FILTER", "LIT_XFAIL", "LIT_NUM_SHARDS", "LIT_RUN_SHARD")
_NAME_TESTS = {"PYTEST_ADDOPTS": "-rpfExX", "LIT_OPTS": "--show-pass --show-xfail --show-unsupported"}  # not a message
_NO_TEST_NAMED = phrase(
    "Its output names no test that passgate can read, so the whole command must succeed on the baseline. If some tests "
    "fail already, leave them out, or describe a test's line in tests.pattern: then only new failures count."
)
_OF_NO_TEST = re.compile(r"\s*$|g?make(?:\[\d+\])?: |Test project |No tests were found")


@dataclass(frozen=True)
class TestRun:
    results: Results
    programs: dict[str, str | None]
    """The digest of each program and library that it loaded from the repository or the build folder."""


def run_tests(context: Context, selection: str, folder: Path, *, is_first: bool = False) -> TestRun:
    """In the first run, on the baseline, a problem may propose another filter as its way on."""
    pattern = checked_pattern(text) if (text := context.params["tests.pattern"]) else None
    may_narrow = is_first and context.params["tests.runner"] == "gtest"
    xml, log = folder / "results", folder / LOG
    xml.mkdir(parents=True)
    with (
        build_folder(context, "Release", for_tests=True) as variables,
        TemporaryDirectory(prefix="passgate-") as account,
    ):
        argv, env = tests_invocation(context, variables, selection, xml)
        outcome = context.execute(argv, env=env | loaded.tracing(Path(account)), log=log)
        results = read_results([log, xml], selection if may_narrow else None, pattern, outcome.ok)
        by_exit_code = context.params["tests.exit_code"] and not results.known_runner
        if by_exit_code and (outcome.ok or not is_first or results.failed):
            results = _by_exit_code(results, outcome.ok)
        if not outcome.ok and (not results.failed or machine_failed(asdict(outcome), "")):
            failure = context.failure(t("The tests' command"), outcome, log)
            is_unread = by_exit_code and is_first and outcome.ending == "finished"
            raise ToolError(f"{failure}\n  {t(_NO_TEST_NAMED)}") if is_unread else failure
        if not outcome.ok and (fault := _fault_of_machine(log)):
            raise ToolError(t("The machine failed during the tests, so they prove nothing. {} says: {}", log, fault))
        files = loaded.read_loaded(Path(account), context.cwd, context.env.get("PATH", ""))
    own = [path for path in files if path.is_relative_to(context.cwd)][:_MOST_PROGRAMS]
    if by_exit_code and not own and _says_nothing(log):
        problem = t(
            "tests.command ran no program of the project, and printed nothing of a test. Have it run the tests."
        )
        results = replace(results, problems=(*results.problems, problem))
    digest = context.repository.digests.file
    return TestRun(results, {str(path.relative_to(context.cwd)): digest(path) for path in own})


def _by_exit_code(results: Results, succeeded: bool) -> Results:
    """Each of CTest's commands is one test, or else the whole command is."""
    passed, failed = results.passed_commands, (*results.failed, *results.stray_failures)
    if not (passed or results.failed):
        passed, failed = ((WHOLE_COMMAND,), failed) if succeeded else ((), (WHOLE_COMMAND, *failed))
    return replace(results, passed=passed, failed=tuple(sorted(failed)), passed_commands=())


def _says_nothing(log: Path) -> bool:
    with log.open(errors="replace") as lines:
        return all(map(_OF_NO_TEST.match, lines))


def tests_invocation(
    context: Context, build: dict[str, Any], selection: str, results: Path
) -> tuple[list[str], dict[str, str | None]]:
    """`build` is what `build_folder` gives."""
    command = context.params["tests.command"]
    variables: dict[str, Any] = build | {"filter": selection, "results": results}
    env = only_these_tests(context, selection) | context.variables(command, **variables)
    return context.argv(command, **variables), env


def only_these_tests(context: Context, selection: str) -> dict[str, str | None]:
    """The runners' variables. Inherited sharding or fail-fast would quietly leave tests out."""
    env: dict[str, str | None] = {name: None for name in context.env if name.startswith(_LEAVE_TESTS_OUT)}
    env |= {name: f"{context.env.get(name, '')} {options}".lstrip() for name, options in _NAME_TESTS.items()}
    return env | ({"GTEST_FILTER": selection} if context.params["tests.runner"] == "gtest" else {})


def _fault_of_machine(log: Path) -> str | None:
    with log.open(errors="replace") as lines:
        return next(filter(None, map(fault_of_machine, lines)), None)
