"""The reader for GCC's `-ftime-report`. A row is a timer, which stands still while another runs inside it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from passgate.analysis.timings import _reports, _text
from passgate.analysis.timings._reports import Layout, Row
from passgate.analysis.timings.model import Ending, Timings
from passgate.language import t

_RESOLUTION_US = 10_000
# Wall time is the last of the times, and from GCC 15 the only one. Up to GCC 7, each has its name after it.
_SHARE = r"\s*\(\s*\d+%\)"
_TIME = rf"\s*+(\d{{1,12}}\.\d\d)(?:{_SHARE})?(?: usr| sys| wall)?"
_ROW = re.compile(rf"([^:]++):(?:{_TIME}){{1,3}}\s++\d++ ?(?:[kMG]?B?{_SHARE}(?: ggc)?|[kMG]B?)")
# These run beside the timers, or repeat a part of one, as -ftime-report-details does.
_OVERLAPS = re.compile(r"phase |\||`-|callgraph functions expansion$|callgraph ipa passes$")


def _row(text: str) -> Row | None:
    row = _ROW.fullmatch(text)
    return Row(row[1].strip(), round(float(row[2]) * 1e6)) if row else None


_LAYOUT = Layout(
    words=re.compile(r"(?i)%\)|time"),
    heading=re.compile(r"(?i)Time variable\s+(?:usr|wall)|Execution times \(seconds\)"),
    row=_row,
    row_begun=re.compile(r"^[^:]++:\s*+\d+\.\d\d \([ \d]{3}%\)"),
    total="TOTAL",
)


def read(paths: Sequence[Path], ending: Ending) -> Timings:
    timings = Timings(files=_text.files(paths), resolution_us=_RESOLUTION_US, omits_quick_passes=True)
    reports = [
        replace(report, rows=_reports.summed(row for row in report.rows if not _OVERLAPS.match(row.name)))
        for path in timings.files
        for report in _reports.reports_in(path, _LAYOUT, ending, timings)
    ]
    way_on = t("Run with -ftime-report, and keep stderr. GCC leaves out what takes under 5 ms.")
    return _reports.finished(timings, reports, _text.empty(paths, t("Pass in a GCC time report"), way_on))
