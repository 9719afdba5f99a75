"""Return the working tree to the round's base, after saving the attempt under a git ref."""

from __future__ import annotations

import argparse

from passgate.cli import common, view
from passgate.cli.commands.shelve import set_aside
from passgate.cli.writing import change
from passgate.engine.flow.expressions import some
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.steps import shelf
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument(
        "--undo", nargs="?", const="", metavar="REF", help="bring back a change that was set aside (default: the last)"
    )


def main(args: argparse.Namespace) -> int:
    if args.undo is None:
        return set_aside(args, shelf.revert, "Reverted")
    run = common.find_run(args)

    def undo() -> int:
        entry, conflicts = shelf.bring_back(run, args.undo)
        text = f"The change is back: {some(entry['files'])}"
        if conflicts:
            text += (
                f"\nResolve the conflicts, which are marked in the file or lie beside it as *.orig: {some(conflicts)}"
            )
        view.show(args, RunStatus(run), text, ref=entry["ref"], files=entry["files"], conflicts=conflicts)
        return Exit.OK

    return change(args, run, undo)
