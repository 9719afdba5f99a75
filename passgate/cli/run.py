"""Resume a run, and go as far as it can. Steps whose evidence still holds are not taken again."""

from __future__ import annotations

import argparse

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.progress import Terminal
from passgate.cli.writing import change
from passgate.engine import forms, rounds
from passgate.engine.driver import Driver
from passgate.engine.reasons import Refusal
from passgate.engine.run import Run
from passgate.engine.settings import parse_overrides
from passgate.engine.standing import Standing
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--step", metavar="ID", help="take this step alone; refused if its gate is shut")
    parser.add_argument("--restart", action="store_true", help="take today's source as a new base, on the record")
    common.add_set(parser)
    common.add_strict(parser)


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)

    def resume() -> int:
        overrides = parse_overrides(args.set, run.flow, run.workspace.root)
        if args.restart:
            rounds.restart(run)
        if overrides and not run.journal.damaged_line:
            _override(run, overrides)
        return advance(args, run, only=args.step)

    return change(args, run, resume)


def _override(run: Run, overrides: dict[str, object]) -> None:
    from passgate.engine.settings import resolve

    if run.history.finished or run.history.aborted:
        raise InputError(f"run {run.id} has ended, so its settings stay. Use: passgate start FLOW --set KEY=VALUE")
    resolve(run.workspace.root, run.flow, run.history.overrides | overrides)  # a wrong target is never recorded
    run.record("set", overrides=overrides)


def advance(args: argparse.Namespace, run: Run, only: str | None = None, *, new: bool = False) -> int:
    standing = rounds.settle(run, say)
    if only:
        slot = standing.slot(only)
        standing.insist(slot)
        if slot.reopens and standing.edit:
            raise Refusal(standing.edit.reasons)
    driver = Driver(standing, Terminal(), only)
    if new or driver.has_work():
        from passgate.runner.execution import execute

        execute(driver, say)
        standing = driver.now
    if standing.state == "ready" and (reasons := driver.unfinished()):
        raise Refusal(reasons)
    if standing.state == "waiting" and standing.next:
        forms.hand_out(run, standing.next)
    view.show(args, standing)
    return _exit_code(args, standing, only)


def _exit_code(args: argparse.Namespace, standing: Standing, only: str | None) -> Exit:
    if only and standing.state != "done":
        slot = standing.slot(only)
        if slot.holds or (slot.step.loop and not slot.receipt):  # a loop that has just begun another round
            return Exit.OK
        if slot.step.waits or slot.reopens:
            return Exit.WAITING
        return Exit.REFUSED if slot.inconclusive or slot.state != "failed" else Exit.FAILED
    return Exit.FAILED if args.strict and standing.state == "done" and standing.warnings else standing.exit_code
