"""Make a run of a flow, and go as far as it can."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.cli.progress import Terminal
from passgate.engine.source.workspace import Workspace
from passgate.language import t
from passgate.operations import starting


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", metavar="FLOW", help=t("a built-in flow's name, or a YAML file"))
    common.add_set(parser)
    common.add_strict(parser)


def main(args: argparse.Namespace) -> int:
    result = starting.start(Workspace.around(), args.flow, say, Terminal(), settings=args.set, strict=args.strict)
    return common.show(args, result)
