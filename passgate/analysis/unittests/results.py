"""Which tests really ran, from what the test program wrote. An exit code of 0 also comes from running none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.unittests._gtest import read_console
from passgate.analysis.unittests._junit import read_junit
from passgate.analysis.unittests._stops import Stops
from passgate.analysis.unittests._tally import Outcome, Tally
from passgate.errors import InputError


@dataclass(frozen=True)
class Results:
    """Sorted ids of the form `Suite.Name`. `problems` are sentences on why the lists may not be the whole story."""

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()

    @property
    def ran(self) -> int:
        return len(self.passed) + len(self.failed)


def read_results(paths: Sequence[Path], selection: str | None = None) -> Results:
    """Read gtest text, JUnit XML and folders of XML. A test that is seen twice counts once, with its worst outcome.

    `selection` is the gtest filter of the run, if the user may still change it. A problem then proposes another.
    """
    tally, stops = Tally(), Stops()
    disabled: set[str] = set()
    unnamed: list[str] = []
    has_xml = False
    for path in _files(paths):
        if _is_xml(path):
            report = read_junit(path)
            tally.record_all(report.outcomes)
            tally.problems += report.problems
            stops.add_report(path, report)
            disabled |= report.disabled_in_ctest
            has_xml |= bool(report.outcomes)
        else:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                console = read_console(file)
            console.end_running(Outcome.FAILED)  # a crash, or a kill
            tally.record_all(console.outcomes)
            stops.add_console(path, console)
            if (passes := console.unnamed_passes) > 0 and console.announced <= console.started:
                unnamed.append(f"{path}: {passes} passing test(s) are not named. Drop --gtest_brief, or write XML too.")
    tally.problems += stops.problems(tally.outcomes, selection)
    if not has_xml:
        tally.problems += unnamed
    # CTest drops the DISABLED_ from gtest's names.
    known = {test.replace("DISABLED_", "") for test in tally.outcomes}
    tally.record_all(dict.fromkeys(disabled - known, Outcome.SKIPPED))

    def having(outcome: Outcome) -> tuple[str, ...]:
        return tuple(sorted(test for test, seen in tally.outcomes.items() if seen is outcome))

    return Results(having(Outcome.PASSED), having(Outcome.FAILED), having(Outcome.SKIPPED), tuple(tally.problems))


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from sorted(file for file in path.rglob("*") if file.suffix.lower() == ".xml" and file.is_file())
        elif path.exists():
            yield path
        else:
            raise InputError(f"{path}: no such file or folder. Name the tests' output, or their JUnit XML.")


def _is_xml(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.lower() == ".xml" or file.read(256).lstrip().startswith(("<?xml", "<testsuite"))
