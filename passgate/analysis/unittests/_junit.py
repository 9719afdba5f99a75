"""JUnit XML, in the dialects of GoogleTest, CTest and pytest."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from passgate.analysis.unittests._gtest import read_console
from passgate.analysis.unittests._runners import IGNORE_WAY_ON, NOT_RUN_WAY_ON
from passgate.analysis.unittests._tally import Outcome, Tally, fixture_id
from passgate.language import t

_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}
_EPOCH = re.compile(r"(?:1970-01-01|1969-12-31)T\d\d:\d\d:00(?:\.000)?Z?")  # in local time


@dataclass
class Report(Tally):
    problems: list[str] = field(default_factory=list)
    disabled_in_ctest: set[str] = field(default_factory=set)
    commands: set[str] = field(default_factory=set)
    """CTest's own names for its tests."""
    names: set[str] = field(default_factory=set)
    """Of the other tests, without their class or suite."""
    started: dict[str, bool] = field(default_factory=dict)
    """Whether a test started, where gtest's time stamps tell."""
    unstarted: set[str] = field(default_factory=set)


def read_junit(path: Path) -> Report:
    """The cases up to the point where the file breaks off, if it does."""
    report, suite, from_gtest = Report(), "", False
    has_clock = suite_started = True
    undated: list[tuple[str, str, bool]] = []  # a test, its suite, and whether that suite may have skipped it
    with path.open("rb") as file:
        try:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start" and element.tag == "testsuites":
                    from_gtest = element.get("name") == "AllTests"
                    has_clock = not _undated(element)
                elif event == "start" and element.tag == "testsuite":
                    suite, suite_started = element.get("name", ""), not _undated(element)
                elif event == "end" and element.tag == "testcase":
                    test = f"{element.get('classname') or suite}.{element.get('name')}"
                    selected = has_clock and element.get("name") and element.get("status") == "run"
                    if selected and element.get("timestamp"):
                        report.started[test] = not _undated(element)
                    if selected and _undated(element) and _outcome(element) is not Outcome.FAILED:
                        report.record(test, Outcome.SKIPPED)
                        undated.append((test, suite, suite_started and _outcome(element) is Outcome.SKIPPED))
                    elif not _only_listed(element, from_gtest):
                        _read_case(report, element, suite)
                    element.clear()
        except (ParseError, LookupError, ValueError) as error:  # the last two come from an unknown encoding
            report.problems.append(t("the XML is cut or damaged ({}). Run the tests again.", error))
    # A suite that skips itself in its own set-up leaves its tests without a time too, and that is an ordinary skip.
    failing = {test.partition(".")[0] for test, outcome in report.outcomes.items() if outcome is Outcome.FAILED}
    report.unstarted |= {test for test, suite, may_be_its_own in undated if not may_be_its_own or suite in failing}
    return report


def _undated(element: Element) -> bool:
    """gtest dates what never started 1970, and may still call it completed."""
    return bool(_EPOCH.fullmatch(element.get("timestamp", "")))


def _only_listed(case: Element, from_gtest: bool) -> bool:
    """--gtest_list_tests writes XML too, whose cases would look like passes."""
    bare = len(case) == 0 and not {"classname", "status", "time"} & set(case.attrib)
    return bare and (from_gtest or "line" in case.attrib)


def _outcome(case: Element) -> Outcome:
    if case.find("failure") is not None or case.find("error") is not None or case.get("status") in ("fail", "failed"):
        return Outcome.FAILED
    if case.find("skipped") is not None or _NOT_RUN & {case.get("status"), case.get("result")}:
        return Outcome.SKIPPED
    return Outcome.PASSED


def _read_case(report: Report, case: Element, suite: str) -> None:
    name, owner, outcome = case.get("name", ""), case.get("classname"), _outcome(case)
    if name and owner == name:
        _read_ctest_case(report, case, name.partition("  # ")[0], outcome)
    elif name:
        report.names.add(name)
        report.record(f"{owner or suite}.{name}".lstrip("."), outcome)
        if any(error.get("message") == "collection failure" for error in case.iter("error")):
            way_on = t(IGNORE_WAY_ON)
            report.problems.append(t("the tests of {} never started, as pytest could not load it. {}", name, way_on))
    elif outcome is Outcome.FAILED:
        report.record(fixture_id(owner or suite), outcome)


def _read_ctest_case(report: Report, case: Element, name: str, outcome: Outcome) -> None:
    """A CTest case is a command, which may have run any number of tests under other names. Its output tells."""
    report.commands.add(name)
    if case.get("status") == "disabled":
        report.disabled_in_ctest.add(name)
        return
    reason = next((skip.get("message", "") for skip in case.iter("skipped")), "")
    if case.get("status") == "notrun" and reason and not reason.startswith("SKIP_"):
        report.problems.append(t("CTest could not start {}. {}", f"{name}: {reason}", t(NOT_RUN_WAY_ON)))
    output = case.findtext("system-out", "")
    console = read_console(output.splitlines())
    report.unstarted |= console.dropped | console.behind_failed_set_up
    if (left := console.announced - console.started) > 0 and "test output was removed" not in output:
        way_on = t("Fix the crash or the skip in its output, or leave out the test that causes it with tests.filter.")
        report.problems.append(t("{} of the {} tests of {} never started. {}", left, console.announced, name, way_on))
    # CTest keeps only the start of a long output, so a test with no end line shares the command's outcome.
    console.end_running(outcome)
    if outcome is Outcome.FAILED and Outcome.FAILED not in console.outcomes.values():
        # A sanitizer, say, failed the process after its tests had passed.
        console.record(next(iter(console.outcomes)) if len(console.outcomes) == 1 else name, outcome)
    elif not console.is_gtest:
        console.record(name, outcome)
    report.record_all(console.outcomes)
