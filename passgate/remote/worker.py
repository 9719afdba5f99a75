"""What a Prefect worker runs for a deployed run: one turn, which answers its requests and goes as far as it can."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from passgate._util import files
from passgate.engine.context import Progress
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.digests import of_value
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError, PassgateError
from passgate.language import sentences, t
from passgate.operations import changes, running, starting
from passgate.operations.failures import Failure, failure
from passgate.operations.results import Json, Result, Say, lines
from passgate.operations.status import refused, status
from passgate.operations.writing import tell_prefect
from passgate.remote import hosting, patches, text, transfer
from passgate.remote.published import look
from passgate.remote.team import Deployed, Team
from passgate.runner.endpoint import paused_name
from passgate.runner.hosted import Hosted, hosted

_DEATHS = 3
_RETRY_SECONDS = 120


class _Taken(Exception):
    """Another process on this host has the run, and will answer its requests."""


@dataclass(frozen=True)
class Job:
    """What the deployment's command says, and where the worker's own log goes."""

    flow: str
    repo: Path
    fetch: bool
    key: Path | None
    patience: int
    say: Say
    progress: Progress


def work(job: Job) -> Result:
    """It always succeeds: Prefect's worker would call anything else a crash."""
    if not (flow_run_id := os.environ.get("PREFECT__FLOW_RUN_ID")):
        raise InputError(t("only a Prefect worker runs this command. Use: passgate remote start DEPLOYMENT"))
    for name in [name for name in os.environ if name.startswith("PREFECT__")]:
        del os.environ[name]  # or Prefect's engine would tell the worker how the run ended, before it has
    team = Team(_RETRY_SECONDS)
    deployed = Deployed(team, team.call(f"/flow_runs/{flow_run_id}"))
    try:
        if job.key:  # a deployment of an earlier release
            raise hosting.key_refusal(t("this deployment names the key {}.", job.key))
        pin = hosting.claim(deployed, job.repo, fetch=job.fetch)
    except PassgateError as error:
        _fail(deployed, error)
        return Result()
    if pin:
        lock = Path(pin.folder, "lock")
        for _ in range(20):  # the last turn may be on its way out
            if files.is_locked(lock):
                time.sleep(0.1)
        with contextlib.suppress(_Taken), files.locked(lock, str(os.getpid()), _taken):
            if not hosting.woken_for_nothing(deployed):
                _Turn(job, deployed, pin).take()
    return Result()


def _taken(_: str) -> NoReturn:
    raise _Taken


def _reply(result: Result) -> Json:
    return {"code": int(result.exit_code), "data": result.json()}


def _attempt(operation: Callable[[], Result]) -> Json:
    try:
        return _reply(operation())
    except Exception as error:
        if (failed := failure(error)).exit_code == Exit.INTERRUPTED:
            raise KeyboardInterrupt from error
        return _reply(failed)


def _answer(deployed: Deployed, key: str, reply: Json) -> None:
    deployed.put(key.replace("request-", "reply-", 1), reply)
    deployed.drop(key)


def _answer_all(deployed: Deployed, reply: Json) -> None:
    for key in deployed.under("request-"):
        _answer(deployed, key, reply)


def _fail(deployed: Deployed, error: PassgateError) -> None:
    """No request can be tried, so each gets the same answer."""
    reply = _reply(failure(error))
    deployed.publish(deployed.view() | {"outcome": reply})
    _answer_all(deployed, reply)
    deployed.set_state("FAILED", "Failed", reply["data"]["error"])
    deployed.wake_if_asked()


