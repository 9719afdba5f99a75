"""List the runs of this repository, oldest first."""

import argparse

from passgate.cli import common
from passgate.engine.source.workspace import Workspace
from passgate.operations import records


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(args: argparse.Namespace) -> int:
    return common.show(args, records.runs(Workspace.around()))
