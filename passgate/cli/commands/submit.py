"""Hand in a note or files, or end an edit or a probe. Exits 3 if it is refused."""

import argparse
from pathlib import Path

from passgate.cli import common
from passgate.cli.output import say
from passgate.language import t
from passgate.operations import changes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", metavar="STEP")
    what = t("the note (default: the form from `next`), or the files and folders to take in")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help=what)
    parser.add_argument("--reason", default="", help=t("why files taken in before also hold for today's source"))
    common.add_run_option(parser)


def main(args: argparse.Namespace) -> int:
    result = changes.submit(common.find_run(args), say, step=args.step, files=args.files, reason=args.reason)
    return common.show(args, result)
