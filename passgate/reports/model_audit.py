"""The report of a model audit, and what in it fails."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.analysis.models.keep_dtype import FILE
from passgate.language import listed, sentences, t
from passgate.reports.writer import Report, result_of
from passgate.task import Context, StepRun, show


def write(context: Context) -> dict[str, Any]:
    report = Report(context)
    checks = [each for each in context.step_run.upstream.values() if each.step.task in ("model_audit", "model_dry_run")]
    taken = {each: each.dir for each in checks if each.state == "done" and each.dir}
    charts = ((each, path.name) for each, folder in reversed(taken.items()) for path in folder.glob("*.svg"))
    earlier = [failure for each in checks for failure in _earlier_failures(context, each)]
    words = {"pass": t("pass"), "warning": t("warning"), "fail": t("fail"), "inconclusive": t("inconclusive")}
    report.write(
        "model_audit_report.md",
        "model_audit",
        model=context.params["model"],
        digest=context.args["structure"].facts["digest"],
        checks=checks,
        results={each: result_of(each) for each in taken},
        earlier=earlier,
        verdicts=words,
        lists={each: report.attach(each, FILE, f"{each.step.id}/{FILE}") for each in taken},
        chart=next((report.attach(*chart) for chart in charts), None),
    )
    verdicts = {each["step_run"]: t("failed, and was then left out") for each in earlier}
    verdicts |= {each: words[each.facts["verdict"]] for each in taken}
    context.summary = listed(t("{}: {}", each.step.id, verdicts[each]) for each in checks if each in verdicts)
    # What is wrong on any device is wrong on the chip too, and is said once.
    failed = {each.facts["lead"]: each for each in taken if each.facts["verdict"] not in ("pass", "warning")}
    cures = [each.facts.get("keep") for each in failed.values()]
    return {
        "language": report.language,
        "failed": [t("{}: {}", x.step.id, sentences([lead, x.facts.get("cure") or ""])) for lead, x in failed.items()],
        "keep": cures[0] if len(cures) == 1 else None,
    }


def _earlier_failures(context: Context, step_run: StepRun) -> Iterator[dict[str, Any]]:
    """With the settings that have changed since, so that a looser limit is not taken for a fixed model."""
    for attempt in context.attempts():
        receipt, now = attempt.receipt, context.params
        if attempt.step is step_run.step and attempt.fate != "done" and receipt.facts.get("verdict") == "fail":
            changed = [
                f"{key}: {show(then)} → {show(now[key])}" for key, then in receipt.settings.items() if then != now[key]
            ]
            yield {"step_run": step_run, "lead": receipt.facts["lead"], "changed": changed}
