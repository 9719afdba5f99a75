"""Return the working tree to the round's base, after saving the attempt under a git ref."""

from __future__ import annotations

import argparse

from passgate.cli import common
from passgate.cli.shelve import set_aside
from passgate.engine import shelf


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    return set_aside(args, shelf.revert, "Reverted")
