"""Which tests really ran, from what the test program wrote. An exit code of 0 also comes from running none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.unittests._gtest import read_console
from passgate.analysis.unittests._junit import read_junit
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


def read_results(paths: Sequence[Path]) -> Results:
    """Read gtest text, JUnit XML and folders of XML. A test that is seen twice counts once, with its worst outcome."""
    tally = Tally()
    disabled: set[str] = set()
    unnamed: list[str] = []
    has_xml = False
    for path in _files(paths):
        if _is_xml(path):
            report = read_junit(path)
            tally.record_all(report.outcomes)
            tally.problems += report.problems
            disabled |= report.disabled_in_ctest
            has_xml |= bool(report.outcomes)
        elif passes := _read_text(path, tally):
            unnamed.append(f"{path}: {passes} passing test(s) are not named. Drop --gtest_brief, or write XML too.")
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


def _read_text(path: Path, tally: Tally) -> int:
    """Add a console log to the tally, and return the number of passes that it counts without naming them."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        console = read_console(file)
    console.end_running(Outcome.FAILED)  # a crash, or a kill
    tally.record_all(console.outcomes)
    if console.announced > console.started:
        tally.problems.append(
            f"{path}: {console.announced - console.started} of {console.announced} tests never started, because "
            "their program crashed or was stopped. See the end of that file."
        )
    return max(console.unnamed_passes, 0)
