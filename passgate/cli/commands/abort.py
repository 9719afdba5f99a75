"""Give a run up. Its record and the working tree stay as they are."""

import argparse

from passgate.cli import common
from passgate.language import t
from passgate.operations import changes


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--reason", default="", help=t("why, for the record"))


def main(args: argparse.Namespace) -> int:
    return common.show(args, changes.abort(common.find_run(args), args.reason))
