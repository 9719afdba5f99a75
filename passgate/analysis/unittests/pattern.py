"""Test results in any other text: the user's regular expression says what its lines look like."""

from __future__ import annotations

import re
from collections.abc import Iterator

from passgate.analysis.patterns import compile_setting
from passgate.analysis.unittests._session import Session
from passgate.analysis.unittests._tally import Outcome
from passgate.language import t

_MARKS = {"failed": Outcome.FAILED, "skipped": Outcome.SKIPPED, "passed": Outcome.PASSED}


def checked_pattern(text: str) -> re.Pattern[str]:
    """Check the setting. A mistake raises InputError."""
    return compile_setting("tests.pattern", text, ("name", "passed"), ("failed", "skipped", "total"))


class ByPattern(Session):
    RUNNER = "tests.command"

    def __init__(self, pattern: re.Pattern[str], succeeded: bool) -> None:
        super().__init__()
        self._pattern, self._succeeded = pattern, succeeded
        self._tests: list[tuple[str, Outcome]] = []
        self._total: int | None = None
        self.certain = True

    def holds(self, text: str) -> bool:
        """If not, it is given the whole line, whose start only looked like a prefix."""
        return bool(self._pattern.search(text))

    def feed(self, text: str) -> None:
        groups = match.groupdict() if (match := self._pattern.search(text)) else {}
        if name := (groups.get("name") or "").strip():
            marked = (outcome for mark, outcome in _MARKS.items() if groups.get(mark) is not None)
            self._tests.append((name, next(marked, Outcome.FAILED)))
        if (total := (groups.get("total") or "").replace(",", "").strip()).isdecimal():
            self._total = (self._total or 0) + int(total[:18])

    def tests(self) -> list[tuple[str, Outcome]]:
        return self._tests

    def problems(self) -> Iterator[str]:
        if not self._tests:
            yield t("no test's line matches '{}'. Check tests.pattern against this output.", self._pattern.pattern)
        elif self._total is not None:
            ran = sum(outcome is not Outcome.SKIPPED for _, outcome in self._tests)
            if self._total not in (ran, len(self._tests)):
                cause = t("tests.pattern finds {} tests, and a total of {}.", len(self._tests), self._total)
                yield t("{} Fix what stopped the tests, or the pattern.", cause)
        elif "total" in self._pattern.groupindex:
            yield self.cut()
        elif not self._succeeded:
            yield t(
                "the tests may have stopped at a failure. Fix it, or let tests.pattern also match the line that "
                "counts all tests, with (?P<total>...). If there is none, and all tests did run, end tests.command "
                "with `|| true`."
            )
