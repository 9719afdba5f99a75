"""Skip an optional step, with a reason that the report shows. Skipping a loop stops it early."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.language import t
from passgate.operations import changes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", metavar="STEP")
    parser.add_argument("--reason", required=True, help=t("why, for the record"))
    common.add_run_option(parser)


def main(args: argparse.Namespace) -> int:
    return common.show(args, changes.skip(common.find_run(args), say, step=args.step, reason=args.reason))
