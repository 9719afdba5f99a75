"""The state of every run at once. Each is judged as `status` would judge it, and what they have in common is shared."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passgate import __version__
from passgate._util import files
from passgate.engine.flow import allowance
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.source import digests
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import PassgateError


@dataclass
class Row:
    folder: Path
    flow: str | None = None
    started: float | None = None
    state: str = "unreadable"
    next: str | None = None


class _Listed(Run):
    """A run whose reasons nobody reads, so it asks git for no words to put in them."""

    def __init__(self, workspace: Workspace, folder: Path, snapshots: dict[str, str | None]) -> None:
        super().__init__(workspace, folder)
        self._snapshots = snapshots

    def snapshot(self) -> str | None:
        if not self.history.base:
            return None
        if (scope := repr(self.scope)) not in self._snapshots:
            self._snapshots[scope] = super().snapshot()
        return self._snapshots[scope]

    def changed(self, old: str | None, new: str | None) -> list[str]:
        return ["..."] if old and new and old != new else []

    def command(self, verb: str, *words: str) -> str:
        return f"passgate {verb}"


def overview(workspace: Workspace) -> list[Row]:
    """Oldest first."""
    cache_file = workspace.state / "cache" / "runs"
    known = digests.load_cache(cache_file).get(__version__, {})
    lister = _Lister(workspace, known)
    with workspace.digests.saved_once():
        rows = list(map(lister.row, workspace.run_folders()))
    if lister.ended != known:
        digests.save_cache(cache_file, {__version__: lister.ended})
    return rows


class _Lister:
    """A run that has ended depends on nothing outside its folder, so its row holds while no stamp in there changes."""

    def __init__(self, workspace: Workspace, known: dict[str, Any]) -> None:
        self._workspace, self._known = workspace, known
        self._snapshots: dict[str, str | None] = {}
        self.ended: dict[str, Any] = {}

    def row(self, folder: Path) -> Row:
        row = Row(folder)
        with suppress(PassgateError, OSError):  # `status` says why; one bad run must not hide the rest
            names, stamps, *fields = self._known.get(folder.name, ([], None))
            if digests.stamps(folder, names, follow=True) == stamps and not files.is_locked(folder / "lock"):
                self.ended[folder.name] = self._known[folder.name]
                return Row(folder, *fields)
            began = time.time_ns()
            if self._judge(row) and (stamped := _unchanged_since(folder, began)):
                self.ended[folder.name] = (list(stamped), list(stamped.values()), row.flow, row.started, row.state)
        return row

    def _judge(self, row: Row) -> bool:
        """Fill in the row, and say whether the run has ended."""
        run = _Listed(self._workspace, row.folder, self._snapshots)
        row.flow, row.started = run.flow.name, run.history.start["time"]
        if run.history.aborted:
            row.state = "aborted"
            return True
        with allowance.shared() as templates:
            current = RunStatus(run)
        if templates.left > 0:
            row.state, row.next = current.state, current.next.step.id if current.next else None
        return bool(run.history.finished) and row.state == "done"


def _unchanged_since(folder: Path, moment_ns: int) -> dict[str, int]:
    """The stamp of every file and folder in it; none if one may have changed since that moment."""
    folders: dict[str, int | None] = {}
    names = [name for name, _ in digests.walk(str(folder), stamped=folders)]
    found = {name: os.stat(f"{folder}/{name}") for name in (*names, *folders)}  # noqa: PTH116 (pathlib is slow)
    if not all(digests.settled(status, moment_ns) for status in found.values()):
        return {}
    return {name: digests.stamp(status) for name, status in found.items()}
