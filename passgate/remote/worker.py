"""What a Prefect worker runs for a deployed run: one turn, which answers its requests and goes as far as it can."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from passgate._util import files
from passgate.cli.output import say
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.digests import of_value
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError, PassgateError
from passgate.operations.status import described
from passgate.operations.writing import tell_prefect
from passgate.remote import hosting, patches, text, transfer
from passgate.remote.published import command, look
from passgate.remote.team import Deployed, Json, Team
from passgate.runner.endpoint import paused_name
from passgate.runner.work import Hosted, hosted

_DEATHS = 3
_RETRY_SECONDS = 120


class _Taken(Exception):
    """Another process on this host has the run, and will answer its requests."""


def work(args: argparse.Namespace) -> int:
    if not (flow_run_id := os.environ.get("PREFECT__FLOW_RUN_ID")):
        raise InputError("only a Prefect worker runs this command. Use: passgate remote start DEPLOYMENT")
    for name in [name for name in os.environ if name.startswith("PREFECT__")]:
        del os.environ[name]  # or Prefect's engine would tell the worker how the run ended, before it has
    team = Team(_RETRY_SECONDS)
    deployed = Deployed(team, team.call(f"/flow_runs/{flow_run_id}"))
    try:
        if args.key:  # a deployment of an earlier release
            raise InputError(f"this deployment names the key {args.key}. {hosting.NO_KEY_HERE}")
        pin = hosting.claim(deployed, args.repo, fetch=args.fetch)
    except PassgateError as error:
        _fail(deployed, _error(error))
        return Exit.OK
    if pin:
        lock = Path(pin.folder, "lock")
        for _ in range(20):  # the last turn may be on its way out
            if files.is_locked(lock):
                time.sleep(0.1)
        with contextlib.suppress(_Taken), files.locked(lock, f"process {os.getpid()}", _taken):
            if not hosting.woken_for_nothing(deployed):
                _Turn(args, deployed, pin).take()
    return Exit.OK  # the worker would call anything else a crash


def _taken(_: str) -> NoReturn:
    raise _Taken


def _error(error: PassgateError) -> Json:
    return {"code": int(error.exit_code), "data": {"error": str(error), "exit_code": int(error.exit_code)}}


def _answer(deployed: Deployed, key: str, reply: Json) -> None:
    deployed.put(key.replace("request-", "reply-", 1), reply)
    deployed.drop(key)


def _answer_all(deployed: Deployed, reply: Json) -> None:
    for key in deployed.under("request-"):
        _answer(deployed, key, reply)


def _fail(deployed: Deployed, reply: Json) -> None:
    """No command can be tried, so each gets the same answer."""
    deployed.publish(deployed.view() | {"outcome": reply})
    _answer_all(deployed, reply)
    deployed.set_state("FAILED", "Failed", reply["data"]["error"])
    deployed.wake_if_asked()


class _Turn:
    def __init__(self, args: argparse.Namespace, deployed: Deployed, pin: hosting.Pin) -> None:
        self._args, self._deployed, self._pin = args, deployed, pin
        self._view = deployed.view()
        self._taking_steps = False
        self._unfinished = Path(pin.folder, "unfinished")

    def take(self) -> None:
        deployed = self._deployed
        hosted.set(Hosted(deployed.id, self._after_step))
        try:
            with hosting.alive(deployed, self._args.patience, lambda: self._taking_steps):
                if self._was_cleared_away():
                    gone = f"the run has ended, and its worktree on {self._pin.host} was removed."
                    _answer_all(deployed, _error(InputError(f"{gone} `passgate status` shows how it ended.")))
                else:
                    self._prepare()
                    with contextlib.chdir(self._pin.worktree):
                        self._serve()
            self._rest()
        except KeyboardInterrupt:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self._after_interrupt()
        except PassgateError as error:
            _fail(deployed, _error(error))
        self._unfinished.unlink(missing_ok=True)
        hosting.rested(deployed)

    def _run(self) -> Run | None:
        workspace = Workspace(self._pin.worktree)
        return Run.find(workspace) if workspace.run_folders() else None

    def _was_cleared_away(self) -> bool:
        """Then a request must not turn its ending into a failure."""
        status = self._view.get("status", {})
        return bool(status.get("state") == "done" or status.get("aborted")) and not self._run()

    def _prepare(self) -> None:
        run = self._run()
        if not run and "status" in self._view:
            raise InputError(
                f"the run's journal is gone from {self._pin.worktree} on {self._pin.host}. Put it back, or start "
                "a new run. If two machines have that name, give their workers different PASSGATE_HOST values."
            )
        with self._unfinished.open("a+") as turns:
            print(got_to := len(run.history.receipts) + len(run.history.checkpoints) if run else 0, file=turns)
            turns.seek(0)
            if turns.read().split().count(str(got_to)) > _DEATHS:
                raise PassgateError(
                    f"its process died {_DEATHS} times at the same step, perhaps for want of memory. "
                    "See the worker's log; `passgate run` tries again."
                )
        hosting.check_out(self._pin, self._args.repo)

    def _serve(self) -> None:
        asked = False
        while pending := self._deployed.under("request-abort-", 1) or self._deployed.under("request-", 1):
            [(key, request)] = pending.items()
            asked = True
            reply = self._deployed.get(key.replace("request-", "reply-", 1)) or self._handle(key, request)
            _answer(self._deployed, key, reply)
            if request["verb"] != "run" and self._view.get("status", {}).get("state") == "ready":
                self._go([])
        if not asked:  # a new run, Prefect's Resume or Retry, or a worker has died
            self._go([])

    def _go(self, words: Sequence[str]) -> Json:
        self._taking_steps = True
        try:
            if self._run():
                reply = command("run", *words)
            else:
                given = self._deployed.record["parameters"].get("settings") or []
                settings = [*(f"--set={each}" for each in given), *(w for w in words if w.startswith("--set="))]
                reply = command("start", *settings, self._args.flow)
        finally:
            self._taking_steps = False
        mistyped = words and reply["code"] == Exit.USAGE and "status" in self._view  # that fails no run
        one_step = "error" not in reply["data"] and any(word.startswith("--step=") for word in words)
        self._publish(self._view["outcome"] if mistyped else None if one_step else reply)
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
                seen = {"folder": str(run.folder), "status": described(RunStatus(run)).json(), "outcome": None}
                Deployed(Team(retry_seconds=0), self._deployed.record).publish(self._view | seen)

    def _handle(self, key: str, request: Json) -> Json:
        run, verb = self._run(), request["verb"]
        done = self._recorded_since_first_try(key, run)
        if verb == "run":
            restart = request["restart"] and not any(entry["kind"] == "restart" for entry in done)
            words = [f"--set={each}" for each in request["set"]] + ["--restart"] * restart
            return self._go([*words, *([f"--step={request['step']}"] if request["step"] else [])])
        if run is None:
            return _error(InputError("the run has not begun. See why with `passgate status`."))
        try:
            if any(entry["kind"] == "receipt" for entry in done):
                reply = {"code": Exit.OK, "data": command("status")["data"]}
            else:
                reply = self._change(run, request)
        except Refusal as refusal:
            refused = {"state": "refused", "reasons": list(map(asdict, refusal.reasons))}
            reply = {"code": Exit.REFUSED, "data": command("status")["data"] | refused}
            tell_prefect(run, [], request.get("step"), refusal.reasons)
        except PassgateError as error:
            reply = _error(error)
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

    def _change(self, run: Run, request: Json) -> Json:
        verb, reason = request["verb"], f"--reason={request.get('reason', '')}"
        if verb == "revert":
            return command(verb)
        if verb == "abort":
            return command(verb, reason)
        step = run.flow.step(request["step"]).id
        step_run = RunStatus(run).step_run(step)
        if request["round"] not in (None, step_run.round):
            message = f"This was sent for round {request['round']}, and the run is in round {step_run.round}."
            raise Refusal([Reason("fresh", message, step, command=run.command("next"))])
        if verb == "skip":
            return command(verb, step, reason)
        # Somebody who never saw the answer sends the same again, perhaps after the run has gone on.
        accepted = Path(self._pin.folder, "accepted", of_value(request | {"after": None})[:24])
        if (
            step_run.holds
            and step_run.receipt
            and accepted.exists()
            and accepted.read_text() == str(step_run.receipt.seq)
        ):
            return {"code": Exit.OK, "data": command("status")["data"]}
        reply = self._submit(run, step, request)
        if reply["code"] == Exit.OK:
            files.write_atomically(accepted, b"%d" % Run.find(run.workspace).history.receipts[-1].seq)
        return reply

    def _submit(self, run: Run, step: str, request: Json) -> Json:
        if "patch" in request:
            with run.writer():
                commit = self._pin.commit if request["against_commit"] else None
                patches.lay_over(run, step, transfer.decode(request["patch"]), commit, say)
        with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
            for name, content in request["files"].items():
                transfer.place(Path(scratch), name, transfer.decode(content))
            reply = command("submit", step, *map(str, sorted(Path(scratch).iterdir())), f"--reason={request['reason']}")
            return dict(json.loads(json.dumps(reply).replace(json.dumps(f"{scratch}/")[1:-1], "")))

    def _rest(self) -> None:
        deployed = self._deployed
        data = (self._view.get("outcome") or {}).get("data") or self._view["status"]
        message = text.summary(text.translated(data, deployed.name, self._view))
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
            deployed.set_state("SCHEDULED", hosting.SILENT, "Its worker was stopped. Finished steps are kept.")
            return
        message = "cancelled. Finished steps are kept, and `passgate run` takes the run up again."
        reply = {"code": Exit.INTERRUPTED, "data": {"error": message, "exit_code": Exit.INTERRUPTED}}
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
