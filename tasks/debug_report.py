"""Write the debug flow's report."""

from __future__ import annotations

from typing import Any

from passgate.analysis.report import quoting
from passgate.engine.context import Context

from ._report_page import Page

REPORT = "debug_report.md"


def run(context: Context) -> dict[str, Any]:
    analysis = Page(context).done("analysis")
    assert analysis
    parts = [f"## {name}\n\n{quoting.quote(text)}\n" for name, text in analysis.facts["sections"].items()]
    (context.out / REPORT).write_text("\n".join(parts), encoding="utf-8")
    context.report = REPORT
    return {}
