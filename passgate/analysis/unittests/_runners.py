"""What test runners print when they leave selected tests out. Their XML has no trace of most of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from passgate.language import phrase, sentences, some, t

_CTEST_RESULT = re.compile(r" *(?:\d+/(\d{1,9}) +)?Test +#(\d+): (.+?) \.*(?:\*\*\*| {3})(\w.*)")
_CTEST_BORDER = re.compile(r"Test project |\d+% tests passed")
_PYTEST_STOP = re.compile(r"!+ ((?:stopping after \d|[\w.]*(?:Interrupted|Exit): |KeyboardInterrupt).*?) !+$")
_PYTEST_PROGRESS = re.compile(r"\[ *(\d+)%\]")
_LIT_STOP = re.compile(r"warning: (reached .*), skipping remaining tests")
_CARGO_STOP = re.compile(r"error: test failed, to rerun pass ")
_CARGO_WENT_ON = re.compile(r"error: \d+ targets? failed:")
_PYPTO_HEADING = re.compile(r"\| *Total *\| *Success *\| *Failed *\| *Terminate *\| *Remaining *\|")
_PYPTO_ROW = re.compile(r"\| *(\d{1,9}) *\| *-?\d+ *\| *\d+ *\| *(\d{1,9}) *\| *(\d{1,9}) *\|")
_PYPTO_IN_WORDS = re.compile(
    r"Total:? (\d{1,9}), Success:? \d+, Failed:? \d+, Terminate:? (\d{1,9}), Remaining:? (\d{1,9})"
)

NOT_RUN_WAY_ON = phrase("Build it, fix the test that it needs, or leave it out with `ctest -E NAME` in tests.command.")
IGNORE_WAY_ON = phrase("Fix that file, or leave it out with --ignore in tests.command.")


@dataclass
class Runners:
    """Follows one stream of a log."""

    problems: list[str] = field(default_factory=list)
    """Each with its way on."""
    splits_filter: bool = False
    """The runner is PyPTO's, which gives each part of the filter a process, and halts when one fails."""
    parts: int = 0
    parts_left: int = 0
    _in_table: bool = False
    _ctest_total: int = 0
    _ctest_ended: set[str] = field(default_factory=set)
    _not_run: list[str] = field(default_factory=list)
    _pytest_done: bool = False
    _cargo_stopped: bool = False

    def feed(self, text: str) -> None:
        if _PYPTO_HEADING.search(text):
            self._in_table = True
        elif row := (self._in_table and _PYPTO_ROW.search(text)) or _PYPTO_IN_WORDS.search(text):
            self._in_table, self.splits_filter = False, True
            self.parts += int(row[1])
            self.parts_left += int(row[2]) + int(row[3])
        elif result := _CTEST_RESULT.match(text):
            self._ctest_total = int(result[1] or self._ctest_total)
            self._ctest_ended.add(result[2])
            if result[4].startswith("Not Run") and "(Disabled)" not in result[4]:
                self._not_run.append(result[3])
        elif _CTEST_BORDER.match(text):
            self.close()
        elif stop := _PYTEST_STOP.match(text.rstrip()):
            self._pytest_stopped(stop[1])
        elif progress := _PYTEST_PROGRESS.search(text):
            self._pytest_done = progress[1] == "100"
        elif "test session starts" in text:
            self._pytest_done = False
        elif stop := _LIT_STOP.search(text):
            way_on = t("Take --max-failures and --max-time out of tests.command.")
            self.problems.append(
                t("some tests never started, because lit stopped early ({:.200}). {}", stop[1], way_on)
            )
        elif (stop := _CARGO_STOP.match(text)) or _CARGO_WENT_ON.match(text):
            self._cargo_stopped = bool(stop)

    def close(self) -> None:
        if self._cargo_stopped:
            self._cargo_stopped = False
            self.problems.append(
                t("cargo starts no test program after one fails. Add --no-fail-fast to tests.command.")
            )
        if (left := self._ctest_total - len(self._ctest_ended)) > 0:
            cause = t("{} of CTest's {} tests never started, because it stopped early.", left, self._ctest_total)
            way_on = t("Take --stop-on-failure or --stop-time out of tests.command, or out of its test preset.")
            self.problems.append(sentences([cause, way_on]))
        if self._not_run:
            self.problems.append(t("CTest could not start {}. {}", some(self._not_run, 1), t(NOT_RUN_WAY_ON)))
        self._ctest_total, self._ctest_ended, self._not_run = 0, set(), []

    def _pytest_stopped(self, why: str) -> None:
        if "during collection" in why:
            way_on = t(IGNORE_WAY_ON)
        elif "stopping after" in why:
            way_on = t("Add --maxfail=0 at the end of pytest's arguments in tests.command.")
        else:
            way_on = t("Take --stepwise out of tests.command, or leave out the test that stops pytest with --deselect.")
        if not self._pytest_done or "during collection" in why:
            self.problems.append(t("some tests never started, because pytest stopped early ({:.200}). {}", why, way_on))


def ctest_result(text: str) -> tuple[str, str, bool] | None:
    """The number and name of a CTest test that has just run, and whether it passed."""
    result = _CTEST_RESULT.match(text)
    if not result or result[4].startswith(("Not Run", "Skipped")):
        return None
    return result[2], result[3], result[4].startswith("Passed")


def may_tell(line: str) -> bool:
    """A quick first look, since most of a build's output is of no interest."""
    if "|" in line or "Test " in line or "! " in line or " test" in line:
        return True
    return "Remaining" in line or "%]" in line[-9:] or " failed:" in line
