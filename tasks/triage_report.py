"""Write the report of a triage: how each stage stands, and the findings and fixes that led there."""

from __future__ import annotations

import json
import shutil
from datetime import UTC, datetime
from typing import Any

from passgate._util.templating import render
from passgate.reports import quoting
from passgate.task import Context, Fact, Receipt

from ._triage.investigation import Attempt, attempts
from ._triage.triage_stages import RESULT

FACTS = {
    "findings": Fact("int", "How many attempts had the verdict fail."),
    "left_open": Fact.of(list[str], "The stages that did not pass, and were then left out."),
    "several_changes": Fact.of(list[str], "The attempts before which several things changed."),
    "unexplained": Fact.of(list[str], "The stages whose finding went away with no change."),
    "other_environment": Fact.of(list[str], "The stages that passed in another environment than the last."),
}

REPORT = "triage_report.md"
_STAGE_TASKS = ("sanitize", "overflow", "compare", "npu_profile")
_MOST_DIFF_LINES = 80


def run(context: Context) -> dict[str, Any]:
    zh = context.params["language"] == "zh"
    stages = [step_run for step_run in context.steps if step_run.step.task in _STAGE_TASKS]
    taken = [step_run for step_run in stages if step_run.state == "done"]
    story = attempts(context, [step_run.step.id for step_run in stages])
    findings = [attempt for attempt in story if attempt.verdict == "fail"]
    environments = {
        step_run.step.id: step_run.facts["environment"] for step_run in taken if step_run.facts["environment"]
    }
    latest = {attempt.receipt.step: attempt.verdict for attempt in story}
    left_open = [stage for stage, verdict in latest.items() if verdict not in ("pass", "warning")]
    last = list(environments.values())[-1:]
    facts = {
        "findings": len(findings),
        "left_open": left_open,
        "several_changes": [f"{each.number} ({each.receipt.step})" for each in story if each.is_muddled],
        "unexplained": [each.receipt.step for each in story if each.is_unexplained],
        "other_environment": [stage for stage, values in environments.items() if [values] != last],
    }
    stack = next(step_run for step_run in context.steps if step_run.step.task == "stack")
    assert stack.dir
    shutil.copyfile(stack.dir / "environment.json", context.out / "environment.json")
    text = render(
        "reports/triage.md.j2",
        zh=zh,
        run=context.history.id,
        date=datetime.now(UTC).date().isoformat(),
        source=context.step_run.source,
        stages=stages,
        details={step_run.step.id: _details(context, step_run.receipt, zh) for step_run in taken if step_run.receipt},
        story=story,
        findings=[_finding(context, attempt, story, zh) for attempt in findings],
        environment=stack.facts,
        facts=facts,
    )
    (context.out / REPORT).write_text(text, "utf-8")
    context.report = REPORT
    names = ", ".join(step_run.step.id for step_run in taken)
    context.summary = f"passed {names}, after {len(findings)} finding{'s' * (len(findings) != 1)}"
    if warned := [step_run.step.id for step_run in taken if step_run.facts["verdict"] == "warning"]:
        context.summary += f"; warnings from {', '.join(warned)}"
    if left_open:
        context.summary += f"; {', '.join(left_open)} did not pass, and was then left out"
    return facts


def _details(context: Context, receipt: Receipt, zh: bool) -> dict[str, Any] | None:
    """An attempt's full result and pictures; None if its files are no longer as they were recorded."""
    if not receipt.dir or not context.history.is_intact(receipt):
        return None
    folder = context.history.folder / receipt.dir
    kept = json.loads((folder / RESULT).read_bytes())
    pictures = [f"{folder.name}-{path.name}" for path in sorted(folder.glob("*.svg"))]
    for name in pictures:
        shutil.copyfile(folder / name.removeprefix(f"{folder.name}-"), context.out / name)
    return {"text": render(f"findings/{kept['subject']}.md.j2", result=kept["result"], zh=zh), "pictures": pictures}


def _finding(context: Context, attempt: Attempt, story: list[Attempt], zh: bool) -> dict[str, Any]:
    following = next((each for each in story if each.after is attempt), None)
    old, new = attempt.receipt.source, following.receipt.source if following else None
    lines = context.repository.diff(old, new).decode(errors="replace").splitlines()
    shown = [line for line in lines if not line.startswith(("diff --git", "index "))]
    return {
        "attempt": attempt,
        "details": _details(context, attempt.receipt, zh),
        "following": following,
        "diff": quoting.fenced("\n".join(shown[:_MOST_DIFF_LINES]), "diff") if shown else "",
        "more_lines": max(0, len(shown) - _MOST_DIFF_LINES),
    }
