"""Tells Prefect of a run that ended outside `execute`, through `submit` or `abort`."""

from __future__ import annotations

from contextlib import suppress
from uuid import UUID

from passgate.errors import PassgateError
from passgate.runner import endpoint
from passgate.runner.hosted import hosted
from passgate.runner.server import embedded

_ENDINGS = {"done": "Completed", "aborted": "Cancelled"}


def forced(name: str, message: str, kind: str = "") -> dict[str, object]:
    """The request that gives a flow run or a task run this state."""
    return {"state": {"type": kind or name.upper(), "name": name, "message": endpoint.storable(message)}, "force": True}


def listener() -> endpoint.Endpoint | None:
    """The chosen server, or the embedded one if it is up."""
    target = endpoint.chosen()
    return running.endpoint if target is None and (running := embedded.find()) else target


def announce(flow_run_id: str | None, state: str, message: str) -> None:
    """Close the flow run if `state` is done or aborted. Best effort: it starts no server and raises nothing."""
    if not flow_run_id or hosted.get() or not (name := _ENDINGS.get(state)):
        return
    with suppress(*endpoint.NETWORK_ERRORS, PassgateError, ValueError):
        if target := listener():
            target.request(f"/flow_runs/{UUID(flow_run_id)}/set_state", forced(name, message), timeout=2)
