"""A team's Prefect server and its deployed runs, over plain HTTP: nothing here imports Prefect.

A user and a worker talk through the flow run's inputs, which Prefect keeps as keys that can be written only once:

- `pin`: the host and folder of the run's journal. The first worker to write it has the run.
- `request-…` and `reply-…`: an operation, named by its content, and its result.
- `view-N`: where the run stood when the worker last looked; the highest number counts.
- `file-DIGEST`: a file that the view lists.
- `part-DIGEST`: a piece of a value that is too large for one request. Its own key then lists its `parts`.

A user writes a request and then looks at the state; a worker writes the state and then looks for requests. So
whichever comes second sees the other, and wakes the run.
"""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import quote
from uuid import UUID

from passgate._util import translations
from passgate.engine.source.digests import of_value
from passgate.errors import InputError, ToolError
from passgate.language import t
from passgate.operations.results import Json
from passgate.runner import endpoint
from passgate.runner.endpoint import MAX_BODY_BYTES, storable

TAG = "passgate"
PAGE = 200  # Prefect's largest by default
QUEUED, BUSY = ("SCHEDULED", "PENDING"), ("SCHEDULED", "PENDING", "RUNNING", "CANCELLING")
_PART_BYTES = MAX_BODY_BYTES // 5  # its quotes are escaped twice more, to four bytes each


class Team:
    def __init__(self, patience: float = 3) -> None:
        if not (chosen := endpoint.chosen()):
            raise InputError(t("PREFECT_API_URL is not set. Set it to your team's server: https://HOST:4200/api"))
        self.endpoint, self.call = chosen, partial(chosen.call, patience=patience)

    def runs(self, **wanted: Json) -> list[Json]:
        """Deployed runs that are due or have begun, the latest first."""
        soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        query = {"tags": {"all_": [TAG]}, "expected_start_time": {"before_": soon}} | wanted
        return list(self.call("/flow_runs/filter", {"flow_runs": query, "sort": "EXPECTED_START_TIME_DESC"}))

    def find(self, name: str | None, *, to_change: bool) -> Deployed:
        """By its name, flow run id or run id. By default the latest, or for a change the only one that is open."""
        if name is None:
            is_open = {"type": {"not_any_": ["COMPLETED", "CANCELLED"]}}
            found = self.runs(state=is_open) if to_change else self.runs()[:1]
        else:
            try:
                found = self.runs(id={"any_": [str(UUID(name))]})
            except ValueError:
                name = storable(name)
                found = self.runs(name={"any_": [name]}) or self.runs(tags={"all_": [TAG, name]})
        if len(found) > 1:
            choices = "".join(f"\n  {each['id'] if name else each['name']}" for each in found[:10])
            raise InputError(t("that could be any of {} runs. Name one with --run:{}", len(found), choices))
        if not found:
            what = t("run '{}'", name) if name else t("open run") if to_change else t("deployed run")
            raise InputError(t("there is no {} on {}. See: passgate remote runs", what, self.endpoint.api_url))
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
        if self.has("request-"):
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
        return self._whole(self.team.call(f"{self._path}/input/{quote(key, safe='')}", unless=404))

    def put(self, key: str, value: Json | str) -> None:
        """A key that is there already keeps its value. Messages travel in both languages."""
        text = json.dumps(translations.added(value) if isinstance(value, dict) else value)
        if len(json.dumps({"key": key, "value": text})) > MAX_BODY_BYTES:
            parts = [text[at : at + _PART_BYTES] for at in range(0, len(text), _PART_BYTES)]
            keys = [f"part-{of_value(part)}" for part in parts]
            for each, part in dict(zip(keys, parts, strict=True)).items():
                self.put(each, part)
            text = json.dumps({"parts": keys})  # last, so that no reader sees half of it
        self.team.call(f"{self._path}/input", {"key": key, "value": text}, unless=409)

    def _whole(self, value: Any) -> Any:
        if isinstance(value, dict) and "parts" in value:
            if None in (parts := list(map(self.get, value["parts"]))):
                raise ToolError(t("the server has lost data of the run {}. Start a new run.", self.name))
            value = json.loads("".join(parts))
        return translations.applied(value) if isinstance(value, dict) else value

    def drop(self, key: str) -> None:
        self.team.call(f"{self._path}/input/{key}", method="DELETE", unless=404)

    def has(self, prefix: str) -> bool:
        return bool(self._inputs(prefix, 1))

    def under(self, prefix: str, limit: int = PAGE) -> Json:
        """The keys that begin so, oldest first, with their values."""
        return {each["key"]: self._whole(json.loads(each["value"])) for each in self._inputs(prefix, limit)}

    def _inputs(self, prefix: str, limit: int) -> list[Json]:
        return list(self.team.call(f"{self._path}/input/filter", {"prefix": prefix, "limit": limit}))

    def view(self) -> Json:
        return dict(max(self.under("view-").values(), key=lambda view: view["serial"], default={"serial": 0}))

    def publish(self, view: Json) -> None:
        earlier = self.under("view-")
        serial = 1 + max((each["serial"] for each in earlier.values()), default=0)
        self.put(f"view-{serial}", view | {"serial": serial})
        for key in earlier:
            self.drop(key)

    def ask(self, request: Json, *, insist: bool = False) -> str:
        """Hand a request in, once however often it is sent. Returns the key of its reply.

        With `insist`, a run that seems to be running is queued too, since its worker may be dead.
        """
        name = f"{request['verb']}-{of_value(request)[:24]}"
        self.put(f"request-{name}", request)
        kind = self.state()["type"]
        if kind not in BUSY or (insist and kind != "SCHEDULED"):
            self.wake()
        return f"reply-{name}"
