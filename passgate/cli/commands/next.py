"""Say what to do now, with the form to fill in and the evidence to read."""

import argparse

from passgate.cli import common
from passgate.operations.next_action import next_action

configure = common.add_run


def main(args: argparse.Namespace) -> int:
    return common.show(args, next_action(common.find_run(args)))
