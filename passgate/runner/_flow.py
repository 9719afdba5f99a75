"""A run as a Prefect flow run, with its gates and steps as tasks."""

from __future__ import annotations

import logging
import signal
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

import httpx
from prefect import Flow, Task, states
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import ObjectNotFound

from passgate.engine.steps.driver import RunDriver
from passgate.language import t
from passgate.runner import _artifacts, _prefect, relay
from passgate.runner._outbox import Outbox
from passgate.runner._prefect import Connection, collect_events, connect
from passgate.runner.announce import forced
from passgate.runner.endpoint import Endpoint, legal_name, paused_name, storable
from passgate.runner.hosted import Hosted

_T = TypeVar("_T")
_DELIVERY_SECONDS = 60
_LAST_STATE_SECONDS = 1
_PLAIN: dict[str, Any] = {"retries": 0, "persist_result": False, "log_prints": False}
"""Whatever the user's Prefect profile says."""


class ServerLost(Exception):
    """The server stopped answering, or answers with errors."""


class FlowRunner:
    """Takes a run as far as it goes. After ServerLost, `drive` may be called again and carries on."""

    def __init__(self, work: RunDriver, *, stop_when_lost: bool, hosted: Hosted | None = None) -> None:
        self._work = work
        self._hosted = hosted
        self._stop_when_lost = stop_when_lost
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        self._outbox = Outbox()
        self._flow_run_id: UUID | None = None
        self._entered = False
        self._finished = False
        self._error: BaseException | None = None
        self.steps_taken = 0
        self._flow = Flow(lambda: self._body(), name=legal_name(work.flow_name), validate_parameters=False, **_PLAIN)

    def drive(self, endpoint: Endpoint) -> None:
        """Raises what `work` raised, unchanged, or ServerLost."""
        try:
            with connect(endpoint) as connection:
                known = self._read_flow_run(connection)
                if known is None or not self._enter(known, connection):
                    if self._hosted:
                        raise ServerLost(t("it does not let the flow run go on"))
                    self._outbox = Outbox()  # what it holds speaks of a flow run that is gone
                    if not self._enter(self._create_flow_run(connection), connection):
                        raise ServerLost(t("it does not let the flow run start"))
        except Exception as error:
            if self._error is None:
                if isinstance(error, httpx.HTTPError | ObjectNotFound):
                    raise ServerLost(_cause(error)) from error
                raise
        if self._error is not None:
            raise self._error

    def _ask(self, call: Callable[..., _T], *args: Any) -> _T:
        """Call `work`, noting what it raises: Prefect would wrap it, or take it for its own."""
        try:
            return call(*args)
        except BaseException as error:
            self._error = error
            raise

    def _read_flow_run(self, connection: Connection) -> FlowRun | None:
        recorded = self._ask(self._work.flow_run_id)
        if self._hosted and recorded != self._hosted.flow_run_id:
            self._ask(self._work.attach, recorded := self._hosted.flow_run_id)
        try:
            flow_run = connection.client.read_flow_run(UUID(recorded or ""))
        except (ObjectNotFound, ValueError):
            return None
        if self._flow_run_id is None and flow_run.state and flow_run.state.is_running():
            # A process that was killed has left its task Running.
            unended = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
            query = {"flow_runs": {"id": {"any_": [str(flow_run.id)]}}, "task_runs": unended}
            for task_run in connection.client.request("POST", "/task_runs/filter", json=query).json():
                self._outbox.add(f"/task_runs/{task_run['id']}/set_state", forced("Crashed", t("Its process died.")))
        return flow_run

    def _create_flow_run(self, connection: Connection) -> FlowRun:
        name = storable(self._work.run_id)
        flow_run = connection.client.create_flow_run(self._flow, name=name, state=states.Pending())
        self._ask(self._work.attach, str(flow_run.id))
        return flow_run

    def _enter(self, flow_run: FlowRun, connection: Connection) -> bool:
        """Run the flow in this flow run. False if Prefect would not let it in."""
        self._flow_run_id, self._entered = flow_run.id, False
        self._outbox.open(connection.post)
        try:
            with relay.into(self._log):
                connection.enter(self._flow, flow_run, self._outbox)
            if self._error is not None:
                self._report_crash(self._error)
            elif self._entered:
                collect_events(_DELIVERY_SECONDS)
                if not self._outbox.flush(_DELIVERY_SECONDS) or not self._finished:
                    raise ServerLost(_cause(self._outbox.error))
        except KeyboardInterrupt as interrupt:
            self._report_crash(interrupt)
            raise
        finally:
            self._outbox.close()
        return self._entered

    def _report_crash(self, error: BaseException) -> None:
        collect_events(_LAST_STATE_SECONDS)
        if not self._hosted:
            self._outbox.add(f"/flow_runs/{self._flow_run_id}/set_state", forced("Crashed", _describe(error)))
        self._outbox.flush(_LAST_STATE_SECONDS)

    def _body(self) -> State[Any]:
        self._entered = True
        try:
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, self._on_sigterm)  # Prefect has just put in its own
            while not self._finished and not (self._stop_when_lost and self._outbox.error):
                self._finished = not self._take_step()
            if self._finished and not self._hosted:
                return _flow_state(*self._work.status())
        except BaseException as error:
            self._error = self._error or error
        return _prefect.leave()

    def _take_step(self) -> bool:
        step = self._work.next_step()
        if not step or not self._task(t("gate: {}", step), lambda: self._gate(step)).is_completed():
            return False
        self._task(step, lambda: self._perform(step))
        self.steps_taken += 1
        if self._hosted:
            self._hosted.after_step()
        return True

    def _task(self, name: str, action: Callable[[], State[Any]]) -> State[Any]:
        def task() -> State[Any]:
            try:
                state = self._ask(action)
            except BaseException as error:
                state = states.Crashed(message=_describe(error))
            if state.message:
                self._log(relay.PROGRESS, state.message, logging.INFO if state.is_completed() else logging.ERROR)
            return state

        name = storable(name)
        # As a string, the name would be read as a template.
        made = Task(task, name=name, task_run_name=lambda: name, cache_policy=NO_CACHE, **_PLAIN)
        state: State[Any] = made(return_state=True)
        if self._error is not None:
            raise self._error
        return state

    def _gate(self, step: str) -> State[Any]:
        if reasons := self._work.gate(step):
            return states.Failed(name="Shut", message=storable("\n".join(reasons)))
        return states.Completed(name="Open")

    def _perform(self, step: str) -> State[Any]:
        performed = self._work.perform(step)
        if report := performed.report:
            self._outbox.add("/artifacts/", _artifacts.of_report(self._work.run_id, step, report) | self._ids())
        return (states.Completed if performed.ok else states.Failed)(message=storable(performed.summary))

    def _log(self, logger: str, message: str, level: int = logging.INFO) -> None:
        entry = {"name": logger, "level": level, "message": storable(message)}
        self._outbox.add("/logs/", {**entry, "timestamp": datetime.now(UTC).isoformat(), **self._ids()})

    def _ids(self) -> dict[str, str | None]:
        return {"flow_run_id": str(self._flow_run_id), "task_run_id": _prefect.task_run_id()}


def _flow_state(state: str, step: str | None, message: str) -> State[Any]:
    endings = {"done": states.Completed, "failed": states.Failed, "aborted": states.Cancelled}
    if state in endings:
        return endings[state](message=storable(message))
    return states.Paused(name=paused_name(state, step), message=storable(message))


def _describe(error: BaseException) -> str:
    return t("Interrupted.") if isinstance(error, KeyboardInterrupt) else storable(f"{type(error).__name__}: {error}")


def _cause(error: Exception | None) -> str:
    if isinstance(error, ObjectNotFound):
        error = error.http_exc
    if isinstance(error, httpx.HTTPStatusError):
        code = error.response.status_code
        cause = t("{} answers {} {}", error.request.url.path, code, error.response.reason_phrase)
        return t("{}; check PREFECT_API_AUTH_STRING or PREFECT_API_KEY", cause) if code in (401, 403) else cause
    return str(error or "") or t("no answer")
