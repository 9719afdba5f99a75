"""Registering a flow as a Prefect deployment, and triggering it."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from passgate.engine.definition import Flow
from passgate.engine.flow.loader import built_in_flows, find_flow, load_flow
from passgate.engine.flow.settings import from_root, parse_overrides
from passgate.engine.source.git import git
from passgate.errors import InputError, near_miss
from passgate.language import listed, sentences, t, translated
from passgate.masking.finding import secrets_in
from passgate.operations.results import Json, Result, Say, lines
from passgate.remote.hosting import RESTED, SILENT, alive_event
from passgate.remote.team import TAG, Deployed, Team
from passgate.runner.endpoint import legal_name, storable


@dataclass(frozen=True)
class Options:
    """Those of `passgate deploy`."""

    flow: str
    pool: str
    name: str | None
    repo: Path | None
    revision: str
    fetch: bool
    settings: list[str]
    cron: str | None
    timezone: str
    program: str
    patience: int


@dataclass
class Deployment(Result):
    deployment: str
    id: str
    pool: str
    repo: Path
    cron: str | None


def refuse_secrets(settings: list[str]) -> None:
    """Prefect keeps what it is sent, and shows it to all who can log in."""
    for key, _, value in (each.partition("=") for each in settings):
        if secrets_in({key.strip(): value}):
            message = t("--set {}: it holds a secret, which Prefect would store and show.", key)
            way_on = t("Put it in the worker's environment, or in the passgate.yaml of the host's repository.")
            raise InputError(sentences([message, way_on]))


def deploy(root: Path, wanted: Options, say: Say) -> Deployment:
    """Make the deployment, or replace the one of that name."""
    team, flow = Team(), load_flow(path := find_flow(wanted.flow))
    parse_overrides(wanted.settings, flow, root)  # the worker reads them again, from its worktree's root
    refuse_secrets(wanted.settings)
    if wanted.repo and not wanted.repo.is_absolute():
        raise InputError(t("--repo {}: give the whole path that it has on the workers' host.", wanted.repo))
    if not wanted.repo and not (root / ".git").exists():
        raise InputError(t("{} is not a git repository. Run this in one, or name the workers' with --repo PATH.", root))
    repository = wanted.repo or root
    named = wanted.flow if wanted.flow in built_in_flows() else _as_the_worker_finds(path, root, say)
    command = [wanted.program, "remote", "work", named, f"--repo={repository}", f"--patience={wanted.patience}"]
    _require_pool(team, wanted.pool)
    known = team.call("/flows/", {"name": legal_name(flow.name)})
    schedule = {"schedule": {"cron": wanted.cron, "timezone": wanted.timezone}, "active": True}
    defaults = {"revision": wanted.revision, "settings": wanted.settings}
    body = {
        "name": legal_name(wanted.name or repository.name),
        "flow_id": known["id"],
        "description": storable(translated(flow.description)),
        "work_pool_name": wanted.pool,
        "tags": [TAG],
        "parameters": defaults,
        "parameter_openapi_schema": _schema(flow, defaults),
        "enforce_parameter_schema": True,
        "job_variables": {"command": shlex.join(command + ["--fetch"] * wanted.fetch)},
        "schedules": [schedule] if wanted.cron else [],
    }
    made = team.call("/deployments/", body)
    _require_automation(team, wanted.patience)
    name = f"{known['name']}/{made['name']}"
    text = lines(
        t("Deployed {}.", name),
        wanted.cron and t("It starts on the schedule '{}' ({}).", wanted.cron, wanted.timezone),
        t("Whoever can trigger it, or hand in a patch, can run code on the worker."),
        t("On the host of {}: prefect worker start --pool {}", repository, shlex.quote(wanted.pool)),
        t("next: {}", f"passgate remote start {shlex.quote(name)}"),
    )
    return Deployment(name, made["id"], wanted.pool, repository, wanted.cron, text=text)


def _as_the_worker_finds(path: Path, root: Path, say: Say) -> str:
    name = from_root(path, root)
    if Path(name).is_absolute() or not (root / ".git").exists():
        say(t("warning: the flow is not in a repository, so the workers' host needs it at {}", path.absolute()))
        return str(path.absolute())
    if not git(root, "ls-files", "--", f":(literal){name}"):
        raise InputError(t("{} is not in git, and a worker reads the flow from the run's commit. Commit it.", name))
    return f"./{name}"


def _require_pool(team: Team, name: str) -> None:
    pool = team.call(f"/work_pools/{quote(name, safe='')}", unless=404)
    if pool is None:
        hint = near_miss(name, [each["name"] for each in team.call("/work_pools/filter", {})])
        way_on = t("Make it with: prefect work-pool create --type process {}", shlex.quote(name))
        raise InputError(sentences([t("the server has no work pool '{}'.", name) + hint, way_on]))
    if pool["type"] != "process":
        raise InputError(t("the work pool '{}' is of the type '{}'. Name a 'process' pool.", name, pool["type"]))


def _schema(flow: Flow, defaults: Json) -> Json:
    revision: Json = {"type": "string", "description": t("A branch, tag or commit in the worker's repository.")}
    about = t("Each is KEY=VALUE, as after --set. The keys: {}.", listed(["target", *flow.params]))
    settings: Json = {"type": "array", "items": {"type": "string"}, "description": about}
    properties = {
        key: shape | {"title": key, "default": defaults[key], "position": position}
        for position, (key, shape) in enumerate({"revision": revision, "settings": settings}.items())
    }
    return {"title": "Parameters", "type": "object", "properties": properties}


def _require_automation(team: Team, patience: int) -> None:
    """Nothing on a dead worker can say that it died, so the server listens for its silence."""
    name = f"passgate: queue a run again after {patience} s of silence"  # not a message
    if team.call("/automations/filter", {"automations": {"name": {"any_": [name]}}}):
        return
    trigger = {
        "type": "event",
        "posture": "Proactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "for_each": ["prefect.resource.id"],
        "after": [alive_event(patience)],
        "expect": [alive_event(patience), RESTED, "prefect.flow-run.Cancelled"],
        "threshold": 1,
        "within": patience,
    }
    message = t("Its worker stopped answering, so another on that host resumes it.")
    action = {"type": "change-flow-run-state", "state": "SCHEDULED", "name": SILENT, "message": message}
    team.call("/automations/", {"name": name, "trigger": trigger, "actions": [action]})


def trigger(team: Team, name: str, revision: str | None, settings: list[str]) -> Deployed:
    """`name` is FLOW/NAME, or either alone where that is enough. The settings come after the deployment's own."""
    refuse_secrets(settings)
    deployments = team.call("/deployments/filter", {"deployments": {"tags": {"all_": [TAG]}}})
    flows = team.call("/flows/filter", {"flows": {"id": {"any_": [each["flow_id"] for each in deployments]}}})
    names = {flow["id"]: flow["name"] for flow in flows}
    known = {f"{names[each['flow_id']]}/{each['name']}": each for each in deployments}
    found = [full for full in known if name == full or name in full.split("/")]
    if len(found) > 1:
        raise InputError(t("'{}' could be several deployments. Name one of: {}", name, listed(found)))
    if not found:
        way_on = t("Name one of: {}", listed(known)) if known else t("Make one with: passgate deploy FLOW --pool POOL")
        raise InputError(t("there is no deployment '{}'. {}", name, way_on))
    deployment = known[found[0]]
    parameters = {"settings": [*deployment["parameters"].get("settings", []), *settings]}
    body = {"parameters": parameters | ({"revision": revision} if revision else {})}
    path = f"/deployments/{quote(deployment['id'])}/create_flow_run"
    return Deployed(team, team.call(path, body | {"idempotency_key": os.urandom(16).hex()}))
