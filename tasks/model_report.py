"""Write the report of a model audit, and say what in it fails."""

from __future__ import annotations

import json
import shutil
from typing import Any

from passgate.engine.context import Context
from passgate.templating import render

from ._models import RESULT

REPORT = "model_audit_report.md"


def run(context: Context) -> dict[str, Any]:
    slots = context.slot.upstream
    checks = [slot for slot in slots.values() if slot.step.task in ("model_audit", "model_dry_run")]
    taken = [slot for slot in checks if slot.state == "done" and slot.dir]
    results = {slot.step.id: json.loads((slot.dir / RESULT).read_bytes()) for slot in taken if slot.dir}
    chart = next((path for slot in reversed(taken) if slot.dir for path in slot.dir.glob("*.svg")), None)
    if chart:
        shutil.copyfile(chart, context.out / chart.name)
    text = render(
        "reports/model_audit.md.j2",
        zh=context.params["language"] == "zh",
        model=context.params["model"],
        digest=next(slot.facts["digest"] for slot in slots.values() if slot.step.task == "model_structure"),
        run=context.run.id,
        checks=checks,
        results=results,
        chart=chart and chart.name,
    )
    (context.out / REPORT).write_text(text, "utf-8")
    context.report = REPORT
    context.summary = ", ".join(f"{slot.step.id}: {slot.facts['verdict']}" for slot in taken)
    failed = (slot for slot in taken if slot.facts["verdict"] not in ("pass", "warning"))
    return {"failed": [f"{slot.step.id}: {slot.facts['lead']}" for slot in failed]}
