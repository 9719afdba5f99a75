"""Write the report of a model audit, and say what in it fails."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from typing import Any

from passgate._util.templating import render
from passgate.task import Context, Fact, StepRun, show

from ._models import RESULT

FACTS = {
    "failed": Fact.of(list[str], "Each check that did not pass, with its reasons."),
}

REPORT = "model_audit_report.md"


def run(context: Context) -> dict[str, Any]:
    step_runs = context.step_run.upstream
    checks = [step_run for step_run in step_runs.values() if step_run.step.task in ("model_audit", "model_dry_run")]
    taken = [step_run for step_run in checks if step_run.state == "done" and step_run.dir]
    results = {step_run.step.id: json.loads((step_run.dir / RESULT).read_bytes()) for step_run in taken if step_run.dir}
    chart = next((path for step_run in reversed(taken) if step_run.dir for path in step_run.dir.glob("*.svg")), None)
    if chart:
        shutil.copyfile(chart, context.out / chart.name)
    earlier = list(_earlier_failures(context, checks))
    text = render(
        "reports/model_audit.md.j2",
        zh=context.params["language"] == "zh",
        model=context.params["model"],
        digest=next(
            step_run.facts["digest"] for step_run in step_runs.values() if step_run.step.task == "model_structure"
        ),
        run=context.history.id,
        checks=checks,
        results=results,
        earlier=earlier,
        chart=chart and chart.name,
    )
    (context.out / REPORT).write_text(text, "utf-8")
    context.report = REPORT
    verdicts = {each["step"]: "failed, and was then left out" for each in earlier}
    verdicts |= {step_run.step.id: step_run.facts["verdict"] for step_run in taken}
    context.summary = ", ".join(
        f"{step_run.step.id}: {verdicts[step_run.step.id]}" for step_run in checks if step_run.step.id in verdicts
    )
    # What is wrong on any device is wrong on the chip too, and is said once.
    failed = {
        step_run.facts["lead"]: step_run.step.id
        for step_run in taken
        if step_run.facts["verdict"] not in ("pass", "warning")
    }
    return {"failed": [f"{step}: {lead}" for lead, step in failed.items()]}


def _earlier_failures(context: Context, checks: list[StepRun]) -> Iterator[dict[str, Any]]:
    """With the settings that have changed since, so that a looser limit is not taken for a fixed model."""
    for step_run in checks:
        for receipt in context.history.receipts:
            is_current = step_run.state == "done" and receipt == step_run.receipt
            if receipt.step == step_run.step.id and receipt.facts.get("verdict") == "fail" and not is_current:
                changed = [
                    f"{key}: {show(value)} → {show(context.params[key])}"
                    for key, value in receipt.settings.items()
                    if value != context.params[key]
                ]
                yield {
                    "step": step_run.step.id,
                    "lead": receipt.facts["lead"],
                    "changed": changed,
                    "step_run": step_run,
                }
