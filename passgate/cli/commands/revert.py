"""Return the working tree to the round's base, after saving the attempt under a git ref."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.language import t
from passgate.operations import changes


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    what = t("bring back a change that was set aside (default: the last)")
    parser.add_argument("--undo", nargs="?", const="", metavar="REF", help=what)


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    return common.show(args, changes.revert(run, say) if args.undo is None else changes.bring_back(run, args.undo))
