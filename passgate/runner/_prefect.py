"""The one module that uses Prefect's internals, and so the one to check when Prefect is upgraded."""

from __future__ import annotations

import ssl
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

import httpx
from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import SettingsContext, SyncClientContext, TaskRunContext, get_settings_context
from prefect.events.related import RESOURCE_CACHE
from prefect.events.worker import EventsWorker, ProcessPoolForwardingEventsClient
from prefect.exceptions import Abort, Pause, TerminationSignal
from prefect.flow_engine import run_flow
from pydantic import SecretStr

from passgate.language import t
from passgate.runner._outbox import Outbox
from passgate.runner.endpoint import Endpoint, quiet_until, retry_after

_REJECTED_FOR_GOOD = (409, 413, 422)
_TRIES = 5
_LONGEST_WAIT_SECONDS = 120


class Connection:
    def __init__(self, client: SyncPrefectClient) -> None:
        self.client = client
        self._settings = get_settings_context()

    def enter(self, flow: Flow[..., Any], flow_run: FlowRun, outbox: Outbox) -> None:
        """Run the flow inside a flow run that exists, until it returns or calls `leave`."""
        # Prefect's event thread would fetch the flow for itself, and on a hung server block the exit for minutes.
        entry: Any = ({"kind": "flow", "object": self.client.read_flow(flow_run.flow_id)}, datetime.now(UTC))
        RESOURCE_CACHE[f"flow.{flow_run.flow_id}"] = entry
        flow_run.parameters = {}  # a deployment's are in the journal by now
        # Task runs reach a server only as events, which now go by the outbox.
        EventsWorker.set_client_override(ProcessPoolForwardingEventsClient, event_queue=_EventQueue(outbox))
        try:
            with suppress(Abort, Pause):
                run_flow(flow, flow_run, parameters={}, return_type="state")
        finally:
            EventsWorker.set_client_override(None)

    def post(self, path: Any, body: Any) -> None:
        """Callable from any thread."""
        with self._settings.model_copy():
            try:
                self.client.request("POST", path, json=body)
            except httpx.HTTPStatusError as error:
                # Sending it again would only block all that comes after it.
                if error.response.status_code not in _REJECTED_FOR_GOOD:
                    raise


class _EventQueue:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    def put(self, item: tuple[str, Any]) -> None:
        self._outbox.add("/events", item[1].model_dump(mode="json"))


class _Patience(httpx.Auth):
    """No request, of any thread, is sent before the time that `Retry-After` has named. Only an Auth can repeat one."""

    def __init__(self, url: str) -> None:
        self._url = url

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        for _ in range(_TRIES):
            while (left := quiet_until.get(self._url, 0) - time.monotonic()) > 0:
                if left > _LONGEST_WAIT_SECONDS:
                    raise httpx.TransportError(t("it asks for no request in the next {:,.0f} seconds", left))
                time.sleep(left)
            response = yield request
            if not response.is_error or not (wait := response.headers.get("Retry-After")):
                return
            quiet_until[self._url] = max(quiet_until.get(self._url, 0), time.monotonic() + retry_after(wait))


def _not_while_failing(request: httpx.Request) -> None:
    """Prefect reports a crash as the error passes through it, however long that takes. We do so with a limit."""
    if isinstance(error := sys.exception(), KeyboardInterrupt | TerminationSignal | httpx.TransportError):
        raise error


@contextmanager
def connect(endpoint: Endpoint) -> Iterator[Connection]:
    """Point Prefect at one server for a while, in such a way that losing the server is quick and quiet."""
    # Copies, since building settings afresh would read the .env and prefect.toml of the user's repository.
    current = get_settings_context()
    login = {"auth_string": SecretStr(endpoint.password)} if endpoint.password else {}
    api = current.settings.api.model_copy(update={"url": endpoint.api_url, **login})
    options: dict[str, Any] = {"auth": _Patience(endpoint.api_url), "event_hooks": {"request": [_not_while_failing]}}
    if endpoint.on_loopback and endpoint.api_url.startswith("http:"):
        # Prefect's transport loads certificates, and tries a closed port again for seconds.
        unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        options |= {"verify": unused, "transport": httpx.HTTPTransport(verify=unused)}
    settings = SettingsContext(profile=current.profile, settings=current.settings.model_copy(update={"api": api}))
    with settings, SyncClientContext(httpx_settings=options) as context:
        yield Connection(context.client)


def leave() -> NoReturn:
    """The one way out of a flow that needs no server."""
    raise Abort


def task_run_id() -> str | None:
    return str(context.task_run.id) if (context := TaskRunContext.get()) else None


def collect_events(seconds: float) -> None:
    """Wait until the events emitted so far have reached the outbox."""
    EventsWorker.drain_all(timeout=seconds)


async def migrate_database() -> None:
    from prefect.server.database import provide_database_interface

    database = provide_database_interface()
    try:
        await database.create_db()
    finally:
        await (await database.engine()).dispose()


def server_application() -> Any:
    from prefect.server.api.server import create_app

    return create_app()
