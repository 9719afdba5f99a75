"""What the readers share whose compilers print one report for each compile, with a total as its last row.

Their rows may overlap, so the time of the whole is that total, and never the sum of the rows.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from passgate.analysis.prefixes import Prefixes
from passgate.analysis.timings import _text
from passgate.analysis.timings.model import Ending, Execution, Problem, Timings
from passgate.language import phrase, t

KEEP_ALL = phrase("Keep the whole report, apart from other output.")
_ERROR = re.compile(r"LLVM ERROR: |(?:\S+: ){0,2}(?:fatal |internal compiler )?error(?:\[E\d+\])?: ")


class Row(NamedTuple):
    name: str
    us: int
    depth: int = 0


@dataclass
class Report:
    line: int = 1
    rows: list[Row] = field(default_factory=list)
    total_us: int = 0
    is_foreign: bool = False


@dataclass(frozen=True)
class Layout:
    words: re.Pattern[str]
    """A quick first look: every line that matters outside a report holds this."""
    heading: re.Pattern[str] | None
    """Without one, any row begins a report."""
    row: Callable[[str], Row | None]
    row_begun: re.Pattern[str]
    total: str
    foreign_heading: re.Pattern[str] | None = None
    """Of another program's report, whose rows look the same."""


def reports_in(path: Path, layout: Layout, ending: Ending, timings: Timings) -> Iterator[Report]:
    """The whole ones. What is wrong with the others is added to `timings`."""
    begun: dict[str, Report] = {}  # by stream
    found: dict[str, Problem] = {}  # the first of each kind
    split = Prefixes().split

    def unfinished(report: Report | None) -> None:
        if report and not report.is_foreign:
            sign = t("this report has no '{}' row, or another broke into it", layout.total)
            found.setdefault("cut", Problem.cut(f"{path}:{report.line}", sign))

    for number, line in enumerate(_text.lines(path, timings.steps), 1):
        if not (begun or "rror" in line or "ERROR" in line or layout.words.search(line)):
            continue
        stream, text = split(line)
        text, report = text.strip(), begun.get(stream)
        is_foreign = bool(layout.foreign_heading and layout.foreign_heading.search(text))
        if is_foreign or (layout.heading and layout.heading.search(text)):
            unfinished(report)
            begun[stream] = Report(number, is_foreign=is_foreign)
        elif report and report.is_foreign:
            continue  # up to the next heading
        elif (row := layout.row(text)) and (report or not layout.heading):
            report = begun.setdefault(stream, Report(number))
            if row.name.lower() != layout.total.lower():
                report.rows.append(row)
            else:
                report.total_us = row.us
                yield begun.pop(stream)
        elif layout.row_begun.search(text):
            sign = t("this row stops short, or other output broke into it")
            sign = t("a row is outside any table") if row else sign
            found.setdefault("lost", Problem.lost(f"{path}:{number}", sign, t(KEEP_ALL)))
        elif not ending.clean_exit and _ERROR.match(text):
            found.setdefault("failed", Problem.failed(f"{path}:{number}", text))
    for report in begun.values():
        unfinished(report)
    timings.problems.extend(found.values())


def summed(rows: Iterable[Row]) -> list[Row]:
    totals = Counter[str]()
    for row in rows:
        totals[row.name] += row.us
    return [Row(name, us) for name, us in totals.items()]


def finished(timings: Timings, reports: Sequence[Report], empty: Problem) -> Timings:
    """Each report is a function, named as for LLVM."""
    for number, report in enumerate(reports, 1):
        function = _text.numbered("module", number)
        timings.executions.extend(Execution(row.name, function, row.us) for row in report.rows)
    if not timings.executions and not timings.problems:
        timings.problems.append(empty)
    return replace(timings, whole_us=sum(report.total_us for report in reports))
