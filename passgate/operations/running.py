"""Taking a run's steps: for evidence, or for a quick look."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from passgate.engine.flow.settings import parse_overrides, resolve
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.steps import forms, rounds
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError
from passgate.language import t
from passgate.operations.results import Result, Say, lines
from passgate.operations.status import Status, StepStatus, described, refused, step_status
from passgate.operations.writing import announced, as_writer, tell_prefect

if TYPE_CHECKING:
    from passgate.engine.context import Progress


@dataclass
class Trial(Result):
    run: str
    verdict: str
    steps: list[StepStatus]
    reasons: list[Reason]
    evidence: bool = False


@as_writer
def resume(
    run: Run,
    say: Say,
    progress: Progress,
    *,
    step: str | None = None,
    settings: Sequence[str] = (),
    restart: bool = False,
    retry: str | None = None,
    strict: bool = False,
    new: bool = False,
) -> Status:
    """Go as far as the run can, or take `step` alone. Each of `settings` is KEY=VALUE."""
    overrides = parse_overrides(settings, run.flow, run.workspace.root)
    if step:
        run.flow.step(step)  # a mistyped command records nothing
    if restart:
        rounds.restart(run, overrides, say)
    elif overrides and not run.journal.damaged_line:
        if run.history.finished or run.history.aborted:
            way_on = f"{run.command_to_start()} --set KEY=VALUE"
            raise InputError(t("run {} has ended, so its settings stay. Use: {}", run.id, way_on))
        resolve(run.workspace.root, run.flow, run.history.overrides | overrides)  # a wrong target is never recorded
        run.record("set", overrides=overrides)
    if retry is not None:
        rounds.retry(rounds.settle(run, say), retry)

    now, setback = _advance(run, say, progress, step, new)
    # The run may now stand at an earlier step than the one that went wrong, whose reasons must not be lost.
    shown = [reason.message for reason in now.reasons]
    setback = [reason for reason in setback if reason.message not in shown]
    if now.state == "ready" and not step:
        return refused(now, [*setback, *now.reasons])
    if now.state == "waiting" and now.next:
        forms.hand_out(run, now.next)
    code = Exit.FAILED if strict and now.state == "done" and now.warnings else _exit_code(now, step)
    return replace(described(now, lines(*map(str, setback))), reasons=[*setback, *now.reasons], exit_code=code)


def _advance(run: Run, say: Say, progress: Progress, only: str | None, new: bool) -> tuple[RunStatus, list[Reason]]:
    """The status afterwards, and why the last step that was taken does not hold."""
    was_finished = run.history.finished
    now = rounds.settle(run, say)
    step_run = now.step_run(only) if only else now.next
    if only and step_run and (shut := now.shut(step_run) or (step_run.reopens and now.edit and now.edit.reasons)):
        raise Refusal(shut)
    if new or (step_run and now.can_take(step_run)):
        from passgate.engine.steps.driver import RunDriver
        from passgate.runner.execution import execute
        from passgate.runner.relay import Relay

        with closing(RunDriver(now, Relay(progress, run), only)) as driver:
            execute(driver, say)
        return driver.now, driver.setback
    if run.history.finished and not was_finished:
        announced(now)
    elif now.state == "refused":  # it never reaches the runner
        tell_prefect(run, [], only, now.reasons)
    return now, []


def _exit_code(now: RunStatus, only: str | None) -> Exit:
    if not only or now.state == "done":
        return now.exit_code
    step_run = now.step_run(only)
    if step_run.holds or (step_run.step.loop and not step_run.receipt):  # a loop that has just begun another round
        return Exit.OK
    if step_run.step.waits or step_run.reopens:
        return Exit.WAITING
    return Exit.REFUSED if step_run.inconclusive or step_run.state != "failed" else Exit.FAILED


@as_writer
def try_(run: Run, say: Say, progress: Progress) -> Trial:
    """Take the steps after the edit on the working tree, with nothing on the record."""
    from passgate.engine.steps.trial import try_out

    step_runs = list(try_out(rounds.settle(run, say), progress))
    steps, reasons = list(map(step_status, step_runs)), [reason for each in step_runs for reason in each.reasons]
    done = [t("{}: {}", step.id, step.summary or t("done")) for step in steps if step.state == "done"]
    if reasons:
        return Trial(run.id, "fail", steps, reasons, text=lines(*done, *map(str, reasons)), exit_code=Exit.FAILED)
    assert run.flow.edit
    way_on = t("This is not evidence. To have it judged: {}", run.command("submit", run.flow.edit.id))
    return Trial(run.id, "pass", steps, [], text=lines(*done, way_on))
