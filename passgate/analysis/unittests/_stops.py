"""Tests that were selected and never started: how many, why, and how to get them run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from passgate.analysis.unittests import _filters
from passgate.analysis.unittests._gtest import Console
from passgate.analysis.unittests._junit import Report
from passgate.analysis.unittests._tally import Outcome, Tally, fixture_id
from passgate.language import phrase, some, t

_SET_UP = phrase("a set-up skipped them. Give it what it asks for (see the tests' output), or take the skip out.")


def never_started(
    consoles: Mapping[Path, Console], reports: Mapping[Path, Report], tally: Tally, selection: str | None
) -> Iterator[tuple[Path, str]]:
    """Each problem, with the file that shows it."""
    failed, passed = list(tally.having(Outcome.FAILED)), tally.having(Outcome.PASSED)
    started = {test: did for report in reports.values() for test, did in report.started.items()}
    unstarted = {test: path for path, report in reports.items() for test in report.unstarted}
    splits = False

    def way_on(stoppers: list[str], crashed: list[str]) -> str:
        patterns = [test.replace(fixture_id(""), ".*") for test in (failed if splits else stoppers)]
        what = some(stoppers, 3) or t("the failure in that output")
        if selection and patterns:
            split = _filters.for_split_runner
            if (
                others := split(selection, patterns, crashed, passed)
                if splits
                else _filters.without(selection, patterns)
            ):
                return t("Fix {}, or run the others with `{}`.", what, _filters.command(others))
        return t("Fix {}.", what)

    for path, console in consoles.items():
        crashed = sorted(+console.running)
        splits |= any(runners.splits_filter for runners in console.runners.values())
        for runners in console.runners.values():
            yield from ((path, problem) for problem in dict.fromkeys(runners.problems))
            if left := runners.parts_left:
                why = t("the runner halts at the first failure. {}", way_on(failed, crashed))
                yield (
                    path,
                    t("{} of {} tests or filters never started or were stopped, because {}", left, runners.parts, why),
                )
        if (left := console.announced - console.started) > 0:
            why = t("their program crashed or was stopped. {}", way_on(crashed, crashed))
            why = t(_SET_UP) if console.skipped_in_set_up and not crashed else why
            yield path, t("{} of {} tests never started, because {}", left, console.announced, why)
        # Where there is XML, it tells a test's own skip from these. It may lack the failure of a suite's set-up.
        unstarted |= {test: path for test in console.dropped if test not in started}
        unstarted |= {test: path for test in console.behind_failed_set_up if not started.get(test)}

    if tests := sorted(unstarted):
        suites, why = {fixture_id(test.partition(".")[0]) for test in tests}, t(_SET_UP)
        if set_ups := [test for test in failed if test in suites]:
            why = t("their suite's set-up failed. {}", way_on(set_ups, []))
        elif failed:
            why = t("gtest skipped them after a failure, as with --gtest_fail_fast. {}", way_on(failed, []))
        yield unstarted[tests[0]], t("{} test(s) never started ({}), because {}", len(tests), some(tests, 3), why)
