"""GoogleTest's console text, as it appears inside a build's output."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from passgate._util.colours import uncoloured
from passgate.analysis.prefixes import Prefixes
from passgate.analysis.unittests._runners import Runners, ctest_result, may_tell
from passgate.analysis.unittests._tally import Outcome, Tally, fixture_id

# Not anchored: runners prefix the lines, and a test's own output may lack its newline.
_TEST = re.compile(r"\[( RUN      |       OK |  FAILED  |  SKIPPED | DISABLED )\] ([\w/]++\.[\w/]+)")
_FIXTURE = re.compile(r"\[  FAILED  \] ([\w/]+): SetUpTestSuite or TearDownTestSuite")
_ANNOUNCED = re.compile(r"\[==========\] Running (\d{1,9}) tests? from")
_PASSED = re.compile(r"\[  PASSED  \] (\d{1,9}) tests?")
_SKIP = re.compile(r":\d+: Skipped\s*$")
_BORDER = re.compile(r"\[==========\] ")
_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED, "DISABLED": Outcome.SKIPPED}


@dataclass
class _Program:
    """After a failure, --gtest_fail_fast gives each later test the lines of a GTEST_SKIP() without a reason."""

    failed: bool = False
    has_reason: bool = False
    after_skip: bool = False
    skips: list[str] = field(default_factory=list)
    """Those without a reason since the latest test that had another outcome."""


@dataclass
class Console(Tally):
    """Lines are matched up by test name alone, so parallel processes may interleave freely."""

    is_gtest: bool = False
    announced: int = 0
    started: int = 0
    unnamed_passes: int = 0  # counted in a closing summary, with no line of their own
    running: Counter[str] = field(default_factory=Counter)
    skipped_in_set_up: bool = False
    dropped: set[str] = field(default_factory=set)
    """Shown as skipped, though it was a failure before them that kept them from starting."""
    bare_skips: set[str] = field(default_factory=set)
    runners: dict[str, Runners] = field(default_factory=lambda: defaultdict(Runners))  # by stream
    commands: Tally = field(default_factory=Tally)
    """CTest's tests by its own names, less those whose failure a gtest test accounts for."""

    @property
    def behind_failed_set_up(self) -> set[str]:
        """A suite whose set-up fails has all its tests skipped, with no reason."""
        return {test for test in self.bare_skips if fixture_id(test.partition(".")[0]) in self.outcomes}

    def end_running(self, outcome: Outcome) -> None:
        self.record_all(dict.fromkeys(+self.running, outcome))


def read_console(lines: Iterable[str]) -> Console:
    console, split = Console(), Prefixes().split
    programs: dict[str, _Program] = defaultdict(_Program)
    skipping: set[str] = set()  # the streams whose next line is a skip's reason
    unpassed: dict[str, set[str]] = defaultdict(set)  # each stream's tests that have failed, or have not ended
    for line in lines:
        from_gtest = "[ " in line or "[==" in line
        if not (from_gtest or skipping or ": Skipped" in line or may_tell(line)):
            continue
        stream, text = split(uncoloured(line))
        program = programs[stream]
        if stream in skipping:
            skipping.remove(stream)
            program.has_reason |= bool(text.strip()) and not _TEST.match(text)
        if _SKIP.search(text):
            skipping.add(stream)
            program.after_skip = True
            console.skipped_in_set_up |= not console.running.total()
        if from_gtest:
            _read_line(console, program, text, unpassed[stream])
            if _BORDER.search(text):
                console.dropped.update(programs.pop(stream).skips)
        if may_tell(text):
            console.runners[stream].feed(text)
            if result := ctest_result(text):
                number, name, passed = result
                accounted_for = unpassed.pop(f"{stream}{number} ", None)
                if passed or not accounted_for:
                    console.commands.record(name.partition("  # ")[0], Outcome.PASSED if passed else Outcome.FAILED)
    for runners in console.runners.values():
        runners.close()
    return console


def _read_line(console: Console, program: _Program, line: str, unpassed: set[str]) -> None:
    for mark, test in _TEST.findall(line):
        console.is_gtest = True
        if (word := mark.strip()) in ("RUN", "FAILED"):
            unpassed.add(test)
        else:
            unpassed.discard(test)
        if word == "RUN":
            console.started += 1
            console.running[test] += 1
            program.has_reason = program.after_skip = False
            continue
        console.record(test, _OUTCOMES[word])
        console.unnamed_passes -= word == "OK"
        if console.running[test]:  # or this is the closing summary, which repeats names
            console.running[test] -= 1
            if word == "SKIPPED" and program.after_skip and not program.has_reason:
                console.bare_skips.add(test)
                program.skips += [test] * program.failed
            else:
                program.failed, program.skips = word == "FAILED", []
    for suite in _FIXTURE.findall(line):
        console.record(fixture_id(suite), Outcome.FAILED)
        unpassed.add(fixture_id(suite))
    for count in _ANNOUNCED.findall(line):
        console.is_gtest = True
        console.announced += int(count)
    for count in _PASSED.findall(line):
        console.unnamed_passes += int(count)