class _Turn:
    def __init__(self, job: Job, deployed: Deployed, pin: hosting.Pin) -> None:
        self._job, self._deployed, self._pin = job, deployed, pin
        self._view = deployed.view()
        self._taking_steps = False
        self._unfinished = Path(pin.folder, "unfinished")

    def take(self) -> None:
        deployed = self._deployed
        hosted.set(Hosted(deployed.id, self._after_step))
        try:
            with hosting.alive(deployed, self._job.patience, lambda: self._taking_steps):
                if self._was_cleared_away():
                    gone = t("the run has ended, and its worktree on {} was removed.", self._pin.host)
                    gone = sentences([gone, t("`passgate status` shows how it ended.")])
                    _answer_all(deployed, _reply(failure(InputError(gone))))
                else:
                    self._prepare()
                    with contextlib.chdir(self._pin.worktree):
                        self._serve()
            self._rest()
        except KeyboardInterrupt:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self._after_interrupt()
        except PassgateError as error:
            _fail(deployed, error)
        self._unfinished.unlink(missing_ok=True)
        hosting.emit(deployed, hosting.RESTED)

    def _run(self) -> Run | None:
        workspace = Workspace(self._pin.worktree)
        return Run.find(workspace) if workspace.run_folders() else None

    def _was_cleared_away(self) -> bool:
        """Then a request must not turn its ending into a failure."""
        seen = self._view.get("status", {})
        return bool(seen.get("state") == "done" or seen.get("aborted")) and not self._run()

    def _prepare(self) -> None:
        run = self._run()
        if not run and "status" in self._view:
            gone = t("the run's journal is gone from {} on {}.", self._pin.worktree, self._pin.host)
            twins = t("If two machines have that name, give their workers different PASSGATE_HOST values.")
            raise InputError(sentences([gone, t("Put it back, or start a new run."), twins]))
        with self._unfinished.open("a+") as turns:
            print(got_to := len(run.history.receipts) + len(run.history.checkpoints) if run else 0, file=turns)
            turns.seek(0)
            if turns.read().split().count(str(got_to)) > _DEATHS:
                died = t("its process died {} times at the same step, perhaps for lack of memory.", _DEATHS)
                raise PassgateError(sentences([died, t("See the worker's log; `passgate run` tries again.")]))
        hosting.check_out(self._pin, self._job.repo)

    def _serve(self) -> None:
        asked = False
        while pending := self._deployed.under("request-abort-", 1) or self._deployed.under("request-", 1):
            [(key, request)] = pending.items()
            asked = True
            reply = self._deployed.get(key.replace("request-", "reply-", 1)) or self._handle(key, request)
            _answer(self._deployed, key, reply)
            if request["verb"] != "run" and self._view.get("status", {}).get("state") == "ready":
                self._go()
        if not asked:  # a new run, Prefect's Resume or Retry, or a worker has died
            self._go()

    def _go(self, settings: Sequence[str] = (), step: str | None = None, restart: bool = False) -> Json:
        job = self._job

        def take_steps() -> Result:
            if run := self._run():
                return running.resume(run, job.say, job.progress, step=step, settings=settings, restart=restart)
            given = [*(self._deployed.record["parameters"].get("settings") or []), *settings]
            return starting.start(Workspace(self._pin.worktree), job.flow, job.say, job.progress, settings=given)

        self._taking_steps = True
        try:
            reply = _attempt(take_steps)
        finally:
            self._taking_steps = False
        if (settings or step or restart) and reply["code"] == Exit.USAGE and "status" in self._view:
            self._publish(self._view["outcome"])  # a mistyped request fails no run
        else:
            self._publish(None if step and "error" not in reply["data"] else reply)
        return reply

    def _publish(self, outcome: Json | None) -> None:
        """`outcome` is what the steps came to, if taking them was the last thing done."""
        if run := self._run():
            self._deployed.add_tag(run.id)
            self._view = look(self._deployed, self._pin, run, self._view)
        self._view["outcome"] = outcome
        self._deployed.publish(self._view)

    def _after_step(self) -> None:
        """So that `remote status` keeps up. No step may wait for a server that is away."""
        with contextlib.suppress(PassgateError):
            if run := self._run():
                seen = {"folder": str(run.folder), "status": status(run).json(), "outcome": None}
                Deployed(Team(patience=0), self._deployed.record).publish(self._view | seen)

    def _handle(self, key: str, request: Json) -> Json:
        run, verb = self._run(), request["verb"]
        done = self._recorded_since_first_try(key, run)
        if verb == "run":
            restart = request["restart"] and not any(entry["kind"] == "restart" for entry in done)
            return self._go(request["set"], request["step"], restart)
        if run is None:
            return _reply(failure(InputError(t("the run has not begun. See why with `passgate status`."))))
        is_done = any(entry["kind"] == "receipt" for entry in done)
        reply = _attempt(lambda: status(run) if is_done else self._change(run, request))
        self._publish(None if reply["code"] == Exit.OK else self._view.get("outcome"))
        return reply

    def _recorded_since_first_try(self, key: str, run: Run | None) -> list[Json]:
        """A turn may have died after acting on a request, and before it answered."""
        note, entries = Path(self._pin.folder, "handling"), run.journal.entries if run else []
        with contextlib.suppress(FileNotFoundError, ValueError):
            handling, length = json.loads(note.read_bytes())
            if handling == key:
                return entries[length:]
        files.write_atomically(note, json.dumps([key, len(entries)]).encode())
        return []

    def _change(self, run: Run, request: Json) -> Result:
        if request["verb"] == "revert":
            return changes.revert(run, self._job.say)
        if request["verb"] == "abort":
            return changes.abort(run, request["reason"])
        step = run.flow.step(request["step"]).id
        step_run = RunStatus(run).step_run(step)
        # Somebody who never saw the answer sends the same again, perhaps after the run has gone on.
        accepted = Path(self._pin.folder, "accepted", of_value(request | {"after": None})[:24])
        seq = step_run.receipt.seq if step_run.holds and step_run.receipt else None
        try:
            if request["round"] not in (None, step_run.round):
                message = t("This was sent for round {}, and the run is in round {}.", request["round"], step_run.round)
                raise Refusal([Reason("fresh", message, step, command=run.command("next"))])
            if request["verb"] == "skip":
                return changes.skip(run, self._job.say, step=step, reason=request["reason"])
            if accepted.exists() and accepted.read_text() == str(seq):
                return status(run)
            result = self._submit(run, step, request)
        except Refusal as refusal:
            tell_prefect(run, [], step, refusal.reasons)
            return refused(RunStatus(run), refusal.reasons)
        if result.exit_code == Exit.OK:
            files.write_atomically(accepted, b"%d" % run.history.receipts[-1].seq)
        return result

    def _submit(self, run: Run, step: str, request: Json) -> Result:
        say, sent = self._job.say, {name: transfer.decode(content) for name, content in request["files"].items()}
        if "patch" in request:
            with run.writer():
                commit = self._pin.commit if request["against_commit"] else None
                patches.lay_over(run, step, transfer.decode(request["patch"]), commit, say)
        if run.flow.step(step).kind != "files":
            return changes.submit(run, say, step=step, note=next((note.decode() for note in sent.values()), None))
        with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
            for name, content in sent.items():
                transfer.place(Path(scratch), name, content)
            return changes.submit(run, say, step=step, files=sorted(Path(scratch).iterdir()), reason=request["reason"])

    def _rest(self) -> None:
        deployed = self._deployed
        data = (self._view.get("outcome") or {}).get("data") or self._view["status"]
        message = lines(*text.summary(text.for_client(data, deployed.name, self._view)))
        state = "aborted" if data.get("aborted") else data.get("state", "failed")
        name = {"done": "Completed", "failed": "Failed", "aborted": "Cancelled"}.get(state)
        if deployed.state()["type"] in hosting.CANCELLED:
            name = name or "Cancelled"
        deployed.set_state(name.upper() if name else "PAUSED", name or paused_name(state, data["next"]), message)
        deployed.wake_if_asked()

    def _after_interrupt(self) -> None:
        deployed = self._deployed
        abort, cancelled = deployed.under("request-abort-", 1), deployed.state()["type"] in hosting.CANCELLED
        if not abort and not cancelled:
            deployed.set_state("SCHEDULED", hosting.SILENT, t("Its worker was stopped. Finished steps are kept."))
            return
        message = t("cancelled. Finished steps are kept, and `passgate run` resumes the run.")
        reply = _reply(Failure(text=message, exit_code=Exit.INTERRUPTED))
        began = self._run()
        if began:
            with contextlib.chdir(self._pin.worktree):
                self._publish(reply)
                for key, request in abort.items():
                    _answer(deployed, key, self._handle(key, request))
        _answer_all(deployed, reply)
        if began and abort:
            self._rest()
        else:
            deployed.set_state("CANCELLED", "Cancelled", text.commands(message, deployed.name))
