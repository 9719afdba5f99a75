"""The text of LLVM's lit: a line for each test, or the closing lists of `--show-pass`, and then the counts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from passgate.analysis.unittests._session import Session
from passgate.analysis.unittests._tally import Outcome
from passgate.language import t

_KINDS = (  # not a message
    ("PASS", "Passed", Outcome.PASSED),
    ("FLAKYPASS", "Passed With Retry", Outcome.PASSED),
    ("FIXED", "Passed After Update", Outcome.FAILED),
    ("XFAIL", "Expectedly Failed", Outcome.SKIPPED),
    ("UNSUPPORTED", "Unsupported", Outcome.SKIPPED),
    ("SKIPPED", "Skipped", Outcome.SKIPPED),
    ("FAIL", "Failed", Outcome.FAILED),
    ("XPASS", "Unexpectedly Passed", Outcome.FAILED),
    ("UNRESOLVED", "Unresolved", Outcome.FAILED),
    ("TIMEOUT", "Timed Out", Outcome.FAILED),
)
_BY_CODE = {code: outcome for code, _, outcome in _KINDS}
_BY_LABEL = {label: outcome for _, label, outcome in _KINDS}
_START = re.compile(r"-- Testing: (\d{1,9})(?: of \d+)? tests, .*--$")
_RESULT = re.compile(rf"({'|'.join(_BY_CODE)}): (.+ :: .+) \(\d+ of \d+(?:, .*)?\)$")
_LIST = re.compile(rf"({'|'.join(_BY_LABEL)}) Tests \(\d+\):$")
_COUNT = re.compile(rf"  ({'|'.join(_BY_LABEL)}) *: +(\d{{1,9}})(?: \(.*%\))?$")
_BORDER = "*" * 20


class Lit(Session):
    RUNNER = "lit"
    BEGINS = re.compile(f"{_START.pattern}|{_LIST.pattern}")

    def __init__(self) -> None:
        super().__init__()
        self._announced = 0
        self._results: dict[str, Outcome] = {}
        self._listed: dict[str, Outcome] = {}
        self._list: Outcome | None = None
        self._counts: list[tuple[Outcome, int]] = []
        self._in_output = False

    def holds(self, text: str) -> bool:
        return super().holds(text) and (self._in_output or not _START.match(text))

    def feed(self, text: str) -> None:
        if self._in_output or (text.startswith(f"{_BORDER} TEST '") and not self.ended):
            self._in_output = text != _BORDER
        elif count := _COUNT.match(text):
            self.ended = True
            self._counts.append((_BY_LABEL[count[1]], int(count[2])))
        elif self.ended:
            return
        elif start := _START.match(text):
            self.certain, self._announced = True, int(start[1])
        elif result := _RESULT.match(text):
            self._results[result[2]] = _BY_CODE[result[1]]
        elif heading := _LIST.match(text):
            self._list = _BY_LABEL[heading[1]]
        elif self._list is not None and text.startswith("  ") and " :: " in text:
            self.certain, self._listed[text[2:]] = True, self._list
        else:
            self._list = None

    def tests(self) -> list[tuple[str, Outcome]]:
        # The lists name gtest's tests, where the lines name shards, whose number depends on the machine.
        complete = Outcome.PASSED in self._listed.values()
        return [each for each in (self._results | self._listed).items() if not (complete and self._is_shard(each[0]))]

    def _is_shard(self, test: str) -> bool:
        return test not in self._listed and bool(re.search(r"/\d+/\d+$", test))

    def problems(self) -> Iterator[str]:
        quiet = not self._announced  # then it gives no count of passes
        if not quiet and sum(count for _, count in self._counts) < self._announced:
            yield self.cut()
        ran = sum(count for outcome, count in self._counts if outcome is not Outcome.SKIPPED)
        if (unnamed := ran - sum(outcome is not Outcome.SKIPPED for _, outcome in self.tests())) > 0:
            yield self.unnamed(unnamed, t("Give it --show-pass, and neither -s nor -q."))

    @staticmethod
    def name_in_xml(test: str) -> str:
        return test.partition(" :: ")[2].rpartition("/")[2]
