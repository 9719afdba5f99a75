"""Check that a flow's tools are installed and its settings are sound, and try them before a long build."""

import argparse

from passgate.cli import common
from passgate.engine.source.workspace import Workspace
from passgate.language import t
from passgate.operations import starting


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", nargs="?", default="pass-perf", metavar="FLOW", help=t("default: pass-perf"))
    common.add_set(parser)


def main(args: argparse.Namespace) -> int:
    return common.show(args, starting.doctor(Workspace.around(), args.flow, args.set))
