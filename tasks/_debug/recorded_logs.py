"""The logs that a debug run has recorded, by the names under which notes cite them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from passgate.analysis.failures.digest import as_markdown, digest
from passgate.task import Context, StepRun

BUILD_LOG = "build.log"


def recorded_logs(step_runs: list[StepRun], before: StepRun) -> dict[str, Path]:
    """Those of the steps before this one, newest first. A log that is named after its step needs no folder."""
    logs: dict[str, Path] = {}
    for step_run in reversed(step_runs[: step_runs.index(before)]):
        if step_run.state == "done" and step_run.dir and step_run.receipt and not step_run.step.waits:
            names = (name for name in step_run.receipt.files if name.endswith(".log"))
            for name in sorted(names, key=lambda name: name == BUILD_LOG):
                cited = name if name.startswith(step_run.step.id) else f"{step_run.step.id}/{name}"
                logs.setdefault(cited, step_run.dir / name)
    return logs


def write_digest(context: Context, log: Path) -> dict[str, Any]:
    result = digest(log)
    (context.out / "digest.md").write_text(as_markdown(result) + "\n", encoding="utf-8")
    return {"log": log.name, "digest": result.summary}
