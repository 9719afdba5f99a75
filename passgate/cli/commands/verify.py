"""Exit 0 only for a finished, intact run or bundle whose last source is this one. Every byte of it is read."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common
from passgate.engine.source.workspace import Workspace, run_number
from passgate.errors import InputError
from passgate.language import t
from passgate.operations import records


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    which = t("a run's id, number or folder (default: the latest), or a bundle's file")
    add("run", nargs="?", metavar="RUN", help=which)
    add("--commit", metavar="REV", help=t("check against this commit, not the working tree"))
    add = parser.add_argument_group(t("for a bundle")).add_argument
    add("--key", type=Path, action="append", default=[], metavar="PUBLIC", help=t("a PEM key that may have signed it"))
    add("--flow", metavar="FLOW", help=t("the built-in flow or the file that the run must have taken"))
    add("--base", metavar="REV", help=t("the commit on whose source the run must have begun"))
    add("--expect", action="append", default=[], metavar="KEY=VALUE", help=t("a setting that the run must have had"))
    refuses = t("refuse warnings, steps skipped by hand, and changes outside the source")
    add("--strict", action="store_true", help=refuses)


def main(args: argparse.Namespace) -> int:
    if args.commit == "":
        raise InputError(t("--commit is empty. Name a commit."))
    for_bundle = args.key or args.expect or args.strict or (args.flow, args.base) != (None, None)
    if args.run and Path(args.run).is_file() and (for_bundle or not _names_a_run(args.run)):
        from passgate.cli.commands import _verify_bundle

        return _verify_bundle.main(args)
    if for_bundle:
        options, name = "--key, --flow, --base, --expect, --strict", args.run or t("the latest run")
        raise InputError(t("{} are for a bundle, and {} is not a file. Make one with: passgate export", options, name))
    return common.show(args, records.verify(common.find_run(args), args.commit))


def _names_a_run(name: str) -> bool:
    """A stray file called `1` must not hide run 1."""
    folders = Workspace.around().run_folders()
    return any(name in (folder.name, str(run_number(folder.name))) for folder in folders)
