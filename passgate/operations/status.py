"""Where a run stands, the same for every operation that shows it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from passgate._util.columns import table
from passgate._util.durations import clock
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason
from passgate.engine.store.run import Run
from passgate.errors import Exit
from passgate.language import sentences, t, translated
from passgate.operations.results import Result, lines, near

if TYPE_CHECKING:
    from passgate.engine.process.measurement_lock import Wait


@dataclass(eq=False, repr=False)
class StepStatus:
    """One step of the current round."""

    id: str
    state: str
    dir: Path | None
    round: int
    title: str
    summary: str
    reasons: list[Reason]
    seconds: float = 0


@dataclass(eq=False, repr=False)
class Status(Result):
    """The JSON of `passgate status`, and of each command that drives a run."""

    run: str
    flow: str
    state: str
    aborted: bool
    round: int
    next: str | None
    open_note: str | None
    reasons: list[Reason]
    warnings: list[Reason]
    queued: Wait | None
    edit_open: bool
    source_changed: bool
    shelved: list[str]
    report: Path | None
    steps: list[StepStatus]
    headline: str = field(kw_only=True)
    advice: list[str] = field(kw_only=True)
    """The paragraphs that say what stands in the way, and what to do."""


def status(run: Run) -> Status:
    """With every step in its text."""
    result = described(RunStatus(run))
    result.text = lines(result.headline, steps_table(result.steps), *result.advice, gap="\n\n")
    return result


def described(now: RunStatus, first: str = "") -> Status:
    """With the short text, for an operation that has just changed the run and says so `first`."""
    run, history, queued = now.run, now.run.history, _queued(now)
    number, next_step = max(history.rounds.values(), default=0), now.next.step.id if now.next else None
    title = headline(run.id, number, "aborted" if history.aborted else now.state, next_step)
    # That a change has outdated the evidence before it is no news to the person who has just made that change.
    is_expected = first and now.state == "ready" and all(each.rule == "fresh" for each in now.reasons)
    reasons = [] if is_expected else now.reasons
    advice = [*map(str, reasons), *warning_lines(now.warnings), *_advice(now, queued, reasons)]
    return Status(
        run=run.id,
        flow=run.flow.name,
        state=now.state,
        aborted=bool(history.aborted),
        round=number or 1,
        next=next_step,
        open_note=note.step.id if (note := now.open_note) else None,
        reasons=now.reasons,
        warnings=now.warnings,
        queued=queued,
        edit_open=now.edit_is_open and not history.aborted,
        source_changed=now.source != now.last_source,
        shelved=[parked["ref"] for parked in history.shelf],
        report=report_of(now),
        steps=list(map(step_status, now.current.values())),
        headline=title,
        advice=advice,
        text=lines(first, title, *advice),
    )


def refused(now: RunStatus, reasons: Sequence[Reason]) -> Status:
    text = lines(headline(now.run.id, 0, "refused", None), *map(str, reasons))
    return replace(described(now), state="refused", reasons=list(reasons), text=text, exit_code=Exit.REFUSED)


def report_of(now: RunStatus) -> Path | None:
    for each in reversed(now.step_runs):
        if each.state == "done" and each.dir and each.receipt and each.receipt.report:
            return each.dir / each.receipt.report
    return None


def step_status(each: StepRun) -> StepStatus:
    done = each.receipt if each.state == "done" else None
    summary, seconds = each.skipped_because or (done.message if done else ""), done.seconds if done else 0
    title, reasons = translated(each.step.title), each.reasons if each.receipt and not each.holds else []
    return StepStatus(each.step.id, each.state, each.dir, each.round, title, summary, reasons, seconds)


def _queued(now: RunStatus) -> Wait | None:
    run, begun = now.run, now.run.history.begun
    if now.state != "running" or not begun:
        return None
    from passgate.engine.process import measurement_lock

    return measurement_lock.waiting(measurement_lock.notice_of(run.workspace.state, run.folder.name), begun["owner"])


def _advice(now: RunStatus, queued: Wait | None, reasons: Sequence[Reason]) -> Iterator[str]:
    run = now.run
    if queued:
        yield sentences([str(queued), t("This run has waited {}.", clock(max(0, time.time() - queued.since)))])
    if now.state == "running" and (note := now.open_note):
        from passgate.engine.steps import forms

        form = near(run.workspace.shown(forms.path(run, note)))
        yield t("Meanwhile you can fill in {}\nThen: {}", form, run.command_to_submit(note.step))
    if run.history.finished or run.history.aborted:
        yield from (t("A shelved change is kept: git show {}", parked["ref"]) for parked in run.history.shelf)
    if now.state == "ready" and not reasons:
        yield t("next: {}", run.command("run"))
    if now.state == "done":
        from passgate.engine.gates.verify import changed_inputs

        if now.source != now.last_source:
            yield t("The source has changed since. This run stays a record of its own; start a new one.")
        else:
            yield from map(str, changed_inputs(now, run.workspace, None))
        if report := report_of(now):
            yield t("Report: {}", near(run.workspace.shown(report)))


def headline(name: str, number: int, state: str, step: str | None) -> str:
    """`number` is the round, or 0 where it goes unsaid."""
    run = t("Run {}, round {}", name, number) if number else t("Run {}", name)
    return t("{}: {} at '{}'", run, translated(state), step) if step else t("{}: {}", run, translated(state))


def warning_lines(warnings: Iterable[Reason]) -> list[str]:
    return [t("warning: {}: {}", each.step, each.message) for each in warnings]


def steps_table(steps: Iterable[StepStatus]) -> str:
    def row(step: StepStatus) -> Sequence[str]:
        took = clock(step.seconds) if step.seconds else ""
        return f"  {translated(step.state)}", step.id, took, (step.summary or step.title).partition("\n")[0]

    return table(list(map(row, steps)), "<<><")
