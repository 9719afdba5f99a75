"""Points Prefect at one server for a while, in such a way that losing the server is quick and quiet."""

from __future__ import annotations

import ssl
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import SettingsContext, SyncClientContext, get_settings_context
from prefect.events.related import RESOURCE_CACHE
from prefect.events.worker import EventsWorker, ProcessPoolForwardingEventsClient
from prefect.exceptions import TerminationSignal
from pydantic import SecretStr

from passgate.runner._outbox import Outbox
from passgate.runner.endpoint import Endpoint

_REJECTED_FOR_GOOD = (409, 413, 422)


class Connection:
    def __init__(self, client: SyncPrefectClient) -> None:
        self.client = client
        self._settings = get_settings_context()

    def remember_flow(self, flow_id: UUID) -> None:
        """Prefect's event thread would fetch the flow for itself, and on a hung server block the exit for minutes."""
        entry: Any = ({"kind": "flow", "object": self.client.read_flow(flow_id)}, datetime.now(UTC))
        RESOURCE_CACHE[f"flow.{flow_id}"] = entry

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


def _not_while_failing(request: httpx.Request) -> None:
    """Prefect reports a crash as the error passes through it, however long that takes. We do so with a limit."""
    if isinstance(error := sys.exception(), KeyboardInterrupt | TerminationSignal | httpx.TransportError):
        raise error


@contextmanager
def connect(endpoint: Endpoint) -> Iterator[Connection]:
    # Copies, since building settings afresh would read the .env and prefect.toml of the user's repository.
    current = get_settings_context()
    login = {"auth_string": SecretStr(endpoint.password)} if endpoint.password else {}
    api = current.settings.api.model_copy(update={"url": endpoint.api_url, **login})
    options: dict[str, Any] = {"event_hooks": {"request": [_not_while_failing]}}
    if endpoint.on_loopback and endpoint.api_url.startswith("http:"):
        # Prefect's transport loads certificates, and tries a closed port again for seconds.
        unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        options |= {"verify": unused, "transport": httpx.HTTPTransport(verify=unused)}
    with ExitStack() as stack:
        settings = current.settings.model_copy(update={"api": api})
        stack.enter_context(SettingsContext(profile=current.profile, settings=settings))
        yield Connection(stack.enter_context(SyncClientContext(httpx_settings=options)).client)


@contextmanager
def events_into(outbox: Outbox) -> Iterator[None]:
    """Task runs reach a server only as events. Inside this block they go by the outbox."""
    EventsWorker.set_client_override(ProcessPoolForwardingEventsClient, event_queue=_EventQueue(outbox))
    try:
        yield
    finally:
        EventsWorker.set_client_override(None)


def collect_events(seconds: float) -> None:
    """Wait until the events emitted so far have reached the outbox."""
    EventsWorker.drain_all(timeout=seconds)
