"""List the runs of this repository, oldest first."""

from __future__ import annotations

import argparse
from datetime import datetime
from pathlib import Path
from typing import Any

from passgate.cli.output import emit, table
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.engine.workspace import Workspace
from passgate.errors import Exit, PassgateError


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(args: argparse.Namespace) -> int:
    workspace = Workspace.around()
    runs = [_describe(workspace, folder) for folder in workspace.run_folders()]
    rows = [[run[key] or "" for key in ("run", "started", "state", "next")] for run in runs]
    none = f"There is no run in {workspace.root}. Make one with: passgate start FLOW"
    emit(args, {"runs": runs}, table([["RUN", "STARTED", "STATE", "NEXT"], *rows]) if runs else none)
    return Exit.OK


def _describe(workspace: Workspace, folder: Path) -> dict[str, Any]:
    row = {"run": folder.name, "dir": str(folder), "flow": None, "started": None, "state": "unreadable", "next": None}
    try:
        run = Run(workspace, folder)
        started = datetime.fromtimestamp(run.history.start["time"]).isoformat(" ", "seconds")
        row |= {"flow": run.flow.name, "started": started}
        standing = Standing(run)
    except PassgateError:  # `status` says why; one bad run must not hide the rest
        return row
    state = "aborted" if run.history.aborted else standing.state
    return row | {"state": state, "next": standing.next.step.id if standing.next else None}
