"""pytest's text: the lines of `-v`, also under xdist, and the short summary of `-r`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from passgate.analysis.unittests._runners import IGNORE_WAY_ON
from passgate.analysis.unittests._session import Session
from passgate.analysis.unittests._tally import Outcome, Tally
from passgate.language import some, t

_WORD = r"(?P<word>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)"
_ID = r"(?P<id>[^\s:][^:]*+::[^\s\[]++(?:\[.*?\])?)"
_PROGRESS = r"\[ *\d+(?:%|/\d+)\]"
_START = r"=+ test session starts =+$"
_SUMMARY = r"=+ short test summary info =+$"
_COUNT = r"\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?)"
_TIME = r" in \d+\.\d+(?:s| seconds)(?: \([\d:]+\))?"
_END = re.compile(rf"(?:=+ .+{_TIME} =+|(?:{_COUNT}|no tests ran)(?:, \d+ [a-z ]+)*{_TIME})$")
_REPORTS = re.compile(r"=+ (?:FAILURES|ERRORS|PASSES|XFAILURES|XPASSES) =+$")
_VERBOSE = re.compile(rf"{_ID}(?: <- \S+)? {_WORD}(?: \(.*\))?(?: +{_PROGRESS}| +[\d.]+[mu]?s)?$")
_FROM_WORKER = re.compile(rf"\[gw\d+\](?: {_PROGRESS})? {_WORD} {_ID}$")
_SUMMED_UP = re.compile(rf"{_WORD} {_ID}(?: - .*)?$")
_NOT_LOADED = re.compile(r"ERROR ([^:]+?\.py)(?: - .*)?$")
# An expected failure checks nothing, and may pass on one day and fail on the next.
_OUTCOMES = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "ERROR": Outcome.FAILED}


class Pytest(Session):
    RUNNER = "pytest"
    BEGINS = re.compile(rf"{_START}|{_SUMMARY}|[.FEsxXuR,-]++ ++{_PROGRESS}$|{_END.pattern}")

    def __init__(self) -> None:
        super().__init__()
        self.certain = True
        self._part = "progress"
        self._nested = 0  # sessions in the captured output of a test
        self._tally = Tally()
        self._lines = {"progress": Counter[str](), "summary": Counter[str]()}
        self._counts: dict[str, int] = {}
        self._not_loaded: list[str] = []
        self._interrupted = False

    def holds(self, text: str) -> bool:
        return not self.ended and (self._part == "reports" or not re.match(_START, text))

    def feed(self, text: str) -> None:
        if self.ended:
            return
        if self._part == "reports" and re.match(_START, text):
            self._nested += 1
        elif self._nested:
            self._nested -= bool(_END.match(text))
        elif _END.match(text):
            self.ended = True
            self._counts = {word: int(count) for count, word in re.findall(r"(\d{1,9}) (passed|failed|error)", text)}
        elif _REPORTS.match(text):
            self._part = "reports"
        elif text.startswith("=") and re.match(_SUMMARY, text):
            self._part = "summary"
        elif self._part == "progress":
            self._note(_FROM_WORKER.match(text) or _VERBOSE.match(text))
        elif self._part == "summary":
            self._note(_SUMMED_UP.match(text))
            self._not_loaded += _NOT_LOADED.findall(text) if text.startswith("ERROR") else []
            self._interrupted |= text.startswith("!") and "during collection" in text

    def _note(self, line: re.Match[str] | None) -> None:
        if line:
            self._tally.record(line["id"], _OUTCOMES.get(line["word"], Outcome.SKIPPED))
            self._lines[self._part][line["word"].lower()] += 1

    def tests(self) -> list[tuple[str, Outcome]]:
        return list(self._tally.outcomes.items())

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        named = self._lines["progress"] | self._lines["summary"]
        unnamed = max(0, self._counts.get("passed", 0) - named["passed"])
        if not self._tally.having(Outcome.FAILED) and not self._not_loaded:  # subtests are counted and not listed
            unnamed += self._counts.get("failed", 0) + self._counts.get("error", 0)
        if unnamed:
            yield self.unnamed(unnamed, t("Add -rpfE at the end of its arguments in tests.command."))
        if self._not_loaded and not self._interrupted:
            files = some(self._not_loaded, 3)
            yield t("the tests of {} never started, as pytest could not load it. {}", files, t(IGNORE_WAY_ON))

    @staticmethod
    def name_in_xml(test: str) -> str:
        path, bracket, parameters = test.partition("[")
        return path.rpartition("::")[2] + bracket + parameters
