"""The Test Anything Protocol, by itself or under `prove -v`; and the lines of Automake's `make check`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from passgate.analysis.unittests._session import Session
from passgate.analysis.unittests._tally import Outcome
from passgate.language import t

_FILE = re.compile(r"(?:\[[\d:]+\] )?(\S+\.\w+) \.{2,}$")
_VERSION = re.compile(r"TAP version \d+$")
_PLAN = re.compile(r"1\.\.(\d{1,9})(?: *#.*)?$")
_TEST = re.compile(r"((?:    )*+)(not )?ok(?: (\d{1,9}))?(?:$| +(?:- )?(.*))")
_DIRECTIVE = re.compile(r"(?: in \d+ms)?(?:^| )# *(?:(skip|todo)|time=|in \d+ ?ms).*| in \d+ms$", re.IGNORECASE)


class Tap(Session):
    RUNNER = "TAP"
    BEGINS = re.compile(rf"{_FILE.pattern}|{_VERSION.pattern}|{_PLAN.pattern}|(?:    )*+(?:not )?ok(?: |$)")

    def __init__(self) -> None:
        super().__init__()
        self._file = ""
        self._plan: int | None = None
        self._count = 0
        self._numbered = self._gave_up = self._exited_badly = False
        self._tests: list[tuple[int, str, Outcome]] = []  # with their depth, until their parent has named them

    def holds(self, text: str) -> bool:
        if plan := _PLAN.match(text):
            return self._plan is None and (self._numbered or self._count in (0, int(plan[1])))
        if test := _TEST.match(text):
            return not self.ended and not (self._count and test[3] == "1" and not test[1])
        return bool(_VERSION.match(text)) and self._plan is None and not self._count

    def feed(self, text: str) -> None:
        if file := _FILE.match(text):
            self._file = file[1]
        elif plan := _PLAN.match(text):
            self.certain, self._plan = True, int(plan[1])
        elif (test := _TEST.match(text)) and (test[3] or not (test[1] or self._numbered)):
            self._note(len(test[1]), bool(test[2]), test[3], test[4] or "")
        self.certain |= bool(_VERSION.match(text) or (self._file and self._numbered))
        self._gave_up |= text.startswith("Bail out!")
        self._exited_badly |= text.startswith("Dubious, test returned")
        self.ended = self._plan is not None and self._count >= self._plan

    def _note(self, depth: int, failed: bool, number: str | None, words: str) -> None:
        self._count += not depth
        self._numbered |= bool(number)
        directive = _DIRECTIVE.search(words)
        name = words[: directive.start() if directive else None].strip() or f"#{number or self._count}"
        outcome = Outcome.SKIPPED if directive and directive[1] else Outcome.FAILED if failed else Outcome.PASSED
        first = len(self._tests)
        while first and self._tests[first - 1][0] > depth:  # subtests come before their parent
            first -= 1
        self._tests[first:] = [(depth, f"{name} > {own}", seen) for _, own, seen in self._tests[first:]]
        self._tests.append((depth, name, outcome))

    def tests(self) -> list[tuple[str, Outcome]]:
        if not (self.certain or self._numbered):
            return []  # many programs print "ok"
        tests = [(f"{self._file}: {name}" if self._file else name, outcome) for _, name, outcome in self._tests]
        if self._exited_badly and self._file and all(outcome is not Outcome.FAILED for _, outcome in tests):
            tests.append((self._file, Outcome.FAILED))
        return tests

    def problems(self) -> Iterator[str]:
        where = self._file or self.RUNNER
        if self._gave_up:
            yield t("some tests never started, because {} printed `Bail out!`. Fix the cause that it gives.", where)
        elif self._plan is None and (self.certain or self._numbered):
            yield self.cut()
        elif self._plan is not None and self._count != self._plan:
            yield t("{} planned {} tests and ran {}. Fix what stopped it, or its plan.", where, self._plan, self._count)


_CODES = {"PASS": Outcome.PASSED, "SKIP": Outcome.SKIPPED, "XFAIL": Outcome.SKIPPED}
_RESULT = re.compile(r"(PASS|SKIP|XFAIL|FAIL|XPASS|ERROR): (\S+)(?: \d+\b)?(.*?)(?: # (?:SKIP|TODO).*)?$")
_TOTAL = re.compile(
    r"# TOTAL: +\d+$|(?:All )?\d+ tests? (?:passed|behaved as expected)|\d+ of \d+ tests? (?:failed|did)"
)


class Automake(Session):
    RUNNER = "make check"  # not a message
    BEGINS = re.compile(r"(?:PASS|SKIP|XFAIL|FAIL|XPASS|ERROR): \S|# TOTAL: +0$")

    def __init__(self) -> None:
        super().__init__()
        self._tests: list[tuple[str, Outcome]] = []
        self._passed = False

    def holds(self, text: str) -> bool:
        # The serial harness lets the tests' own output through. Any program may print a line with ERROR or FAIL.
        return not self.ended and bool(_RESULT.match(text) or (self._passed and Tap.BEGINS.match(text)))

    def feed(self, text: str) -> None:
        if self.ended:
            return
        if result := _RESULT.match(text):
            self._tests.append((result[2] + result[3], _CODES.get(result[1], Outcome.FAILED)))
            self._passed |= result[1] == "PASS"
        self.ended = self.certain = bool(_TOTAL.match(text))

    def tests(self) -> list[tuple[str, Outcome]]:
        return self._tests
