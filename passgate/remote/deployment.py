"""Registering a flow as a Prefect deployment, and triggering it."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from urllib.parse import quote

from passgate.engine.definition import Flow
from passgate.errors import InputError, near_miss
from passgate.masking.finding import secrets_in
from passgate.remote.hosting import SILENT, alive_event, silence_ends
from passgate.remote.team import TAG, Deployed, Json, Team
from passgate.runner.endpoint import legal_name, storable


@dataclass(frozen=True)
class Deployment:
    flow: Flow
    name: str
    pool: str
    command: list[str]
    """What the worker runs."""
    revision: str
    settings: list[str]
    cron: str | None
    timezone: str
    patience: int


def refuse_secrets(settings: list[str]) -> None:
    """Prefect keeps what it is sent, and shows it to all who can log in."""
    for key, _, value in (each.partition("=") for each in settings):
        if secrets_in({key.strip(): value}):
            raise InputError(
                f"--set {key}: it holds a secret, which Prefect would store and show. Set it on the workers' host: "
                "in the worker's environment, which steps inherit, or in the repository's passgate.yaml there."
            )


def register(team: Team, wanted: Deployment) -> Json:
    """Make the deployment, or replace the one of that name."""
    _require_pool(team, wanted.pool)
    flow = team.call("/flows/", {"name": legal_name(wanted.flow.name)})
    schedule = {"schedule": {"cron": wanted.cron, "timezone": wanted.timezone}, "active": True}
    defaults = {"revision": wanted.revision, "settings": wanted.settings}
    made = team.call(
        "/deployments/",
        {
            "name": legal_name(wanted.name),
            "flow_id": flow["id"],
            "description": storable(wanted.flow.description),
            "work_pool_name": wanted.pool,
            "tags": [TAG],
            "parameters": defaults,
            "parameter_openapi_schema": _schema(wanted.flow, defaults),
            "enforce_parameter_schema": True,
            "job_variables": {"command": shlex.join(wanted.command)},
            "schedules": [schedule] if wanted.cron else [],
        },
    )
    _require_automation(team, wanted.patience)
    return {"deployment": f"{flow['name']}/{made['name']}", "id": made["id"]}


def _require_pool(team: Team, name: str) -> None:
    pool = team.call(f"/work_pools/{quote(name, safe='')}", unless=404)
    if pool is None:
        hint = near_miss(name, [each["name"] for each in team.call("/work_pools/filter", {})])
        way_on = f"prefect work-pool create --type process {shlex.quote(name)}"
        raise InputError(f"the server has no work pool '{name}'.{hint} Make it with: {way_on}")
    if pool["type"] != "process":
        raise InputError(f"the work pool '{name}' is of the type '{pool['type']}'. Name one of the type 'process'.")


def _schema(flow: Flow, defaults: Json) -> Json:
    revision: Json = {"type": "string", "description": "A branch, tag or commit in the worker's repository."}
    settings: Json = {
        "type": "array",
        "items": {"type": "string"},
        "description": f"Each is KEY=VALUE, as after --set. The keys: {', '.join(['target', *flow.params])}.",
    }
    properties = {
        key: shape | {"title": key, "default": defaults[key], "position": position}
        for position, (key, shape) in enumerate({"revision": revision, "settings": settings}.items())
    }
    return {"title": "Parameters", "type": "object", "properties": properties}


def _require_automation(team: Team, patience: int) -> None:
    """Nothing on a dead worker can say that it died, so the server listens for its silence."""
    name = f"passgate: queue a run again after {patience} s of silence"
    if team.call("/automations/filter", {"automations": {"name": {"any_": [name]}}}):
        return
    trigger = {
        "type": "event",
        "posture": "Proactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "for_each": ["prefect.resource.id"],
        "after": [alive_event(patience)],
        "expect": [alive_event(patience), *silence_ends()],
        "threshold": 1,
        "within": patience,
    }
    message = "Its worker fell silent, so another on that host takes it up."
    action = {"type": "change-flow-run-state", "state": "SCHEDULED", "name": SILENT, "message": message}
    team.call("/automations/", {"name": name, "trigger": trigger, "actions": [action]})


def trigger(team: Team, name: str, revision: str | None, settings: list[str]) -> Deployed:
    """`name` is FLOW/NAME, or either alone where that is enough. The settings come after the deployment's own."""
    deployments = team.call("/deployments/filter", {"deployments": {"tags": {"all_": [TAG]}}})
    flows = team.call("/flows/filter", {"flows": {"id": {"any_": [each["flow_id"] for each in deployments]}}})
    names = {flow["id"]: flow["name"] for flow in flows}
    known = {f"{names[each['flow_id']]}/{each['name']}": each for each in deployments}
    found = [full for full in known if name == full or name in full.split("/")]
    if len(found) != 1:
        problem = f"'{name}' could be several deployments" if found else f"there is no deployment '{name}'"
        way_on = (
            f"Name one of: {', '.join(found or known)}" if known else "Make one with: passgate deploy FLOW --pool POOL"
        )
        raise InputError(f"{problem}. {way_on}")
    deployment = known[found[0]]
    parameters = {"settings": [*deployment["parameters"].get("settings", []), *settings]}
    body = {"parameters": parameters | ({"revision": revision} if revision else {})}
    path = f"/deployments/{quote(deployment['id'])}/create_flow_run"
    return Deployed(team, team.call(path, body | {"idempotency_key": os.urandom(16).hex()}))
