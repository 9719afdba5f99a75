"""What a worker's commands answered, said for somebody on another machine."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import Any

from passgate.cli.output import table
from passgate.engine.reasons import Reason
from passgate.remote.team import Json

_COMMAND = re.compile(r"\bpassgate (status|next|submit|skip|run|revert|abort)\b")
_START = re.compile(r"\bpassgate start (?:'[^']*'|[\w@%+=:,./-])+")  # one word, as shlex quotes it
_AS_WRITTEN = ("form_text", "title", "summary")


def commands(text: str, name: str) -> str:
    text = _START.sub("passgate remote start DEPLOYMENT", text)
    return _COMMAND.sub(lambda match: f"passgate remote {match[1]} --run {shlex.quote(name)}", text)


def translated(data: Json, name: str, view: Mapping[str, Any]) -> Json:
    """With the commands to type here, and with paths from the run's folder, as `fetch` lays them out."""

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key in (*_AS_WRITTEN, "dir") else walk(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(walk, value))
        if isinstance(value, str):
            return commands(value.replace(f"{view['folder']}/", "") if "folder" in view else value, name)
        return value

    return dict(walk(data))


def headline(data: Json, name: str) -> str:
    where = f" at '{data['next']}'" if data.get("next") else ""
    number = f", round {data['round']}" if data.get("round", 1) > 1 else ""
    return f"Run {name}{number}: {'aborted' if data.get('aborted') else data['state']}{where}"


def reasons(data: Json) -> list[str]:
    known = Reason.__dataclass_fields__
    said = [Reason(**{key: value for key, value in each.items() if key in known}) for each in data.get("reasons", [])]
    return [*map(str, said), *(f"warning: {each['step']}: {each['message']}" for each in data.get("warnings", []))]


def summary(data: Json) -> str:
    return str(data["error"]) if "error" in data else "\n".join(reasons(data))


def advice(data: Json, name: str) -> list[str]:
    lines = [data["error"]] if "error" in data else reasons(data)
    ways_on = {"queued": "wait", "running": "wait", "ready": "run", "cancelled": "run"}
    if verb := ways_on.get(data["state"]):
        lines.append(f"next: passgate remote {verb} --run {shlex.quote(name)}")
    elif data["state"] == "done" and data["report"]:
        lines.append(f"Its report: passgate remote fetch --run {shlex.quote(name)}")
    return lines


def steps_table(data: Json) -> str:
    return table(
        [
            (f"  {step['state']}", step["id"], (step["summary"] or step["title"]).partition("\n")[0])
            for step in data.get("steps", [])
        ]
    )
