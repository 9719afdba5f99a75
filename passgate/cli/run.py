"""Resume a run, and go as far as it can. Steps whose evidence still holds are not taken again."""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import asdict

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import announce_end, change, tell_prefect
from passgate.engine import forms, rounds
from passgate.engine.reasons import Reason
from passgate.engine.run import Run
from passgate.engine.settings import parse_overrides
from passgate.engine.standing import Standing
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
    from passgate.engine.settings import resolve

    if run.history.finished or run.history.aborted:
        raise InputError(f"run {run.id} has ended, so its settings stay. Use: {run.command_to_start()} --set KEY=VALUE")
    resolve(run.workspace.root, run.flow, run.history.overrides | overrides)  # a wrong target is never recorded
    run.record("set", overrides=overrides)


def advance(args: argparse.Namespace, run: Run, only: str | None = None, *, new: bool = False) -> int:
    was_finished = run.history.finished
    standing = rounds.settle(run, say)
    slot = standing.slot(only) if only else standing.next
    if only and slot and (shut := standing.shut(slot) or (slot.reopens and standing.edit and standing.edit.reasons)):
        tell_prefect(run, [], only, shut)
        return view.show_refusal(args, standing, shut)
    setback: list[Reason] = []
    if new or (slot and standing.can_take(slot)):
        standing, setback = _execute(standing, only)
    elif run.history.finished and not was_finished:
        announce_end(standing)
    elif standing.state == "refused":  # it never reaches the runner
        tell_prefect(run, [], only, standing.reasons)
    # The run may now stand at an earlier step than the one that went wrong, whose reasons must not be lost.
    shown = [reason.message for reason in standing.reasons]
    setback = [reason for reason in setback if reason.message not in shown]
    if standing.state == "ready" and not only:
        return view.show_refusal(args, standing, [*setback, *standing.reasons])
    if standing.state == "waiting" and standing.next:
        forms.hand_out(run, standing.next)
    view.show(args, standing, "\n".join(map(str, setback)), reasons=list(map(asdict, [*setback, *standing.reasons])))
    return _exit_code(args, standing, only)


def _execute(standing: Standing, only: str | None) -> tuple[Standing, list[Reason]]:
    from passgate.cli.progress import Terminal
    from passgate.engine.driver import Driver
    from passgate.runner.execution import execute
    from passgate.runner.relay import Relay

    with closing(Driver(standing, Relay(Terminal(), standing.run), only)) as driver:
        execute(driver, say)
    return driver.now, driver.setback


def _exit_code(args: argparse.Namespace, standing: Standing, only: str | None) -> Exit:
    if only and standing.state != "done":
        slot = standing.slot(only)
        if slot.holds or (slot.step.loop and not slot.receipt):  # a loop that has just begun another round
            return Exit.OK
        if slot.step.waits or slot.reopens:
            return Exit.WAITING
        return Exit.REFUSED if slot.inconclusive or slot.state != "failed" else Exit.FAILED
    return Exit.FAILED if args.strict and standing.state == "done" and standing.warnings else standing.exit_code
