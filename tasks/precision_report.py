"""Write the precision flow's report: how the span narrowed, what was changed, and what confirms it."""

from __future__ import annotations

from typing import Any

from passgate._util.templating import render
from passgate.reports import quoting
from passgate.task import PATCH, Context, Fact, StepRun

from . import checkpoints
from ._report_page import Page, moment, patch_of
from .checkpoints import RESULT, read_result

FACTS = {
    "outcome": Fact("text", "Whether there was a fault to fix.", values=["matched", "fixed"]),
    "wrong_earlier": Fact("text", "A checkpoint that did not match before a restart.", nullable=True),
    **{name: checkpoints.FACTS[name] for name in ("first", "last_good", "single", "operations")},
}

REPORT = "precision_report.md"


def run(context: Context) -> dict[str, Any]:
    page = Page(context)
    baseline, fix, confirm = map(page.done, ("baseline", "fix", "confirm"))
    assert baseline
    looks = [
        baseline,
        *(step_run for step_run in context.steps if step_run.step.id == "observe" and step_run.state == "done"),
    ]
    last, probe = looks[-1].facts, page.step_run("probe")
    outcome = "matched" if not last["first"] else "fixed"
    stopped = probe.skipped_because if probe and probe.receipt and probe.receipt.outcome == "skipped" else ""
    wrong_earlier = _wrong_earlier(context, baseline)
    links = [
        page.attach(looks[-1], RESULT, "before.json"),
        page.attach(looks[-1].upstream.get("probe"), PATCH, "checkpoints.diff"),
        page.attach(fix, PATCH, "fix.diff"),
        page.attach(confirm, RESULT, "after.json"),
    ]
    text = render(
        "reports/precision.md.j2",
        t=page.t,
        span=quoting.span,
        quote=quoting.quote,
        run_id=context.history.id,
        began=moment(context.history.started),
        outcome=outcome,
        looks=[step_run.facts for step_run in looks],
        stopped=stopped,
        wrong_earlier=wrong_earlier,
        before=_findings(page, looks[-1]),
        after=confirm and _findings(page, confirm),
        sections=fix.facts["sections"] if fix else {},
        diff=fix and patch_of(fix),
        rejected=_rejected(context, confirm),
        tolerances=context.params["precision.tolerances"],
        links=list(filter(None, links)),
    )
    (context.out / REPORT).write_text(text.rstrip() + "\n", encoding="utf-8")
    context.report = REPORT
    context.summary = {
        "matched": f"every checkpoint matched {'on a new base' if wrong_earlier else 'from the start'}",
        "fixed": f"the fault before {last['first']} is fixed",
    }[outcome]
    found = {key: last[key] for key in ("first", "last_good", "single", "operations")}
    return {"outcome": outcome, "wrong_earlier": wrong_earlier} | found


def _wrong_earlier(context: Context, baseline: StepRun) -> str | None:
    """A mismatch that a restart or a changed setting has put out of sight."""
    for receipt in reversed(context.history.receipts):
        if receipt.step != "baseline" or not (first := receipt.facts.get("first")) or receipt.facts["zero_inputs"]:
            continue
        if (receipt.source, first) != (baseline.source, baseline.facts["first"]):
            return str(first)
    return None


def _findings(page: Page, step_run: StepRun) -> str:
    return render("findings/checkpoints.md.j2", result=read_result(step_run)).strip()


def _rejected(context: Context, confirm: StepRun | None) -> list[dict[str, Any]]:
    """The last word on each other candidate, since the run last began."""
    since = min(step_run.receipt.seq for step_run in context.steps if step_run.receipt)
    attempts = (each for each in context.history.receipts if each.step == "confirm" and each.seq > since)
    kept = confirm.source if confirm else None
    return list(
        {
            each.source: each.facts for each in attempts if each.outcome in ("done", "failed") and each.source != kept
        }.values()
    )
