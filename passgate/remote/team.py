"""A team's Prefect server and its deployed runs, over plain HTTP: nothing here imports Prefect.

A user and a worker talk through the flow run's inputs, which Prefect keeps as keys that can be written only once:

- `pin`: the host and folder of the run's journal. The first worker to write it has the run.
- `request-…` and `reply-…`: a command, named by its content, and what it printed.
- `view-N`: where the run stood when the worker last looked; the highest number counts.
- `file-DIGEST`: a file that the view lists.

A user writes a request and then looks at the state; a worker writes the state and then looks for requests. So
whichever comes second sees the other, and wakes the run.
"""

from __future__ import annotations

import json
import time
import urllib.error
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from passgate.engine.source.digests import of_value
from passgate.errors import InputError, ToolError
from passgate.runner import endpoint
from passgate.runner.endpoint import NETWORK_ERRORS, storable

TAG = "passgate"
PAGE = 200  # Prefect's largest by default
QUEUED, BUSY = ("SCHEDULED", "PENDING"), ("SCHEDULED", "PENDING", "RUNNING", "CANCELLING")
Json = dict[str, Any]


class Team:
    def __init__(self, retry_seconds: float = 3, server: endpoint.Endpoint | None = None) -> None:
        chosen = server or endpoint.chosen()
        if chosen is None:
            raise InputError("PREFECT_API_URL is not set. Set it to your team's server, as in https://HOST:4200/api.")
        self.endpoint, self._retry_seconds = chosen, retry_seconds

    def call(self, path: str, body: object = None, *, method: str | None = None, unless: int = 0) -> Any:
        """The server's answer; None if its status is `unless`. It is asked again, so a call must bear repeating."""
        began, pause = time.monotonic(), 0.1
        while True:
            patience = self._retry_seconds
            try:
                return json.loads(self.endpoint.request(path, body, method=method, timeout=120) or "null")
            except urllib.error.HTTPError as error:
                if error.code == unless:
                    return None
                cause = f"{path} answers {error.code} {error.read(1000).decode(errors='replace')}"
                if error.code in (429, 503):  # as it answers while SQLite is busy
                    patience *= 20
                elif error.code < 500:
                    login = error.code in (401, 403)
                    way_on = "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY." if login else "Put that right."
                    raise InputError(f"the Prefect server at {self.endpoint.api_url}: {cause}. {way_on}") from error
            except NETWORK_ERRORS as error:
                cause = str(getattr(error, "reason", error))
            except ValueError:
                cause = f"{path} does not answer in JSON"
            if time.monotonic() - began >= patience:
                raise ToolError(
                    f"the Prefect server at {self.endpoint.api_url} failed: {cause}. "
                    "Check PREFECT_API_URL and the server, then run the command again."
                )
            time.sleep(pause := min(2 * pause, 2))

    def runs(self, **wanted: Json) -> list[Json]:
        """Deployed runs that are due or have begun, the latest first."""
        soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        query = {"tags": {"all_": [TAG]}, "expected_start_time": {"before_": soon}} | wanted
        return list(self.call("/flow_runs/filter", {"flow_runs": query, "sort": "EXPECTED_START_TIME_DESC"}))

    def find(self, name: str | None, *, to_change: bool) -> Deployed:
        """By its name, flow run id or run id. By default the latest, or for a change the only one that is open."""
        if name is None:
            found = (
                self.runs(state={"type": {"not_any_": ["COMPLETED", "CANCELLED"]}}) if to_change else self.runs()[:1]
            )
        else:
            try:
                found = self.runs(id={"any_": [str(UUID(name))]})
            except ValueError:
                name = storable(name)
                found = self.runs(name={"any_": [name]}) or self.runs(tags={"all_": [TAG, name]})
        if len(found) > 1:
            choices = "".join(f"\n  {each['id'] if name else each['name']}" for each in found[:10])
            raise InputError(f"that could be any of {len(found)} runs. Name one with --run:{choices}")
        if not found:
            what = f"run '{name}'" if name else "open run" if to_change else "run"
            raise InputError(f"there is no {what} on {self.endpoint.api_url}. See: passgate remote runs")
        return Deployed(self, found[0])


class Deployed:
    """One flow run of a deployment."""

    def __init__(self, team: Team, record: Json) -> None:
        self.team, self.record = team, record
        self.id, self.name = str(UUID(record["id"])), str(record["name"])
        self._path = f"/flow_runs/{self.id}"

    def state(self) -> Json:
        self.record = self.team.call(self._path)
        return dict(self.record["state"])

    def set_state(self, kind: str, name: str, message: str = "", *, delay: float = 0, force: bool = True) -> Json:
        details: Json = {"pause_reschedule": kind == "PAUSED"}  # so Resume queues it, and Cancel needs no process
        if kind == "SCHEDULED":
            details["scheduled_time"] = (datetime.now(UTC) + timedelta(seconds=delay)).isoformat()
        state = {"type": kind, "name": storable(name), "message": storable(message), "state_details": details}
        return dict(self.team.call(f"{self._path}/set_state", {"state": state, "force": force}))

    def wake(self) -> None:
        self.set_state("SCHEDULED", "Resuming")

    def wake_if_asked(self) -> None:
        if self.under("request-", 1):
            self.wake()

    def add_tag(self, tag: str) -> None:
        if tag not in self.record["tags"]:
            self.record["tags"].append(tag)
            self.team.call(self._path, {"tags": self.record["tags"]}, method="PATCH")

    def logs(self, logger: str, offset: int = 0, *, latest_first: bool = False) -> tuple[list[Json], int]:
        """One page of that logger's entries, and the offset of the next page."""
        query = {"logs": {"flow_run_id": {"any_": [self.id]}}, "offset": offset}
        page = self.team.call("/logs/filter", query | {"sort": "TIMESTAMP_DESC" if latest_first else "TIMESTAMP_ASC"})
        return [entry for entry in page if entry["name"] == logger], offset + len(page)

    def get(self, key: str) -> Any:
        return self.team.call(f"{self._path}/input/{key}", unless=404)

    def put(self, key: str, value: object) -> None:
        """A key that is there already keeps its value."""
        self.team.call(f"{self._path}/input", {"key": key, "value": json.dumps(value)}, unless=409)

    def drop(self, key: str) -> None:
        self.team.call(f"{self._path}/input/{key}", method="DELETE", unless=404)

    def under(self, prefix: str, limit: int = PAGE) -> Json:
        """The keys that begin so, oldest first, with their values."""
        found = self.team.call(f"{self._path}/input/filter", {"prefix": prefix, "limit": limit})
        return {each["key"]: json.loads(each["value"]) for each in found}

    def view(self) -> Json:
        return dict(max(self.under("view-").values(), key=lambda view: view["serial"], default={"serial": 0}))

    def publish(self, view: Mapping[str, Any]) -> None:
        earlier = self.under("view-")
        serial = 1 + max((each["serial"] for each in earlier.values()), default=0)
        self.put(f"view-{serial}", {**view, "serial": serial})
        for key in earlier:
            self.drop(key)

    def ask(self, request: Mapping[str, Any], *, insist: bool = False) -> str:
        """Hand a request in, once however often it is sent. Returns the key of its reply.

        With `insist`, a run that seems to be running is queued too, since its worker may be dead.
        """
        name = f"{request['verb']}-{of_value(request)[:24]}"
        self.put(f"request-{name}", request)
        kind = self.state()["type"]
        if kind not in BUSY or (insist and kind != "SCHEDULED"):
            self.wake()
        return f"reply-{name}"
