"""GoogleTest's console text, as it appears inside a build's output."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from passgate.analysis.unittests._tally import Outcome, Tally, fixture_id
from passgate.colours import uncoloured

# Not anchored: runners prefix the lines, and a test's own output may lack its newline.
_TEST = re.compile(r"\[( RUN      |       OK |  FAILED  |  SKIPPED | DISABLED )\] ([\w/]++\.[\w/]+)")
_FIXTURE = re.compile(r"\[  FAILED  \] ([\w/]+): SetUpTestSuite or TearDownTestSuite")
_ANNOUNCED = re.compile(r"\[==========\] Running (\d{1,9}) tests? from")
_PASSED = re.compile(r"\[  PASSED  \] (\d{1,9}) tests?")
_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED, "DISABLED": Outcome.SKIPPED}


@dataclass
class Console(Tally):
    """Lines are matched up by test name alone, so parallel processes may interleave freely."""

    is_gtest: bool = False
    announced: int = 0
    started: int = 0
    unnamed_passes: int = 0  # counted in a closing summary, with no line of their own
    running: Counter[str] = field(default_factory=Counter)

    def end_running(self, outcome: Outcome) -> None:
        self.record_all(dict.fromkeys(+self.running, outcome))


def read_console(lines: Iterable[str]) -> Console:
    console = Console()
    for line in lines:
        if "[ " in line or "[==" in line:
            _read_line(console, uncoloured(line))
    return console


def _read_line(console: Console, line: str) -> None:
    for mark, test in _TEST.findall(line):
        console.is_gtest = True
        if (word := mark.strip()) == "RUN":
            console.started += 1
            console.running[test] += 1
            continue
        console.record(test, _OUTCOMES[word])
        console.unnamed_passes -= word == "OK"
        if console.running[test]:  # or this is the closing summary, which repeats names
            console.running[test] -= 1
    for suite in _FIXTURE.findall(line):
        console.record(fixture_id(suite), Outcome.FAILED)
    for count in _ANNOUNCED.findall(line):
        console.is_gtest = True
        console.announced += int(count)
    for count in _PASSED.findall(line):
        console.unnamed_passes += int(count)
