"""Tells Prefect of a run that ended outside `execute`, through `submit` or `abort`."""

from __future__ import annotations

from contextlib import suppress
from uuid import UUID

from passgate.errors import PassgateError
from passgate.runner import endpoint, server

_ENDINGS = {"done": "Completed", "aborted": "Cancelled"}


def announce(flow_run_id: str | None, state: str, message: str) -> None:
    """Close the flow run if `state` is done or aborted. Best effort: it starts no server and raises nothing."""
    if not flow_run_id or not (name := _ENDINGS.get(state)):
        return
    text = message.encode(errors="replace").decode()
    body = {"state": {"type": name.upper(), "name": name, "message": text}, "force": True}
    with suppress(*endpoint.NETWORK_ERRORS, PassgateError, ValueError):
        target = endpoint.chosen()
        if target is None and (running := server.find()):
            target = running.endpoint
        if target:
            target.request(f"/flow_runs/{UUID(flow_run_id)}/set_state", body, timeout=2)
