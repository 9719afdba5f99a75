"""List the built-in flows. Given a flow, check it and show its steps and settings."""

import argparse

from passgate.cli import common
from passgate.language import t
from passgate.operations import starting


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", nargs="?", metavar="FLOW", help=t("a built-in flow's name, or a YAML file"))


def main(args: argparse.Namespace) -> int:
    return common.show(args, starting.flows(args.flow))
