"""Build, test and time the working tree once, for a quick look while the edit is open. It is never evidence."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.cli.progress import Terminal
from passgate.operations import running

configure = common.add_run


def main(args: argparse.Namespace) -> int:
    return common.show(args, running.try_(common.find_run(args), say, Terminal()))
