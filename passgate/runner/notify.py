"""Tells Prefect what a command did without the runner: a note handed in, a step skipped, a refusal.

`operations/writing.py` starts this as a process of its own and does not wait for it. It reads one JSON object on stdin.
"""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.engine.submit import NOTE, PATCH
from passgate.errors import PassgateError
from passgate.language import sentences, t
from passgate.runner import _artifacts, announce, relay
from passgate.runner.endpoint import Endpoint, storable


class _Notifier:
    def __init__(self, target: Endpoint, run: Run, when: float) -> None:
        self._post, self._run = target.call, run
        self._when = datetime.fromtimestamp(when, UTC).isoformat()

    def task(self, name: str, state: str, message: str) -> dict[str, Any]:
        """A task that has ended, with its message in its log. Returns the ids by which to attach more."""
        name, message = storable(name), storable(message)
        ids = {"flow_run_id": self._run.history.flow_run_id}
        task = {"name": name, "task_key": name, "dynamic_key": self._when, "state": {"type": "RUNNING"}}
        ids["task_run_id"] = self._post("/task_runs/", task | ids)["id"]
        kind, level = ("FAILED", logging.ERROR) if state == "Shut" else ("COMPLETED", logging.INFO)
        self._post(f"/task_runs/{ids['task_run_id']}/set_state", announce.forced(state, message, kind))
        entry = {"name": relay.PROGRESS, "level": level, "message": message, "timestamp": self._when}
        self._post("/logs/", [entry | ids])
        return ids

    def receipts(self, numbers: list[int]) -> None:
        run = self._run
        for receipt in (receipt for receipt in run.history.receipts if receipt.seq in numbers):
            if receipt.outcome == "skipped":
                self.task(receipt.step, "Skipped", t("Skipped '{}': {}", receipt.step, receipt.message))
                continue
            ids = self.task(receipt.step, "Accepted", sentences([t("Accepted '{}'.", receipt.step), receipt.message]))
            names = (name for name in (NOTE, PATCH) if name in receipt.files)
            texts = {name: (run.folder / (receipt.dir or "") / name).read_text("utf-8", "replace") for name in names}
            if PATCH in texts:  # indented, since a patch may hold any fence
                texts[PATCH] = "".join(f"    {line}\n" for line in texts[PATCH].splitlines())
            if texts:
                text, what = "\n\n".join(texts.values()), t("Handed in for `{}`, round {}", receipt.step, receipt.round)
                self._post("/artifacts/", _artifacts.markdown(run.id, receipt.step, text, what) | ids)


def tell(notice: Mapping[str, Any]) -> None:
    """Best effort: it starts no server and raises nothing."""
    with suppress(OSError, PassgateError):
        if target := announce.listener():
            notifier = _Notifier(target, Run(Workspace(Path(notice["root"])), Path(notice["folder"])), notice["time"])
            notifier.receipts(notice["receipts"])
            if notice["reasons"]:
                notifier.task(t("gate: {}", notice["step"] or "run"), "Shut", "\n".join(notice["reasons"]))


if __name__ == "__main__":
    tell(json.load(sys.stdin))
