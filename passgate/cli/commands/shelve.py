"""Park a change that came too early under a git ref. It comes back when the edit opens."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import change
from passgate.engine.flow.expressions import some
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.steps import rounds, shelf
from passgate.engine.store.journal import Entry
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    return set_aside(args, shelf.shelve, "Shelved until the edit opens")


def set_aside(args: argparse.Namespace, action: Callable[[RunStatus], Entry | None], done: str) -> int:
    run = common.find_run(args)

    def act() -> int:
        entry = action(rounds.settle(run, say))
        text = "The working tree is at the round's base already."
        if entry:
            text = f"{done}: {some(entry['files'])}\nThe change is kept: git show {entry['ref']}"
            text += f"\nTo have it back as it was: {shelf.command_to_undo(run, entry)}"
            text += f"\nNo longer staged: {some(entry['unstaged'])}" if entry["unstaged"] else ""
        view.show(args, RunStatus(run), text, ref=entry and entry["ref"], files=entry["files"] if entry else [])
        return Exit.OK

    return change(args, run, act)
