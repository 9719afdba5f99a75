"""The `remote` commands that only read: they need the server, and no worker."""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shlex
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from passgate.cli.output import emit, say, table
from passgate.engine.flow.expressions import some
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError, ToolError
from passgate.operations.results import near
from passgate.remote import text, transfer
from passgate.remote.hosting import Pin
from passgate.remote.team import BUSY, QUEUED, Deployed, Json, Team
from passgate.runner import relay

_CODES = {"waiting": Exit.WAITING, "refused": Exit.REFUSED, "failed": Exit.FAILED, "cancelled": Exit.INTERRUPTED}
_LONGEST_PAUSE = 3
_PATIENCE_SECONDS = 30


def find(args: argparse.Namespace, *, to_change: bool = False) -> Deployed:
    return Team().find(args.run or getattr(args, "named", None), to_change=to_change)


def about(run: Deployed) -> Json:
    pin = run.get("pin") or {}
    return {
        "name": run.name,
        "flow_run": run.id,
        "prefect_state": run.record["state"]["name"],
        "host": pin.get("host"),
        "commit": pin.get("commit"),
        "worktree": str(Pin(**pin).worktree) if pin else None,
        "url": run.team.endpoint.page_of(run.id),
    }


def current(run: Deployed) -> tuple[Json, Json]:
    """As `status --json`, with what only Prefect knows; and the worker's view."""
    state = run.state()
    view = run.view()
    data = {"run": None, "state": "failed", "next": None, "reasons": [], "steps": []} | view.get("status", {})
    if state["type"] in BUSY:
        data |= {"state": "queued" if state["type"] in QUEUED else "running", "reasons": []}
        logs = [] if state["type"] in QUEUED else run.logs(relay.PROGRESS, latest_first=True)[0]
        data["latest"] = logs[0]["message"] if logs else state["message"]
    elif state["type"] == "CANCELLED" and not data.get("aborted"):
        data |= {"state": "cancelled", "reasons": []}
    elif state["type"] == "CRASHED" or not view["serial"]:
        way_on = "Put that right; then `passgate run` takes it up."
        data |= {"state": "failed", "error": f"{state['message'] or state['name']}\n{way_on}"}
    elif outcome := view.get("outcome"):
        data |= outcome["data"] | ({"state": "failed"} if "error" in outcome["data"] else {})
    return text.translated(data, run.name, view) | about(run), view


def show(args: argparse.Namespace, data: Json, first: str = "") -> None:
    lines = [first, text.headline(data, data["name"]), data.get("latest"), *text.advice(data, data["name"])]
    emit(args, data, "\n".join(filter(None, lines)))


def follow(run: Deployed, over: Callable[[Json], object], *, progress: bool = False) -> None:
    """Ask until `over` says so of the flow run's state."""
    began, pause, offset = time.monotonic(), 0.2, 0
    since, said = run.record["state"]["timestamp"], {""}
    while True:
        finished = over(state := run.state())
        if progress:
            entries, offset = run.logs(relay.PROGRESS, offset)
            for entry in entries:
                if entry["level"] < 40 and entry["timestamp"] >= since:  # errors are among the reasons at the end
                    say(entry["message"] if entry["message"].startswith("> ") else f"    {entry['message']}")
        if finished:
            return
        slow = state["type"] == "SCHEDULED" and time.monotonic() - began > _PATIENCE_SECONDS
        unserved = f"No worker of the pool '{run.record['work_pool_name']}' has taken it yet. Is one running?"
        if state["type"] in QUEUED and (news := state["message"] or (unserved if slow else "")) not in said:
            said.add(news)
            say(news)
        time.sleep(pause := min(pause * 1.1, _LONGEST_PAUSE))


def wait_for(args: argparse.Namespace, run: Deployed) -> int:
    def at_rest(state: Json) -> bool:
        if state["type"] in ("CRASHED", "CANCELLED"):
            return True
        return state["type"] not in BUSY and not run.under("request-", 1) and run.state()["type"] not in BUSY

    follow(run, at_rest, progress=True)
    data, _ = current(run)
    show(args, data)
    if args.strict and data["state"] == "done" and data["warnings"]:
        return Exit.FAILED
    return int(data.get("exit_code", _CODES.get(data["state"], Exit.OK)))


def wait(args: argparse.Namespace) -> int:
    return wait_for(args, find(args))


def status(args: argparse.Namespace) -> int:
    run = find(args)
    data, _ = current(run)
    where = f"From commit {data['commit'][:12]}, on {data['host']} in {data['worktree']}\n" if data["host"] else ""
    paragraphs = [text.headline(data, run.name), text.steps_table(data), data.get("latest")]
    emit(args, data, "\n\n".join(filter(None, [*paragraphs, *text.advice(data, run.name), where + data["url"]])))
    return Exit.OK


def own_folder(run: Deployed) -> Path:
    """Where this machine keeps the run's forms and fetched files: outside the source."""
    return Workspace.around().state / "remote" / (re.sub(r"[^\w-]+", "-", run.name)[:60] + f"-{run.id[:4]}")


