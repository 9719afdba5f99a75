"""JUnit XML, in the dialects of GoogleTest, CTest and pytest."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from passgate.analysis.unittests._gtest import read_console
from passgate.analysis.unittests._tally import Outcome, Tally, fixture_id

_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}


@dataclass
class Report(Tally):
    disabled_in_ctest: set[str] = field(default_factory=set)


def read_junit(path: Path) -> Report:
    """The cases up to the point where the file breaks off, if it does."""
    report, suite, from_gtest = Report(), "", False
    with path.open("rb") as file:
        try:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start" and element.tag == "testsuites":
                    from_gtest = element.get("name") == "AllTests"
                elif event == "start" and element.tag == "testsuite":
                    suite = element.get("name", "")
                elif event == "end" and element.tag == "testcase":
                    if not _only_listed(element, from_gtest):
                        _read_case(report, element, suite, path)
                    element.clear()
        except (ParseError, LookupError, ValueError) as error:  # the last two come from an unknown encoding
            report.problems.append(f"{path}: the XML is cut or damaged ({error}). Run the tests again.")
    return report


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


def _read_case(report: Report, case: Element, suite: str, path: Path) -> None:
    name, owner, outcome = case.get("name", ""), case.get("classname"), _outcome(case)
    if name and owner == name:
        _read_ctest_case(report, case, name.partition("  # ")[0], outcome, path)
    elif name:
        report.record(f"{owner or suite}.{name}".lstrip("."), outcome)
    elif outcome is Outcome.FAILED:
        report.record(fixture_id(owner or suite), outcome)


def _read_ctest_case(report: Report, case: Element, name: str, outcome: Outcome, path: Path) -> None:
    """A CTest case is a command, which may have run any number of tests under other names. Its output tells."""
    if case.get("status") == "disabled":
        report.disabled_in_ctest.add(name)
        return
    reason = next((skip.get("message", "") for skip in case.iter("skipped")), "")
    if case.get("status") == "notrun" and reason and not reason.startswith("SKIP_"):
        report.problems.append(f"{path}: CTest could not start {name}: {reason}. Build the tests first.")
    console = read_console(case.findtext("system-out", "").splitlines())
    # CTest keeps only the start of a long output, so a test with no end line shares the command's outcome.
    console.end_running(outcome)
    if outcome is Outcome.FAILED and Outcome.FAILED not in console.outcomes.values():
        # A sanitizer, say, failed the process after its tests had passed.
        console.record(next(iter(console.outcomes)) if len(console.outcomes) == 1 else name, outcome)
    elif not console.is_gtest:
        console.record(name, outcome)
    report.record_all(console.outcomes)
