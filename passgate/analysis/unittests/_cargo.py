"""The text of one of Rust's test programs, as `cargo test` prints it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from passgate.analysis.unittests._session import Session
from passgate.analysis.unittests._tally import Outcome
from passgate.language import t

_PROGRAM = re.compile(r" +Running (?:unittests )?(.+\.rs) \(.*?([^/]+)-[0-9a-f]{16}\)$")
_START = re.compile(r"running (\d{1,9}) tests?$")
# Not anchored, since a test's own output may lack its newline. That output may also stand in place of the result.
_TEST = re.compile(
    r"test (\S+|\S+ - .{0,300}?\(line \d+\))(?: - (?:should panic|compile fail|compile))? +\.\.\.(?: (ok$|ignored))?"
)
_END = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed;")
_LINE = re.compile(r" ?\(line (\d{1,9})\)$")


class Cargo(Session):
    RUNNER = "cargo test"  # not a message
    BEGINS = re.compile(f"{_PROGRAM.pattern}|{_START.pattern}")

    def __init__(self) -> None:
        super().__init__()
        self._program = ""
        self._started = self._in_reports = self._listing_failures = False
        self._words: dict[str, str] = {}
        self._failed: list[str] = []
        self._ran = 0

    def holds(self, text: str) -> bool:
        if not self._started:
            return bool(_START.match(text))
        return super().holds(text) and not _PROGRAM.match(text)

    def feed(self, text: str) -> None:
        if self.ended:
            return
        if not self._started:
            if program := _PROGRAM.match(text):
                self._program = f"{program[2]}/{program[1]}::"
            self._started = bool(_START.match(text))
            self.certain = self._started and bool(self._program)
        elif end := _END.match(text):
            self.ended = self.certain = True
            self._ran = int(end[1]) + int(end[2])
        elif text in ("failures:", "successes:"):  # the last list is of the names alone
            self._in_reports, self._failed = True, []
            self._listing_failures = text == "failures:"
        elif self._in_reports:
            self._failed += [text[4:]] if self._listing_failures and text.startswith("    ") else []
        else:
            for name, word in _TEST.findall(text):
                self.certain, self._words[name] = True, word

    def tests(self) -> list[tuple[str, Outcome]]:
        rest = Outcome.PASSED if self.ended else Outcome.FAILED
        known = {"ok": Outcome.PASSED, "ignored": Outcome.SKIPPED}
        outcomes = {name: known.get(word, rest) for name, word in self._words.items()}
        outcomes |= dict.fromkeys(self._failed if self.ended else (), Outcome.FAILED)
        # An edit moves the lines of the documentation's examples, so they are named by their order.
        in_order = sorted(outcomes, key=lambda name: int(line[1]) if (line := _LINE.search(name)) else 0)
        return [(self._program + _LINE.sub("", name), outcomes[name]) for name in in_order]

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if (unnamed := self._ran - sum(outcome is not Outcome.SKIPPED for _, outcome in self.tests())) > 0:
            yield self.unnamed(unnamed, t("Take --quiet and --nocapture out of tests.command."))
