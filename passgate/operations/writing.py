"""What the operations that change a run have in common: the lock, refusals, and keeping Prefect informed."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate, ParamSpec, TypeVar

from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.store.run import Run
from passgate.operations.results import Result
from passgate.operations.status import Status, described, refused

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def as_writer(operation: Callable[Concatenate[Run, P], R]) -> Callable[Concatenate[Run, P], R | Status]:
    """Have it act as the run's one writer. A refusal becomes the run's status, and Prefect shows it at `step=`."""

    @functools.wraps(operation)
    def locked(run: Run, /, *args: P.args, **named: P.kwargs) -> R | Status:
        known, reasons = len(run.history.receipts), []
        try:
            with run.writer():
                known = len(run.history.receipts)
                result: R | Status = operation(run, *args, **named)
        except Refusal as refusal:
            result = refused(RunStatus(run), reasons := refusal.reasons)
        new = run.history.receipts[known:]
        handed_in = [each.seq for each in new if each.outcome == "skipped" or run.flow.by_id[each.step].waits]
        if handed_in or reasons:
            tell_prefect(run, handed_in, named.get("step"), reasons)
        return result

    return locked


def tell_prefect(run: Run, receipts: list[int], step: object, reasons: list[Reason]) -> None:
    """In the background, so that a slow server costs the operation nothing."""
    if not run.history.flow_run_id:
        return
    notice = {"receipts": receipts, "step": step, "reasons": list(map(str, reasons))}
    where = {"root": str(run.workspace.root), "folder": str(run.folder), "time": time.time()}
    with suppress(OSError), os.fdopen(os.memfd_create("notice"), "w+b") as file:
        file.write(json.dumps(notice | where).encode())
        file.seek(0)
        command, quiet = [sys.executable, "-P", "-m", "passgate.runner.notify"], subprocess.DEVNULL
        subprocess.Popen(command, stdin=file, stdout=quiet, stderr=quiet, start_new_session=True)


def announced(now: RunStatus, first: str = "") -> Status:
    """The status, after telling Prefect if the run has ended with no step left for it to execute."""
    status, flow_run_id = described(now, first), now.run.history.flow_run_id
    if flow_run_id and (status.aborted or status.state == "done"):
        from passgate.runner.announce import announce

        announce(flow_run_id, "aborted" if status.aborted else "done", status.headline)
    return status
