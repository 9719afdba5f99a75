"""A run's status as JSON and as text, the same for every command that shows it."""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passgate._util.durations import clock
from passgate.cli.output import emit, table
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.gates.verify import changed_inputs
from passgate.engine.reasons import Reason
from passgate.engine.steps import forms
from passgate.errors import Exit

if TYPE_CHECKING:
    from passgate.engine.process.measurement_lock import Wait


def near(path: Path) -> str:
    """A path as short as it can be said from the current folder."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def report_of(status: RunStatus) -> Path | None:
    for step_run in reversed(status.step_runs):
        if step_run.state == "done" and step_run.dir and step_run.receipt and step_run.receipt.report:
            return step_run.dir / step_run.receipt.report
    return None


def _round(status: RunStatus) -> int:
    return max(status.run.history.rounds.values(), default=1)


def _summary(step_run: StepRun) -> str:
    return step_run.skipped_because or (
        step_run.receipt.message if step_run.receipt and step_run.state == "done" else ""
    )


def _queued(status: RunStatus) -> Wait | None:
    run, begun = status.run, status.run.history.begun
    if status.state != "running" or not begun:
        return None
    from passgate.engine.process import measurement_lock

    return measurement_lock.waiting(measurement_lock.notice_of(run.workspace.state, run.folder.name), begun["owner"])


def as_json(status: RunStatus) -> dict[str, Any]:
    run, report, queued = status.run, report_of(status), _queued(status)
    return {
        "run": run.id,
        "flow": run.flow.name,
        "state": status.state,
        "aborted": bool(run.history.aborted),
        "round": _round(status),
        "next": status.next.step.id if status.next else None,
        "open_note": note.step.id if (note := status.open_note) else None,
        "reasons": [asdict(reason) for reason in status.reasons],
        "warnings": [asdict(warning) for warning in status.warnings],
        "queued": queued and asdict(queued),
        "edit_open": status.edit_is_open and not run.history.aborted,
        "source_changed": status.source != status.last_source,
        "shelved": [parked["ref"] for parked in run.history.shelf],
        "report": report and str(report),
        "steps": [
            {
                "id": step_run.step.id,
                "state": step_run.state,
                "dir": step_run.dir and str(step_run.dir),
                "round": step_run.round,
                "title": step_run.step.title,
                "summary": _summary(step_run),
                "reasons": [asdict(reason) for reason in step_run.reasons]
                if step_run.receipt and not step_run.holds
                else [],
            }
            for step_run in status.current.values()
        ],
    }


def headline(status: RunStatus) -> str:
    run = status.run
    where = f" at '{status.next.step.id}'" if status.next else ""
    number = f", round {_round(status)}" if run.history.rounds else ""
    return f"Run {run.id}{number}: {'aborted' if run.history.aborted else status.state}{where}"


def advice(status: RunStatus) -> list[str]:
    """The paragraphs that say what stands in the way, and what to do."""
    run = status.run
    paragraphs = [*map(str, status.reasons), *(f"warning: {w.step}: {w.message}" for w in status.warnings)]
    if queued := _queued(status):
        paragraphs.append(f"{queued} This run has waited {clock(max(0, time.time() - queued.since))}.")
    if status.state == "running" and (note := status.open_note):
        form = near(run.workspace.shown(forms.path(run, note)))
        paragraphs.append(f"Meanwhile you can fill in {form}\nThen: {run.command_to_submit(note.step)}")
    if run.history.finished or run.history.aborted:
        paragraphs += [f"A shelved change is kept: git show {parked['ref']}" for parked in run.history.shelf]
    if status.state == "ready" and not status.reasons:
        paragraphs.append(f"next: {run.command('run')}")
    if status.state == "done":
        if status.source != status.last_source:
            paragraphs.append("The source has changed since. This run stays a record of its own; start a new one.")
        else:
            paragraphs += map(str, changed_inputs(status, run.workspace, None))
        if report := report_of(status):
            paragraphs.append(f"Report: {near(run.workspace.shown(report))}")
    return paragraphs


def steps_table(status: RunStatus) -> str:
    def row(step_run: StepRun) -> Sequence[str]:
        took = (
            clock(step_run.receipt.seconds)
            if step_run.state == "done" and step_run.receipt and step_run.receipt.seconds
            else ""
        )
        return (
            f"  {step_run.state}",
            step_run.step.id,
            took,
            (_summary(step_run) or step_run.step.title).partition("\n")[0],
        )

    return table([row(step_run) for step_run in status.current.values()], "<<><")


def show(args: argparse.Namespace, status: RunStatus, first: str = "", **extra: Any) -> None:
    """The short form, for commands that have just changed the run."""
    text = "\n".join(filter(None, [first, headline(status), *advice(status)]))
    emit(args, as_json(status) | extra, text)


def show_refusal(args: argparse.Namespace, status: RunStatus, reasons: Sequence[Reason]) -> Exit:
    data = as_json(status) | {"state": "refused", "reasons": [asdict(reason) for reason in reasons]}
    emit(args, data, "\n".join([f"Run {status.run.id}: refused", *map(str, reasons)]))
    return Exit.REFUSED
