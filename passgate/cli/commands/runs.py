"""List the runs of this repository, oldest first."""

from __future__ import annotations

import argparse
from datetime import datetime
from typing import Any

from passgate.cli.output import emit, table
from passgate.engine.gates.overview import Row, overview
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(args: argparse.Namespace) -> int:
    workspace = Workspace.around()
    runs = list(map(_describe, overview(workspace)))
    rows = [[run[key] or "" for key in ("run", "started", "state", "next")] for run in runs]
    none = f"There is no run in {workspace.root}. Make one with: passgate start FLOW"
    emit(args, {"runs": runs}, table([["RUN", "STARTED", "STATE", "NEXT"], *rows]) if runs else none)
    return Exit.OK


def _describe(row: Row) -> dict[str, Any]:
    started = datetime.fromtimestamp(row.started).isoformat(" ", "seconds") if row.started else None
    where = {"run": row.folder.name, "dir": str(row.folder)}
    return where | {"flow": row.flow, "started": started, "state": row.state, "next": row.next}
