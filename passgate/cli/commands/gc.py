"""Delete builds and raw profiles that no open run needs. Journals, notes and reports stay, and runs still verify."""

from __future__ import annotations

import argparse
from contextlib import suppress
from pathlib import Path

from passgate._util.files import is_locked
from passgate.cli import view
from passgate.cli.output import emit, table
from passgate.engine.reasons import Refusal
from passgate.engine.source.workspace import Workspace
from passgate.engine.store import cleanup
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work", action="store_true", help="also delete the incremental build folders")
    parser.add_argument("--dry-run", action="store_true", help="only list what would go")


def main(args: argparse.Namespace) -> int:
    workspace = Workspace.around()
    freed: dict[Path, int] = {}
    if args.work and workspace.work.exists():
        if any(is_locked(folder / "lock") for folder in workspace.run_folders()):
            raise InputError("a run is working, and may be using the build folders. Wait for it, or leave out --work.")
        freed[workspace.work] = cleanup.size(workspace.work)
        if not args.dry_run:
            cleanup.remove(workspace.work)
    for folder in workspace.run_folders():
        with suppress(Refusal, InputError):  # a busy, read-only or unreadable run is left alone
            run = Run(workspace, folder)
            with run.writer():
                freed |= cleanup.collect(run, dry_run=args.dry_run)

    total = sum(freed.values())
    rows = table([(f"{size / 1e6:,.1f} MB", view.near(path)) for path, size in freed.items()], ">")
    closing = f"{'Would free' if args.dry_run else 'Freed'} {total / 1e6:,.1f} MB."
    emit(
        args,
        {"bytes": total, "paths": list(map(str, freed)), "dry_run": args.dry_run},
        f"{rows}\n{closing}".lstrip("\n"),
    )
    return Exit.OK
