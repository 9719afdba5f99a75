"""The reader for rustc's `-Z time-passes`, as text or JSON: a line as each Pass ends, and `total` for each crate."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from passgate.analysis.timings import _reports, _text
from passgate.analysis.timings._reports import Layout, Row
from passgate.analysis.timings.model import Ending, Timings
from passgate.language import t

_RESOLUTION_US = 1000
_SECONDS = r"(?P<time>\d{1,12}(?:\.\d+)?(?:e-\d\d?)?)"
_TEXT = re.compile(rf"time:\s+{_SECONDS}(?:; rss.*?MB\)?(?=\s+[A-Za-z])\s+|\t)(?P<name>[A-Za-z][\w-]*)(?:\(.*\))?")
_JSON = re.compile(rf'time: \{{"pass":"(?P<name>[^"]+)","time":{_SECONDS},.*\}}')
# These only hold another row, or wait for LLVM's threads.
_NO_WORK = {"macro_expand_crate", "link", "link_crate", "finish_ongoing_codegen", "join_worker_thread"}


def _row(text: str) -> Row | None:
    row = _TEXT.fullmatch(text) or _JSON.fullmatch(text)
    return Row(row["name"], round(float(row["time"]) * 1e6)) if row else None


_LAYOUT = Layout(
    words=re.compile("time:"),
    heading=None,
    row=_row,
    row_begun=re.compile(r'time:\s+(?:\d+\.\d{3}; rss|\{"pass")'),
    total="total",
)


def read(paths: Sequence[Path], ending: Ending) -> Timings:
    timings = Timings(files=_text.files(paths), omits_quick_passes=True)
    reports = [
        replace(report, rows=_reports.summed(row for row in report.rows if row.name not in _NO_WORK))
        for path in timings.files
        for report in _reports.reports_in(path, _LAYOUT, ending, timings)
    ]
    if not any(row.us % _RESOLUTION_US for report in reports for row in report.rows):  # JSON has more digits
        timings = replace(timings, resolution_us=_RESOLUTION_US)
    way_on = t("Run rustc with -Z time-passes, and keep stderr. A stable rustc needs RUSTC_BOOTSTRAP=1.")
    return _reports.finished(timings, reports, _text.empty(paths, t("line of rustc's -Z time-passes"), way_on))
