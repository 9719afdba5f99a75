"""A deployed run on its worker's side: the host that it is pinned to, its worktree, and its signs of life."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from passgate._util import resources
from passgate.engine.flow.params import FILE_NAME
from passgate.engine.source.git import commit_of, git, store_of
from passgate.errors import InputError, PassgateError
from passgate.language import sentences, t
from passgate.remote.team import BUSY, QUEUED, Deployed

CANCELLED = ("CANCELLING", "CANCELLED")
SILENT = "AwaitingWorker"
RESTED = "passgate.rested"
"""After this event, nobody waits for a sign of life."""
_LONGEST_PAUSE = 15
_TRIES_WITHOUT_REPOSITORY = 8


def key_refusal(cause: str) -> InputError:
    why = t("A patch's commands run as the worker's user, so they could read any key that the worker can.")
    move = t("Move the key to another machine or account, and deploy without --key.")
    return InputError(sentences([cause, why, move, t("Sign there with: passgate remote fetch --key PRIVATE")]))


def host() -> str:
    return os.environ.get("PASSGATE_HOST") or socket.gethostname()


@dataclass(frozen=True)
class Pin:
    host: str
    folder: str
    commit: str

    @property
    def worktree(self) -> Path:
        return Path(self.folder, "source")


def claim(run: Deployed, repository: Path, *, fetch: bool) -> Pin | None:
    """The run's pin, made if need be. None if this host may not take the run, which has then been handed back."""
    if run.get("pin") is None:
        if not (repository / ".git").exists():
            why = t("{} has no repository at {}.", host(), repository)
            if _hand_back(run, why) >= _TRIES_WITHOUT_REPOSITORY:
                raise InputError(sentences([why, t("Deploy again, with the right --repo.")]))
            return None
        if fetch:
            git(repository, "fetch", "--quiet")
        revision = str(run.record["parameters"].get("revision") or "HEAD")
        if not (commit := commit_of(repository, revision)):
            message = t("'{}' is not a commit of {} on {}.", revision, repository, host())
            raise InputError(sentences([message, t("Push it there, or deploy with --fetch.")]))
        run.put("pin", asdict(Pin(host(), str(resources.home().resolve() / "deployed" / run.id), commit)))
    pin = Pin(**run.get("pin"))
    if pin.host != host():
        _hand_back(run, t("Its journal is on {}, so a worker on {} handed it back.", pin.host, host()))
        return None
    for key in run.under("handed-back-"):
        run.drop(key)
    return pin


def _hand_back(run: Deployed, why: str) -> int:
    """Queue it again, later each time. Returns how often that has happened in a row."""
    times = 1 + len(run.under("handed-back-"))
    if times <= _TRIES_WITHOUT_REPOSITORY:
        run.put(f"handed-back-{times}", host())
    run.set_state("SCHEDULED", "AwaitingHost", why, delay=max(0, times - 3) * 10, force=False)
    return times


def check_out(pin: Pin, repository: Path) -> None:
    """Make the run's worktree, from the start if an earlier try was cut short."""
    ready = Path(pin.folder, "checked-out")
    if ready.exists():
        return
    shutil.rmtree(pin.worktree, ignore_errors=True)
    git(repository, "worktree", "add", "--quiet", "--force", "--force", "--detach", str(pin.worktree), pin.commit)
    store_of(pin.worktree).mkdir(exist_ok=True)  # not a link: removing this worktree is the way to delete its run
    if (pin.worktree / ".gitmodules").exists():
        git(pin.worktree, "submodule", "update", "--quiet", "--init", "--recursive")
    if (repository / FILE_NAME).is_file() and not os.path.lexists(pin.worktree / FILE_NAME):
        shutil.copyfile(repository / FILE_NAME, pin.worktree / FILE_NAME)
    ready.touch()


def woken_for_nothing(run: Deployed) -> bool:
    """A slow server may take a run for dead just as it comes to rest. Then it is put back, and no step tried again."""
    states = sorted(run.team.call(f"/flow_run_states/?flow_run_id={run.id}"), key=lambda state: state["timestamp"])
    waker = None
    while states and states[-1]["type"] in QUEUED:
        waker = states.pop()["name"]
    if not states or states[-1]["type"] in (*BUSY, "CRASHED") or waker not in (None, SILENT):
        return False
    run.set_state(states[-1]["type"], states[-1]["name"], states[-1]["message"] or "")
    return not run.has("request-")


def _begin(run: Deployed) -> bool:
    """Mark it Running, once it is due: workers fetch a run early. False if it was cancelled meanwhile."""
    while run.state()["type"] not in CANCELLED:
        answer = run.set_state("RUNNING", "Running", force=False)
        if answer["status"] != "WAIT":
            return run.state()["type"] not in CANCELLED
        time.sleep(answer["details"]["delay_seconds"])
    return False


def alive_event(patience: int) -> str:
    return f"passgate.alive.{patience}s"


def emit(run: Deployed, event: str) -> None:
    resource = {"prefect.resource.id": f"prefect.flow-run.{run.id}", "prefect.resource.name": run.name}
    now = datetime.now(UTC).isoformat()
    run.team.call("/events", [{"id": str(uuid4()), "event": event, "occurred": now, "resource": resource}])


@contextmanager
def alive(run: Deployed, patience: int, taking_steps: Callable[[], bool]) -> Iterator[None]:
    """Begin the run, give signs of life, and interrupt the steps if it is cancelled or is to be aborted."""
    begun, over = threading.Event(), threading.Event()

    def beat() -> None:
        while not over.wait(min(patience / 4, _LONGEST_PAUSE)):
            with suppress(PassgateError):
                emit(run, alive_event(patience))
                kind = run.state()["type"]
                if kind in QUEUED and begun.is_set():  # somebody took it for dead
                    run.set_state("RUNNING", "Running")
                if (kind in CANCELLED or run.has("request-abort-")) and taking_steps():
                    os.kill(os.getpid(), signal.SIGTERM)

    emit(run, alive_event(patience))
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        if not _begin(run):
            raise KeyboardInterrupt
        begun.set()
        yield
    finally:
        over.set()
        thread.join()
