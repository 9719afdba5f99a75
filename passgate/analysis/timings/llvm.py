"""The reader for LLVM's `-time-passes`: tables that are printed as the program exits, each ending in a Total row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from passgate.analysis.prefixes import Prefixes
from passgate.analysis.timings import _text
from passgate.analysis.timings._reports import KEEP_ALL
from passgate.analysis.timings.model import Ending, Execution, Problem, Timings
from passgate.language import t

_RESOLUTION_US = 100
_TITLE = re.compile(r"Pass execution timing report", re.IGNORECASE)

_RULE = re.compile(r"===-{20,}===")
_COLUMN = re.compile(r"-- ?(User Time|System Time|User\+System|Wall Time|Mem|Instr|Name) ?--", re.IGNORECASE)
_TIME = r"(?:(\d{1,12}\.\d{4})\s*\(\s*[\d.]+%\)|-----)\s+"  # dashes stand in a column whose total is zero
_ROW_BEGUN = re.compile(_TIME)
_INSTANCE = re.compile(r" #\d+$")
_ERROR = re.compile(r"LLVM ERROR: |(?:\S+: ){0,2}error: ")

# Up to LLVM 15, the new pass manager lists analyses and whole pipelines among the Passes, whose times overlap theirs.
_CLASS = re.compile(r"(?:\(anonymous namespace\)::)?([\w:{}]+)(?:<.*>)?")
_NESTED = re.compile(r"(?:Analysis|AA|AAManager|Proxy|PassManager|PassAdaptor|ModuleInlinerWrapperPass|RepeatedPass)$")


class _Row(NamedTuple):
    name: str
    us: int


@dataclass
class _Table:
    line: int
    title: str = ""
    row_pattern: re.Pattern[str] | None = None
    rows: list[_Row] = field(default_factory=list)
    total_us: int | None = None
    rules: int = 1  # a title stands between two

    def feed(self, text: str) -> None:
        if not self.title:
            self.title = text.strip(". ")
        elif not self.row_pattern:
            self.row_pattern = _row_pattern(text)
        elif match := self.row_pattern.fullmatch(text):
            *_, wall, name = match.groups()
            us = round(float(wall or 0) * 1e6)
            if name.lower() == "total":
                self.total_us = us
            else:
                self.rows.append(_Row(_INSTANCE.sub("", name), us))


def _row_pattern(heading: str) -> re.Pattern[str] | None:
    """LLVM leaves out every column whose total is zero. Wall time is always there, as the last of the times."""
    columns = [column.lower() for column in _COLUMN.findall(heading)]
    if "wall time" not in columns or columns[-1] != "name":
        return None
    times = columns.index("wall time") + 1  # not a message
    return re.compile(_TIME * times + r"-?\d+\s+" * (len(columns) - times - 1) + r"(\S.*)")


def read(paths: Sequence[Path], ending: Ending) -> Timings:
    timings = Timings(files=_text.files(paths), resolution_us=_RESOLUTION_US)
    modules = 0
    for path in timings.files:
        for table in _tables(path, ending, timings):
            if problem := _damage(path, table):
                timings.problems.append(problem)
            if _TITLE.search(table.title):  # the other tables time parsing, or parts of these Passes
                modules += 1
                function = _text.numbered("module", modules)
                timings.executions.extend(Execution(name, function, us) for name, us in _passes(table.rows))
    if not timings.executions and not timings.problems:
        way_on = t("Run with -time-passes, and keep stderr or the -info-output-file. LLVM reports only as it exits.")
        timings.problems.append(_text.empty(paths, t("Pass execution timing report"), way_on))
    return timings


def _tables(path: Path, ending: Ending, timings: Timings) -> Iterator[_Table]:
    begun: dict[str, _Table] = {}  # by stream
    found: dict[str, Problem] = {}  # the first of each kind
    split = Prefixes().split
    for number, line in enumerate(_text.lines(path, timings.steps), 1):
        if not (begun or "===-" in line or "%)" in line or "rror: " in line or "ERROR: " in line):
            continue
        stream, text = split(line)
        text, table = text.strip(), begun.get(stream)
        if _RULE.search(text):
            if table and table.rules == 1 and not table.row_pattern:
                table.rules = 2
                continue
            if table:
                yield table
            begun[stream] = _Table(number)
        elif not ending.clean_exit and _ERROR.match(text):
            found.setdefault("failed", Problem.failed(f"{path}:{number}", text))
        elif table and text:
            table.feed(text)
            if table.total_us is not None:
                yield begun.pop(stream)
        elif _ROW_BEGUN.match(text) and "%" in text:
            found.setdefault("lost", Problem.lost(f"{path}:{number}", t("a row is outside any table"), t(KEEP_ALL)))
    yield from begun.values()
    timings.problems.extend(found.values())


def _damage(path: Path, table: _Table) -> Problem | None:
    where = f"{path}:{table.line}"
    if table.total_us is None:
        if not table.row_pattern and not _TITLE.search(table.title):
            return None  # -stats has the same rules around its title, and no times
        return Problem.cut(where, t("the table '{}' has no Total", table.title))
    rounding_us = (len(table.rows) + 1) * _RESOLUTION_US / 2
    if _TITLE.search(table.title) and abs(sum(row.us for row in table.rows) - table.total_us) > rounding_us:
        return Problem.lost(where, t("the Passes' rows do not add up to their Total"), t(KEEP_ALL))
    return None


def _passes(rows: list[_Row]) -> list[_Row]:
    """The new pass manager names classes. The legacy one gives phrases, and runs analyses beside its Passes."""
    if 2 * sum(bool(_CLASS.fullmatch(row.name)) for row in rows) <= len(rows):
        return rows
    return [row for row in rows if not is_no_pass(row.name)]


def is_no_pass(name: str) -> bool:
    """Whether the new pass manager's class of that name is an analysis, or only runs other Passes."""
    return bool((named := _CLASS.fullmatch(name)) and _NESTED.search(named[1]))
