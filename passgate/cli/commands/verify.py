"""Exit 0 only for a finished, intact run or bundle whose last source is this one. Every byte of it is read."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common
from passgate.engine.source.workspace import Workspace, run_number
from passgate.errors import InputError
from passgate.operations import records


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="a run's id, number or folder (default: the latest), or a bundle's file"
    )
    parser.add_argument("--commit", metavar="REV", help="check against this commit, not the working tree")
    group = parser.add_argument_group("for a bundle")
    group.add_argument(
        "--key", type=Path, action="append", default=[], metavar="PUBLIC", help="a PEM key that may have signed it"
    )
    group.add_argument("--flow", metavar="FLOW", help="the built-in flow or the file that the run must have taken")
    group.add_argument("--base", metavar="REV", help="the commit on whose source the run must have begun")
    group.add_argument(
        "--expect", action="append", default=[], metavar="KEY=VALUE", help="a setting that the run must have had"
    )
    group.add_argument(
        "--strict", action="store_true", help="refuse warnings, steps skipped by hand, and changes outside the source"
    )


def main(args: argparse.Namespace) -> int:
    if args.commit == "":
        raise InputError("--commit is empty. Name a commit.")
    for_bundle = args.key or args.expect or args.strict or (args.flow, args.base) != (None, None)
    if args.run and Path(args.run).is_file() and (for_bundle or not _names_a_run(args.run)):
        from passgate.cli.commands import _verify_bundle

        return _verify_bundle.main(args)
    if for_bundle:
        raise InputError(
            f"--key, --flow, --base, --expect and --strict are for a bundle, and {args.run or 'the latest run'} "
            "is not a file. Make one with: passgate export"
        )
    return common.show(args, records.verify(common.find_run(args), args.commit))


def _names_a_run(name: str) -> bool:
    """A stray file called `1` must not hide run 1."""
    folders = Workspace.around().run_folders()
    return any(name in (folder.name, str(run_number(folder.name))) for folder in folders)
