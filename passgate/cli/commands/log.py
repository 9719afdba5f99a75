"""Show a run's journal, or with --step what that step's latest attempt printed."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.language import t
from passgate.operations import records


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--step", metavar="ID", help=t("show this step's output"))


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    return common.show(args, records.step_output(run, args.step, say) if args.step else records.log(run, say))
