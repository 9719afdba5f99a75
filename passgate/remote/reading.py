"""What only reads a deployed run: it needs the server, and no worker."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from passgate._util.columns import table
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError, ToolError
from passgate.language import some, t, translated
from passgate.operations.next_action import instructions
from passgate.operations.results import Answer, Json, Say, lines, near
from passgate.operations.status import StepStatus, steps_table
from passgate.remote import text, transfer
from passgate.remote.hosting import Pin
from passgate.remote.team import BUSY, QUEUED, Deployed, Team
from passgate.runner import relay

STOPPED = ("CRASHED", "CANCELLED")
_CODES = {"waiting": Exit.WAITING, "refused": Exit.REFUSED, "failed": Exit.FAILED, "cancelled": Exit.INTERRUPTED}
_LONGEST_PAUSE = 3
_PATIENCE_SECONDS = 30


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
        error = t("{}\nFix that; then `passgate run` resumes the run.", state["message"] or state["name"])
        data |= {"state": "failed", "error": error}
    elif outcome := view.get("outcome"):
        data |= outcome["data"] | ({"state": "failed"} if "error" in outcome["data"] else {})
    return text.for_client(data, run.name, view) | about(run), view


def follow(run: Deployed, say: Say, over: Callable[[Json], object], *, progress: bool = False) -> None:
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
        unserved = t("No worker of the pool '{}' has taken it yet. Is one running?", run.record["work_pool_name"])
        if state["type"] in QUEUED and (notice := state["message"] or (unserved if slow else "")) not in said:
            said.add(notice)
            say(notice)
        time.sleep(pause := min(pause * 1.1, _LONGEST_PAUSE))


def wait(run: Deployed, say: Say, *, strict: bool) -> Answer:
    def at_rest(state: Json) -> bool:
        if state["type"] in STOPPED:
            return True
        return state["type"] not in BUSY and not run.has("request-") and run.state()["type"] not in BUSY

    follow(run, say, at_rest, progress=True)
    data, _ = current(run)
    return text.strictly(text.answer(data, code=data.get("exit_code", _CODES.get(data["state"], Exit.OK))), strict)


def status(run: Deployed) -> Answer:
    data, _ = current(run)
    where = data["host"] and t("From commit {}, on {} in {}", data["commit"][:12], data["host"], data["worktree"])
    parts = [text.headline(data), steps_table(text.typed(StepStatus, data["steps"])), data.get("latest")]
    return Answer(data, text=lines(*parts, *text.advice(data), lines(where, data["url"]), gap="\n\n"))


def own_folder(run: Deployed) -> Path:
    """Where this machine keeps the run's forms and fetched files: outside the source."""
    return Workspace.around().state / "remote" / (re.sub(r"[^\w-]+", "-", run.name)[:60] + f"-{run.id[:4]}")


def form_of(run: Deployed, step: str, number: int) -> Path:
    return transfer.inside(own_folder(run), f"forms/{step}-{number}.md")


def next_action(run: Deployed) -> Answer:
    data, view = current(run)
    if data["state"] != "waiting":
        return text.answer(data | {"form": None, "form_text": None, "evidence": [], "command": None})
    step, form, how = view["waits"][data["next"]], None, None
    others = data | {"warnings": [], "reasons": [reason for reason in data["reasons"] if reason["rule"] != "waiting"]}
    title = next(each["title"] for each in data["steps"] if each["id"] == data["next"])
    parts = [text.headline(data), *text.summary(others), lines(translated(title), translated(step["why"]))]
    if data["evidence"]:
        heading = t("Evidence to read, after `passgate remote fetch --run {}`:", shlex.quote(run.name))
        parts.append("\n  ".join([heading, *(near(own_folder(run) / name) for name in data["evidence"])]))
    if data["form_text"]:
        Workspace.around().prepare()
        if not os.path.lexists(form := form_of(run, data["next"], step["round"])):
            transfer.place(form.parent, form.name, data["form_text"].encode(errors="replace"))
    if step["kind"] in ("edit", "probe"):
        how = t("Make your change in a clone at commit {}.", view["base"]["commit"][:12])
        if view["base"]["changed"]:
            how += t("\nFirst apply the earlier rounds' change, which `fetch` brings as base-*.diff.")
    parts.append(instructions(how, form, data["form_text"], data["command"]))
    return Answer(data | {"form": form and str(form)}, text=lines(*parts, gap="\n\n"))


def fetch(run: Deployed, *, output: Path | None, key: Path | None, passphrase: Callable[[Path], bytes]) -> Answer:
    data, view = current(run)
    if not view.get("files"):
        raise InputError(t("the run {} has no report or evidence to read yet. See: passgate remote status", run.name))
    if not output:
        Workspace.around().prepare()
    folder = (output or own_folder(run)).absolute()
    paths = {name: transfer.inside(folder, name) for name in view["files"]}
    for name, digest in view["files"].items():
        if not paths[name].is_file() or hashlib.sha256(paths[name].read_bytes()).hexdigest() != digest:
            content = transfer.decode(run.get(f"file-{digest}") or "")
            if hashlib.sha256(content).hexdigest() != digest:
                raise ToolError(t("the server's {} is damaged. Copy it from {} on its host.", name, view["folder"]))
            transfer.place(folder, name, content)
    review = view.get("review", {})
    names = {"report": data.get("report"), "page": review.get("page"), "bundle": review.get("export")}
    chief = {what: paths[name] for what, name in names.items() if name in paths}
    if key:
        from passgate.remote.signing import sign

        chief["bundle"] = paths["review.zip"] = sign(run, chief.get("bundle"), key, passphrase)
    warnings = [text.commands(each, run.name) for each in view.get("unmade", [])]
    if data["state"] in ("queued", "running"):
        warnings.append(t("The run is {}, and these files are from when it last stopped.", translated(data["state"])))
    left_out = view["left_out"]
    labels = {"report": t("Report"), "page": t("Page"), "bundle": t("Bundle")}
    said = lines(
        t("Fetched {:# file|# files} into {}", len(paths), near(folder)),
        left_out and t("Too large to send, in {} on {}: {}", view["folder"], data["host"], some(left_out)),
        *(t("{}: {}", labels[what], near(path)) for what, path in chief.items()),
        *(t("warning: {}", warning) for warning in warnings),
    )
    fetched = {"folder": str(folder), "files": list(paths), "left_out": left_out, "warnings": warnings}
    fetched |= dict.fromkeys(names) | {what: str(path) for what, path in chief.items()}
    return Answer(about(run) | fetched | {"run": data["run"]}, text=said)


def runs(team: Team) -> Answer:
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
    none = t("There is no run on {}. Make one with: passgate remote start DEPLOYMENT", team.endpoint.api_url)
    headings = [t("NAME"), t("RUN"), t("STARTED"), t("REVISION"), t("STATE")]
    return Answer({"runs": listed}, text=table([headings, *rows]) if rows else none)
