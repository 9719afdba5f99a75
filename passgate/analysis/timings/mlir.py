"""The reader for MLIR's `-mlir-timing`, displayed as a tree or as a list."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from passgate.analysis.timings import _reports, _text
from passgate.analysis.timings._reports import Layout, Row
from passgate.analysis.timings.model import Ending, Timings
from passgate.language import t

_RESOLUTION_US = 100
# With several threads, user time comes before wall time.
_TIME = r"(-?\d{1,12}\.\d{4})\s*\(\s*-?(?:[\d.]+|nan|inf)%\)"
_ROW = re.compile(rf"(?:{_TIME}\s+)?{_TIME}(\s+)([^\d\s-].*|\d+[^\d.].*)")
_NO_PASS = re.compile(r"\(A\) .*|.* Pipeline|Pipeline Collection : .*|root|Rest")


def _row(text: str) -> Row | None:
    row = _ROW.fullmatch(text)
    return Row(row[4], round(float(row[2]) * 1e6), len(row[3])) if row else None


_LAYOUT = Layout(
    words=re.compile(r"(?i)%\)|execution time"),
    heading=re.compile(r"(?i)\.\.\. Execution time report"),
    row=_row,
    row_begun=re.compile(f"^{_TIME}"),
    total="Total",
    foreign_heading=re.compile(r"Total Execution Time: .* wall clock\)"),
)


def read(paths: Sequence[Path], ending: Ending) -> Timings:
    timings = Timings(files=_text.files(paths), resolution_us=_RESOLUTION_US)
    found = (report for path in timings.files for report in _reports.reports_in(path, _LAYOUT, ending, timings))
    reports = [replace(report, rows=list(_passes(report.rows))) for report in found]
    way_on = t("Run with -mlir-timing and its text format, and keep stderr. MLIR reports only as it exits.")
    return _reports.finished(timings, reports, _text.empty(paths, t("MLIR execution time report"), way_on))


def _passes(rows: list[Row]) -> Iterator[Row]:
    """Less pipelines and analyses, and a Pass that runs inside itself, which its outer row holds."""
    outer: list[Row] = []
    for row in rows:
        while outer and outer[-1].depth >= row.depth:
            outer.pop()
        if not _NO_PASS.fullmatch(row.name) and all(each.name != row.name for each in outer):
            yield row
        outer.append(row)
