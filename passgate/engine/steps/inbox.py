"""Notes that are submitted while the run's writer takes a step. The writer judges them, so it stays the only one.

A sender leaves a request, and holds a lock beside it until it has read the answer. So a request whose sender was
killed is dropped, and a sender whose writer was killed submits the note itself.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from passgate._util import files, translations
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.steps.intake import submit_text
from passgate.engine.store.run import Run
from passgate.errors import PassgateError
from passgate.language import t
from passgate.masking import mask

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 5


def _folder(run: Run) -> Path:
    return run.workspace.state / "cache" / "inbox" / run.folder.name


def opened(run: Run) -> AbstractContextManager[None]:
    """The writer holds this for as long as it will call `serve`."""
    return files.locked(_folder(run) / "open")


def serve(run: Run, say: Callable[[str], None]) -> RunStatus | None:
    """Answer the requests that wait. If a note was accepted, returns where the run stands now."""
    status = None
    for request in sorted(_folder(run).glob("*.request")):
        if not files.is_locked(request.with_suffix(".lock")):
            _forget(request)
            continue
        answer: dict[str, Any] = {}
        try:
            asked = json.loads(request.read_bytes())
            status = submit_text(run, asked["step"], asked["file"] and Path(asked["file"]), asked["text"], say)
            say(t("Accepted '{}'.", asked["step"]))
        except Refusal as refusal:
            answer = {"reasons": list(map(asdict, refusal.reasons))}
        except (PassgateError, OSError) as error:  # the step that is running must not pay for it
            answer = {"error": str(error), "exit_code": int(getattr(error, "exit_code", PassgateError.exit_code))}
        with suppress(OSError):
            request.unlink()
            files.write_atomically(request.with_suffix(".answer"), json.dumps(translations.added(answer)).encode())
    return status


def send(run: Run, step_id: str, file: Path | None, text: str | None, say: Callable[[str], None]) -> bool:
    """Have the writer judge a note, and raise what it raised. False if the caller must submit the note itself."""
    door, request = _folder(run) / "open", _folder(run) / f"{time.time_ns()}-{os.getpid()}.request"
    if not files.is_locked(door):
        return False
    run.settings.reader()  # which learns their secrets
    asked = {"step": step_id, "file": file and str(file.absolute()), "text": text and mask.current().text(text)}
    reply, slow = request.with_suffix(".answer"), time.monotonic() + _PATIENCE_SECONDS
    with files.locked(request.with_suffix(".lock")):
        try:
            files.write_atomically(request, json.dumps(asked).encode())
            while not reply.exists() and files.is_locked(door):
                if time.monotonic() > slow:
                    say(t("The running step cannot look at the note yet. Waiting until it can."))
                    slow = float("inf")
                time.sleep(_POLL_SECONDS)
            answer = translations.applied(json.loads(reply.read_bytes())) if reply.exists() else None
        finally:
            _forget(request)
    if answer is None:
        end = time.monotonic() + _PATIENCE_SECONDS
        while run.is_busy() and time.monotonic() < end:  # the writer is about to exit
            time.sleep(_POLL_SECONDS)
        return False
    if "reasons" in answer:
        raise Refusal([Reason(**reason) for reason in answer["reasons"]])
    if "error" in answer:
        error = PassgateError(answer["error"])
        error.exit_code = answer["exit_code"]
        raise error
    return True


def _forget(request: Path) -> None:
    for suffix in (".request", ".answer", ".lock"):
        request.with_suffix(suffix).unlink(missing_ok=True)
