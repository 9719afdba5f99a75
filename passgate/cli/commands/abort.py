"""Give a run up. Its record and the working tree stay as they are."""

from __future__ import annotations

import argparse

from passgate.cli import common, view
from passgate.cli.writing import announce_end, change
from passgate.engine.flow import allowance
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Refusal
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--reason", default="", help="why, for the record")


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)

    def abort() -> int:
        if run.history.finished:
            raise InputError(f"run {run.id} has finished, so there is nothing to abort.")
        if run.journal.damaged_line:
            raise Refusal(RunStatus(run).blockers)
        if not run.history.aborted:
            run.record("abort", reason=args.reason)
        status = RunStatus(run)
        announce_end(status)
        view.show(args, status)
        return Exit.OK

    with allowance.shared():
        return change(args, run, abort)
