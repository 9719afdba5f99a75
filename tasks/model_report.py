"""Write the report of a model audit, and say what in it fails."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from typing import Any

from passgate.engine.context import Context
from passgate.engine.facts import Fact
from passgate.engine.gates import show
from passgate.engine.slots import Slot
from passgate.templating import render

from ._models import RESULT

FACTS = {
    "failed": Fact.of(list[str], "Each check that did not pass, with its reasons."),
}

REPORT = "model_audit_report.md"


def run(context: Context) -> dict[str, Any]:
    slots = context.slot.upstream
    checks = [slot for slot in slots.values() if slot.step.task in ("model_audit", "model_dry_run")]
    taken = [slot for slot in checks if slot.state == "done" and slot.dir]
    results = {slot.step.id: json.loads((slot.dir / RESULT).read_bytes()) for slot in taken if slot.dir}
    chart = next((path for slot in reversed(taken) if slot.dir for path in slot.dir.glob("*.svg")), None)
    if chart:
        shutil.copyfile(chart, context.out / chart.name)
    earlier = list(_earlier_failures(context, checks))
    text = render(
        "reports/model_audit.md.j2",
        zh=context.params["language"] == "zh",
        model=context.params["model"],
        digest=next(slot.facts["digest"] for slot in slots.values() if slot.step.task == "model_structure"),
        run=context.run.id,
        checks=checks,
        results=results,
        earlier=earlier,
        chart=chart and chart.name,
    )
    (context.out / REPORT).write_text(text, "utf-8")
    context.report = REPORT
    verdicts = {each["step"]: "failed, and was then left out" for each in earlier}
    verdicts |= {slot.step.id: slot.facts["verdict"] for slot in taken}
    context.summary = ", ".join(
        f"{slot.step.id}: {verdicts[slot.step.id]}" for slot in checks if slot.step.id in verdicts
    )
    # What is wrong on any device is wrong on the chip too, and is said once.
    failed = {slot.facts["lead"]: slot.step.id for slot in taken if slot.facts["verdict"] not in ("pass", "warning")}
    return {"failed": [f"{step}: {lead}" for lead, step in failed.items()]}


def _earlier_failures(context: Context, checks: list[Slot]) -> Iterator[dict[str, Any]]:
    """With the settings that have changed since, so that a looser limit is not taken for a mended model."""
    for slot in checks:
        for receipt in context.run.history.receipts:
            is_current = slot.state == "done" and receipt == slot.receipt
            if receipt.step == slot.step.id and receipt.facts.get("verdict") == "fail" and not is_current:
                changed = [
                    f"{key}: {show(value)} → {show(context.params[key])}"
                    for key, value in receipt.settings.items()
                    if value != context.params[key]
                ]
                yield {"step": slot.step.id, "lead": receipt.facts["lead"], "changed": changed, "slot": slot}
