"""Park a change that came too early under a git ref. It comes back when the edit opens."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.operations import changes

configure = common.add_run


def main(args: argparse.Namespace) -> int:
    return common.show(args, changes.shelve(common.find_run(args), say))
