"""What the commands that change a run have in common: the lock, refusals, and keeping Prefect informed."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from passgate.cli import view
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.store.run import Run


def change(args: argparse.Namespace, run: Run, action: Callable[[], int]) -> int:
    """Do something as the run's one writer. A refusal is shown with the run's status."""
    known, reasons = len(run.history.receipts), []
    try:
        with run.writer():
            known = len(run.history.receipts)
            code = action()
    except Refusal as refusal:
        reasons = refusal.reasons
        code = view.show_refusal(args, RunStatus(run), reasons)
    new = run.history.receipts[known:]
    handed_in = [each.seq for each in new if each.outcome == "skipped" or run.flow.by_id[each.step].waits]
    if handed_in or reasons:
        tell_prefect(run, handed_in, getattr(args, "step", None), reasons)
    return code


def tell_prefect(run: Run, receipts: list[int], step: str | None, reasons: list[Reason]) -> None:
    """In the background, so that a slow server costs the command nothing."""
    if not run.history.flow_run_id:
        return
    news = {"receipts": receipts, "step": step, "reasons": list(map(str, reasons))}
    where = {"root": str(run.workspace.root), "folder": str(run.folder), "time": time.time()}
    with suppress(OSError), os.fdopen(os.memfd_create("news"), "w+b") as file:
        file.write(json.dumps(news | where).encode())
        file.seek(0)
        quiet = subprocess.DEVNULL
        teller = [sys.executable, "-P", "-m", "passgate.runner.notify"]
        subprocess.Popen(teller, stdin=file, stdout=quiet, stderr=quiet, start_new_session=True)


def announce_end(status: RunStatus) -> None:
    """Tell Prefect of a run that has ended with no step left for it to execute."""
    history = status.run.history
    if history.flow_run_id and (history.aborted or status.state == "done"):
        from passgate.runner.announce import announce

        announce(history.flow_run_id, "aborted" if history.aborted else "done", view.headline(status))
