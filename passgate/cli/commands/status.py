"""Show where a run stands, step by step. Exits 0 whenever it can tell."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passgate.cli import common
from passgate.operations.status import status

if TYPE_CHECKING:
    import argparse


configure = common.add_run


def main(args: argparse.Namespace) -> int:
    return common.show(args, status(common.find_run(args)))
