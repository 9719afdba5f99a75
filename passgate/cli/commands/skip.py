"""Skip an optional step, with a reason that the report shows. Skipping a loop stops it early."""

from __future__ import annotations

import argparse

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import announce_end, change
from passgate.engine.steps import rounds
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", metavar="STEP")
    parser.add_argument("--reason", required=True, help="why, for the record")
    common.add_run_option(parser)


def main(args: argparse.Namespace) -> int:
    if not args.reason.strip():
        raise InputError("--reason is empty. Say why; the report shows it.")
    run = common.find_run(args)

    def skip() -> int:
        status = rounds.settle(run, say)
        rounds.skip(status, status.step_run(args.step), args.reason.strip())
        status = rounds.settle(run, say)
        announce_end(status)
        view.show(args, status, f"Skipped '{args.step}'.")
        return Exit.OK

    return change(args, run, skip)
