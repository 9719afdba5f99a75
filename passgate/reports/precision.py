"""The precision flow's report: how the span narrowed, what was changed, and what confirms it."""

from __future__ import annotations

from typing import Any

from passgate._util.templating import render
from passgate.analysis import diffs
from passgate.language import t
from passgate.reports.writer import Report, result_of
from passgate.task import PATCH, Context, StepRun

_RESULT = "checkpoints.json"


def write(context: Context) -> dict[str, Any]:
    report, baseline, probe = Report(context), context.args["baseline"], context.args["probe"]
    fix, confirm = report.done("fix"), report.done("confirm")
    looks = [baseline, *(each for each in report.rounds("observe") if each.state == "done")]
    last, wrong_earlier = looks[-1].facts, _wrong_earlier(context, baseline)
    links = [
        report.attach(looks[-1], _RESULT, "before.json"),
        report.attach(report.done("probe", looks[-1].round) if looks[1:] else None, PATCH, "checkpoints.diff"),
        report.attach(fix, PATCH, "fix.diff"),
        report.attach(confirm, _RESULT, "after.json"),
    ]
    report.write(
        "precision_report.md",
        "precision",
        looks=[step_run.facts for step_run in looks],
        stopped=probe and probe.receipt and probe.receipt.outcome == "skipped" and probe.skipped_because,
        wrong_earlier=wrong_earlier,
        before=_findings(looks[-1]),
        after=confirm and _findings(confirm),
        fix=fix,
        diff=fix and fix.dir and diffs.excerpt(diffs.describe((fix.dir / PATCH).read_bytes())),
        rejected=report.not_kept(),
        tolerances=context.params["precision.tolerances"],
        links=list(filter(None, links)),
    )
    matched = (
        t("every checkpoint matched on a new base") if wrong_earlier else t("every checkpoint matched from the start")
    )
    context.summary = t("the fault before {} is fixed", last["first"]) if last["first"] else matched
    facts = {
        "language": report.language,
        "outcome": "fixed" if last["first"] else "matched",
        "wrong_earlier": wrong_earlier,
    }
    return facts | {key: last[key] for key in ("first", "last_good", "single", "operations")}


def _wrong_earlier(context: Context, baseline: StepRun) -> str | None:
    """A mismatch that a restart or a changed setting has put out of sight."""
    for receipt in reversed(context.history.receipts):
        first = receipt.step == baseline.step.id and not receipt.facts.get("zero_inputs") and receipt.facts.get("first")
        if first and (receipt.source, first) != (baseline.source, baseline.facts["first"]):
            return str(first)
    return None


def _findings(step_run: StepRun) -> str:
    return render("findings/checkpoints.md.j2", result=result_of(step_run, _RESULT)).strip()
