"""Which tests really ran, from what the test program wrote. An exit code of 0 also comes from running none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from passgate.analysis.unittests._gtest import Console, read_console
from passgate.analysis.unittests._junit import Report, read_junit
from passgate.analysis.unittests._sessions import read_sessions
from passgate.analysis.unittests._stops import never_started
from passgate.analysis.unittests._tally import Outcome, Tally
from passgate.analysis.unittests.pattern import ByPattern
from passgate.errors import InputError
from passgate.language import t


@dataclass(frozen=True)
class Results:
    """Sorted ids, such as `Suite.Name`. `problems` are sentences on why the lists may not be the whole story."""

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    passed_commands: tuple[str, ...] = field(default=(), compare=False)
    """What CTest's text calls passed. They are not counted, since a command also passes when it runs no test."""
    known_runner: bool = field(default=False, compare=False)
    """Whether the output is of a runner that names its tests, even if it ran none."""
    stray_failures: tuple[str, ...] = field(default=(), compare=False)
    """From lines such as `FAIL: name`, in text that is of no known runner. They are not counted."""

    @property
    def ran(self) -> int:
        return len(self.passed) + len(self.failed)


def read_results(
    paths: Sequence[Path], selection: str | None = None, pattern: re.Pattern[str] | None = None, succeeded: bool = True
) -> Results:
    """Read runners' text, JUnit XML and folders of XML. A test that is in both counts once.

    `selection` is the gtest filter of the run, if the user may still change it. A problem then proposes another.
    `pattern` is the user's own for a test's line, and `succeeded` says whether the command exited with 0.
    """
    tally, commands = Tally(), Tally()
    reports: dict[Path, Report] = {}
    consoles: dict[Path, Console] = {}
    for path in _files(paths):
        if _is_xml(path):
            reports[path] = read_junit(path)
            tally.record_all(reports[path].outcomes)
        else:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                consoles[path] = console = read_console(file)
            console.end_running(Outcome.FAILED)  # a crash, or a kill
            tally.record_all(console.outcomes)
            commands.record_all(console.commands.outcomes)
    problems = [(path, problem) for path, report in reports.items() for problem in report.problems]
    problems += never_started(consoles, reports, tally, selection)
    has_xml = any(report.outcomes for report in reports.values())
    names = {name for report in reports.values() for name in report.names}
    known_runner, strays = bool(reports), []
    for path, console in consoles.items():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            sessions = read_sessions(file, names, ByPattern(pattern, succeeded) if pattern else None)
        tally.record_all(sessions.outcomes)
        problems += [(path, problem) for problem in dict.fromkeys(sessions.problems)]
        known_runner |= console.is_gtest or sessions.any_found
        strays += sessions.stray_failures
        if not has_xml and (passes := console.unnamed_passes) > 0 and console.announced <= console.started:
            problem = t("{} passing test(s) are not named. Drop --gtest_brief, or write XML too.", passes)
            problems.append((path, problem))
    disabled = {test for report in reports.values() for test in report.disabled_in_ctest}
    in_xml = {command for report in reports.values() for command in report.commands}
    # CTest drops the DISABLED_ from gtest's names.
    known = {test.replace("DISABLED_", "") for test in tally.outcomes}
    tally.record_all(dict.fromkeys(disabled - known, Outcome.SKIPPED))
    tally.record_all(dict.fromkeys(set(commands.having(Outcome.FAILED)) - in_xml, Outcome.FAILED))
    passed, failed, skipped = map(tally.having, (Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED))
    others = tuple(name for name in commands.having(Outcome.PASSED) if name not in tally.outcomes)
    said = tuple(f"{path}: " + problem for path, problem in problems)
    return Results(passed, failed, skipped, said, others, known_runner, tuple(sorted(set(strays))))


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from sorted(file for file in path.rglob("*") if file.suffix.lower() == ".xml" and file.is_file())
        elif path.exists():
            yield path
        else:
            raise InputError(t("{}: no such file or folder. Name the tests' output, or their JUnit XML.", path))


def _is_xml(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.lower() == ".xml" or file.read(256).lstrip().startswith(("<?xml", "<testsuite"))
