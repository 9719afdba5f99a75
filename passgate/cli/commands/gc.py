"""Delete builds and raw profiles that no open run needs. Journals, notes and reports stay, and runs still verify."""

import argparse

from passgate.cli import common
from passgate.engine.source.workspace import Workspace
from passgate.language import t
from passgate.operations import records


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work", action="store_true", help=t("also delete the incremental build folders"))
    parser.add_argument("--dry-run", action="store_true", help=t("only list what would be deleted"))


def main(args: argparse.Namespace) -> int:
    return common.show(args, records.gc(Workspace.around(), work=args.work, dry_run=args.dry_run))