def form_of(run: Deployed, step: str, number: int) -> Path:
    return transfer.inside(own_folder(run), f"forms/{step}-{number}.md")


def next_(args: argparse.Namespace) -> int:
    run = find(args)
    data, view = current(run)
    if data["state"] != "waiting":
        show(args, data | {"form": None, "form_text": None, "evidence": [], "command": None})
        return Exit.OK
    step, form = view["waits"][data["next"]], None
    others = {"reasons": [reason for reason in data["reasons"] if reason["rule"] != "waiting"]}
    title = next(each["title"] for each in data["steps"] if each["id"] == data["next"])
    paragraphs = [text.headline(data, run.name), *text.reasons(others), f"{title}\n{step['why']}".strip()]
    if data["evidence"]:
        heading = f"Evidence to read, after `passgate remote fetch --run {shlex.quote(run.name)}`:"
        paragraphs.append("\n  ".join([heading, *(near(own_folder(run) / name) for name in data["evidence"])]))
    if data["form_text"]:
        Workspace.around().prepare()
        if not os.path.lexists(form := form_of(run, data["next"], step["round"])):
            transfer.place(form.parent, form.name, data["form_text"].encode(errors="replace"))
    if step["kind"] in ("edit", "probe"):
        earlier = ", with the earlier rounds' change (base-*.diff, which `fetch` brings)" * bool(
            view["base"]["changed"]
        )
        paragraphs.append(f"Make your change in a clone at commit {view['base']['commit'][:12]}{earlier}.")
        paragraphs += [f"For the report, you may describe it in {near(form)}"] if form else []
    elif form:
        paragraphs += [f"Fill in {near(form)}:", "\n".join(f"  | {line}" for line in data["form_text"].splitlines())]
    paragraphs.append(f"Then: {data['command']}")
    emit(args, data | {"form": form and str(form)}, "\n\n".join(filter(None, paragraphs)))
    return Exit.OK


def fetch(args: argparse.Namespace) -> int:
    run = find(args)
    data, view = current(run)
    if not view.get("files"):
        raise InputError(f"the run {run.name} has no report or evidence to read yet. See: passgate remote status")
    if not args.output:
        Workspace.around().prepare()
    folder = (args.output or own_folder(run)).absolute()
    paths = {name: transfer.inside(folder, name) for name in view["files"]}
    for name, digest in view["files"].items():
        if not paths[name].is_file() or hashlib.sha256(paths[name].read_bytes()).hexdigest() != digest:
            content = transfer.decode((re.fullmatch("[0-9a-f]{64}", digest) and run.get(f"file-{digest}")) or "")
            if hashlib.sha256(content).hexdigest() != digest:
                raise ToolError(f"the server's copy of {name} is damaged. Copy it from {view['folder']} on its host.")
            transfer.place(folder, name, content)
    review = view.get("review", {})
    names = {"report": data.get("report"), "page": review.get("page"), "bundle": review.get("export")}
    chief = {what: paths[name] for what, name in names.items() if name in paths}
    if args.key:
        from passgate.remote.signing import sign

        chief["bundle"] = paths["review.zip"] = sign(run, chief.get("bundle"), args.key)
    warnings = [text.commands(each, run.name) for each in view.get("unmade", [])]
    if data["state"] in ("queued", "running"):
        warnings.append(f"The run is {data['state']}, and these files are from when it last stopped.")
    lines = [f"Fetched {len(paths):,} file{'s' * (len(paths) > 1)} into {near(folder)}"]
    if view["left_out"]:
        lines.append(f"Too large to travel, and in {view['folder']} on {data['host']}: {some(view['left_out'])}")
    lines += [f"{what.capitalize()}: {near(path)}" for what, path in chief.items()]
    fetched = {"folder": str(folder), "files": list(paths), "left_out": view["left_out"], "warnings": warnings}
    fetched |= dict.fromkeys(names) | {what: str(path) for what, path in chief.items()}
    emit(args, about(run) | fetched | {"run": data["run"]}, "\n".join([*lines, *(f"warning: {w}" for w in warnings)]))
    return Exit.OK


def runs(args: argparse.Namespace) -> int:
    team = Team()
    listed = [
        {
            "name": each["name"],
            "flow_run": each["id"],
            "run": next((tag for tag in each["tags"] if tag[:1].isdigit()), None),
            "started": f"{datetime.fromisoformat(each['expected_start_time']).astimezone():%Y-%m-%d %H:%M:%S}",
            "prefect_state": each["state_name"],
            "revision": str(each["parameters"].get("revision", "")),
        }
        for each in reversed(team.runs())
    ]
    rows = [[each[key] or "" for key in ("name", "run", "started", "revision", "prefect_state")] for each in listed]
    none = f"There is no run on {team.endpoint.api_url}. Make one with: passgate remote start DEPLOYMENT"
    emit(args, {"runs": listed}, table([["NAME", "RUN", "STARTED", "REVISION", "STATE"], *rows]) if rows else none)
    return Exit.OK
