"""Hand in a note, or end an edit. Exits 3 if it is refused."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import announce_end, change
from passgate.engine.submit import submit
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", metavar="STEP")
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="the note (default: the form from `next`)")
    common.add_run_option(parser)


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)

    def hand_in() -> int:
        standing = submit(run, args.step, args.file, say)
        announce_end(standing)
        view.show(args, standing, f"Accepted '{args.step}'.")
        return Exit.OK

    return change(args, run, hand_in)
