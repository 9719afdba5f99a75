"""A run's standing as JSON and as text, the same for every command that shows it."""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passgate.cli.output import emit, table
from passgate.durations import clock
from passgate.engine import forms
from passgate.engine.reasons import Reason
from passgate.engine.slots import Slot
from passgate.engine.standing import Standing
from passgate.engine.verify import changed_inputs
from passgate.errors import Exit

if TYPE_CHECKING:
    from passgate.engine.machine import Wait


def near(path: Path) -> str:
    """A path as short as it can be said from the current folder."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def report_of(standing: Standing) -> Path | None:
    for slot in reversed(standing.slots):
        if slot.state == "done" and slot.dir and slot.receipt and slot.receipt.report:
            return slot.dir / slot.receipt.report
    return None


def _round(standing: Standing) -> int:
    return max(standing.run.history.rounds.values(), default=1)


def _summary(slot: Slot) -> str:
    return slot.skipped_because or (slot.receipt.message if slot.receipt and slot.state == "done" else "")


def _queued(standing: Standing) -> Wait | None:
    run, begun = standing.run, standing.run.history.begun
    if standing.state != "running" or not begun:
        return None
    from passgate.engine import machine

    return machine.waiting(machine.notice_of(run.workspace.state, run.folder.name), begun["owner"])


def as_json(standing: Standing) -> dict[str, Any]:
    run, report, queued = standing.run, report_of(standing), _queued(standing)
    return {
        "run": run.id,
        "flow": run.flow.name,
        "state": standing.state,
        "aborted": bool(run.history.aborted),
        "round": _round(standing),
        "next": standing.next.step.id if standing.next else None,
        "open_note": note.step.id if (note := standing.open_note) else None,
        "reasons": [asdict(reason) for reason in standing.reasons],
        "warnings": [asdict(warning) for warning in standing.warnings],
        "queued": queued and asdict(queued),
        "edit_open": standing.edit_is_open and not run.history.aborted,
        "source_changed": standing.source != standing.last_source,
        "shelved": [parked["ref"] for parked in run.history.shelf],
        "report": report and str(report),
        "steps": [
            {
                "id": slot.step.id,
                "state": slot.state,
                "dir": slot.dir and str(slot.dir),
                "round": slot.round,
                "title": slot.step.title,
                "summary": _summary(slot),
                "reasons": [asdict(reason) for reason in slot.reasons] if slot.receipt and not slot.holds else [],
            }
            for slot in standing.current.values()
        ],
    }


def headline(standing: Standing) -> str:
    run = standing.run
    where = f" at '{standing.next.step.id}'" if standing.next else ""
    number = f", round {_round(standing)}" if run.history.rounds else ""
    return f"Run {run.id}{number}: {'aborted' if run.history.aborted else standing.state}{where}"


def advice(standing: Standing) -> list[str]:
    """The paragraphs that say what stands in the way, and what to do."""
    run = standing.run
    paragraphs = [*map(str, standing.reasons), *(f"warning: {w.step}: {w.message}" for w in standing.warnings)]
    if queued := _queued(standing):
        paragraphs.append(f"{queued} This run has waited {clock(max(0, time.time() - queued.since))}.")
    if standing.state == "running" and (note := standing.open_note):
        form = near(run.workspace.shown(forms.path(run, note)))
        paragraphs.append(f"Meanwhile you can fill in {form}\nThen: {run.command_to_submit(note.step)}")
    if run.history.finished or run.history.aborted:
        paragraphs += [f"A shelved change is kept: git show {parked['ref']}" for parked in run.history.shelf]
    if standing.state == "ready" and not standing.reasons:
        paragraphs.append(f"next: {run.command('run')}")
    if standing.state == "done":
        if standing.source != standing.last_source:
            paragraphs.append("The source has changed since. This run stays a record of its own; start a new one.")
        else:
            paragraphs += map(str, changed_inputs(standing, run.workspace, None))
        if report := report_of(standing):
            paragraphs.append(f"Report: {near(run.workspace.shown(report))}")
    return paragraphs


def steps_table(standing: Standing) -> str:
    def row(slot: Slot) -> Sequence[str]:
        took = clock(slot.receipt.seconds) if slot.state == "done" and slot.receipt and slot.receipt.seconds else ""
        return f"  {slot.state}", slot.step.id, took, (_summary(slot) or slot.step.title).partition("\n")[0]

    return table([row(slot) for slot in standing.current.values()], "<<><")


def show(args: argparse.Namespace, standing: Standing, first: str = "", **extra: Any) -> None:
    """The short form, for commands that have just changed the run."""
    text = "\n".join(filter(None, [first, headline(standing), *advice(standing)]))
    emit(args, as_json(standing) | extra, text)


def show_refusal(args: argparse.Namespace, standing: Standing, reasons: Sequence[Reason]) -> Exit:
    data = as_json(standing) | {"state": "refused", "reasons": [asdict(reason) for reason in reasons]}
    emit(args, data, "\n".join([f"Run {standing.run.id}: refused", *map(str, reasons)]))
    return Exit.REFUSED
