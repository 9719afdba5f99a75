"""Resume a run, and go as far as it can. Steps whose evidence still holds are not taken again."""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import asdict

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import announce_end, change, tell_prefect
from passgate.engine.flow.settings import parse_overrides
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason
from passgate.engine.steps import forms, rounds
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--step", metavar="ID", help="take this step alone; refused if its gate is shut")
    parser.add_argument(
        "--restart", action="store_true", help="take today's source as a new base; after a rebase, less your edit"
    )
    parser.add_argument("--retry", metavar="WHY", help="take a failed check again, since the machine was at fault")
    common.add_set(parser)
    common.add_strict(parser)


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)

    def resume() -> int:
        overrides = parse_overrides(args.set, run.flow, run.workspace.root)
        if args.step:
            run.flow.step(args.step)  # a mistyped command records nothing
        if args.restart:
            rounds.restart(run, overrides, say)
        elif overrides and not run.journal.damaged_line:
            _override(run, overrides)
        if args.retry is not None:
            rounds.retry(rounds.settle(run, say), args.retry)
        return advance(args, run, only=args.step)

    return change(args, run, resume)


def _override(run: Run, overrides: dict[str, object]) -> None:
    from passgate.engine.flow.settings import resolve

    if run.history.finished or run.history.aborted:
        raise InputError(f"run {run.id} has ended, so its settings stay. Use: {run.command_to_start()} --set KEY=VALUE")
    resolve(run.workspace.root, run.flow, run.history.overrides | overrides)  # a wrong target is never recorded
    run.record("set", overrides=overrides)


def advance(args: argparse.Namespace, run: Run, only: str | None = None, *, new: bool = False) -> int:
    was_finished = run.history.finished
    status = rounds.settle(run, say)
    step_run = status.step_run(only) if only else status.next
    if (
        only
        and step_run
        and (shut := status.shut(step_run) or (step_run.reopens and status.edit and status.edit.reasons))
    ):
        tell_prefect(run, [], only, shut)
        return view.show_refusal(args, status, shut)
    setback: list[Reason] = []
    if new or (step_run and status.can_take(step_run)):
        status, setback = _execute(status, only)
    elif run.history.finished and not was_finished:
        announce_end(status)
    elif status.state == "refused":  # it never reaches the runner
        tell_prefect(run, [], only, status.reasons)
    # The run may now stand at an earlier step than the one that went wrong, whose reasons must not be lost.
    shown = [reason.message for reason in status.reasons]
    setback = [reason for reason in setback if reason.message not in shown]
    if status.state == "ready" and not only:
        return view.show_refusal(args, status, [*setback, *status.reasons])
    if status.state == "waiting" and status.next:
        forms.hand_out(run, status.next)
    view.show(args, status, "\n".join(map(str, setback)), reasons=list(map(asdict, [*setback, *status.reasons])))
    return _exit_code(args, status, only)


def _execute(status: RunStatus, only: str | None) -> tuple[RunStatus, list[Reason]]:
    from passgate.cli.progress import Terminal
    from passgate.engine.steps.driver import RunDriver
    from passgate.runner.execution import execute
    from passgate.runner.relay import Relay

    with closing(RunDriver(status, Relay(Terminal(), status.run), only)) as driver:
        execute(driver, say)
    return driver.now, driver.setback


def _exit_code(args: argparse.Namespace, status: RunStatus, only: str | None) -> Exit:
    if only and status.state != "done":
        step_run = status.step_run(only)
        if step_run.holds or (step_run.step.loop and not step_run.receipt):  # a loop that has just begun another round
            return Exit.OK
        if step_run.step.waits or step_run.reopens:
            return Exit.WAITING
        return Exit.REFUSED if step_run.inconclusive or step_run.state != "failed" else Exit.FAILED
    return Exit.FAILED if args.strict and status.state == "done" and status.warnings else status.exit_code
