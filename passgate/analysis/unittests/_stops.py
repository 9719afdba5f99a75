"""Tests that were selected and never started: how many, why, and how to get them run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from passgate.analysis.unittests import _filters
from passgate.analysis.unittests._gtest import Console
from passgate.analysis.unittests._junit import Report
from passgate.analysis.unittests._tally import Outcome, fixture_id

_SET_UP = "a set-up skipped them. Give it what it asks for (see the tests' output), or take the skip out"


class Stops:
    def __init__(self) -> None:
        self._consoles: list[tuple[Path, Console]] = []
        self._unstarted: dict[str, Path] = {}
        self._started: dict[str, bool] = {}

    def add_console(self, path: Path, console: Console) -> None:
        self._consoles.append((path, console))

    def add_report(self, path: Path, report: Report) -> None:
        self._unstarted |= dict.fromkeys(report.unstarted, path)
        self._started |= report.started

    def problems(self, outcomes: Mapping[str, Outcome], selection: str | None) -> Iterator[str]:
        failed = sorted(test for test, outcome in outcomes.items() if outcome is Outcome.FAILED)
        passed = [test for test, outcome in outcomes.items() if outcome is Outcome.PASSED]
        unstarted, splits = dict(self._unstarted), False

        def way_on(stoppers: list[str], crashed: list[str]) -> str:
            patterns = [test.replace(fixture_id(""), ".*") for test in (failed if splits else stoppers)]
            proposed = ""
            if selection and patterns:
                proposed = (
                    _filters.for_split_runner(selection, patterns, crashed, passed)
                    if splits
                    else _filters.without(selection, patterns)
                )
            other = f", or run the others with `{_filters.command(proposed)}`" if proposed else ""
            return f"Fix {_some(stoppers) or 'the failure in that output'}{other}."

        for path, console in self._consoles:
            crashed = sorted(+console.running)
            splits |= any(runners.splits_filter for runners in console.runners.values())
            for runners in console.runners.values():
                yield from (f"{path}: {problem}" for problem in dict.fromkeys(runners.problems))
                if runners.parts_left:
                    yield (
                        f"{path}: {runners.parts_left} of {runners.parts} tests or filters never started or were "
                        f"stopped, because the runner halts at the first failure. {way_on(failed, crashed)}"
                    )
            if (left := console.announced - console.started) > 0:
                why = f"their program crashed or was stopped. {way_on(crashed, crashed)}"
                if console.skipped_in_set_up and not crashed:
                    why = f"{_SET_UP}."
                yield f"{path}: {left} of {console.announced} tests never started, because {why}"
            # Where there is XML, it tells a test's own skip from these. It may lack the failure of a suite's set-up.
            unstarted |= {test: path for test in console.dropped if test not in self._started}
            unstarted |= {test: path for test in console.behind_failed_set_up if not self._started.get(test)}

        if unstarted:
            tests = sorted(unstarted)
            suites = {fixture_id(test.partition(".")[0]) for test in tests}
            if set_ups := [test for test in failed if test in suites]:
                why = f"their suite's set-up failed. {way_on(set_ups, [])}"
            elif failed:
                why = f"gtest skipped them after a failure, as with --gtest_fail_fast. {way_on(failed, [])}"
            else:
                why = f"{_SET_UP}."
            yield f"{unstarted[tests[0]]}: {len(tests)} test(s) never started ({_some(tests)}), because {why}"


def _some(tests: list[str]) -> str:
    return ", ".join(tests[:3]) + (f" and {len(tests) - 3} more" if tests[3:] else "")
