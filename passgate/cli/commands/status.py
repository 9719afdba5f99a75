"""Show where a run stands, step by step. Exits 0 whenever it can tell."""

import argparse

from passgate.cli import common
from passgate.operations.status import status


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    return common.show(args, status(common.find_run(args)))
