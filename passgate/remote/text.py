"""What a worker has published, said for somebody on another machine."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from typing import Any, TypeVar

from passgate.engine.reasons import Reason
from passgate.errors import Exit
from passgate.language import mapped, t
from passgate.masking.mask import each_text
from passgate.operations import status
from passgate.operations.results import Answer, Json, lines

T = TypeVar("T", Reason, status.StepStatus)

_COMMAND = re.compile(r"\bpassgate (status|next|submit|skip|run|revert|abort)\b", re.ASCII)
_START = re.compile(r"\bpassgate start (?:'[^']*'|[\w@%+=:,./-])+", re.ASCII)  # one word, as shlex quotes it
_ABOUT_THE_HOST = ("error", "command", "reasons", "warnings", "report", "form", "evidence")
_WAYS_ON = {"queued": "wait", "running": "wait", "ready": "run", "cancelled": "run"}


def commands(message: str, name: str) -> str:
    def remote(text: str) -> str:
        text = _START.sub("passgate remote start DEPLOYMENT", text)
        return _COMMAND.sub(lambda match: f"passgate remote {match[1]} --run {shlex.quote(name)}", text)

    return mapped(message, remote)


def for_client(data: Json, name: str, view: Json) -> Json:
    """A result, with the commands to type here, and with paths from the run's folder, as `fetch` lays them out."""

    def here(text: str) -> str:
        return commands(text.replace(f"{view['folder']}/", "") if "folder" in view else text, name)

    steps = {"steps": [for_client(step, name, view) for step in data["steps"]]} if "steps" in data else {}
    return data | steps | {key: each_text(data[key], here) for key in _ABOUT_THE_HOST if key in data}


def typed(kind: type[T], items: Iterable[dict[str, Any]]) -> list[T]:
    """A newer worker may send more fields."""
    return [kind(**{key: each[key] for key in each.keys() & kind.__dataclass_fields__}) for each in items]


def headline(data: Json) -> str:
    number = data["round"] if data.get("round", 1) > 1 else 0
    return status.headline(data["name"], number, "aborted" if data.get("aborted") else data["state"], data.get("next"))


def summary(data: Json) -> list[str]:
    if "error" in data:
        return [data["error"]]
    return [*map(str, typed(Reason, data["reasons"])), *status.warning_lines(typed(Reason, data.get("warnings", [])))]


def advice(data: Json) -> list[str]:
    name = shlex.quote(data["name"])
    if verb := _WAYS_ON.get(data["state"]):
        return [*summary(data), t("next: {}", f"passgate remote {verb} --run {name}")]
    has_report = data["state"] == "done" and data["report"]
    return [*summary(data), t("Its report: passgate remote fetch --run {}", name) if has_report else ""]


def answer(data: Json, first: str = "", code: int = Exit.OK) -> Answer:
    return Answer(data, text=lines(first, headline(data), data.get("latest"), *advice(data)), exit_code=code)


def strictly(result: Answer, strict: bool) -> Answer:
    if strict and result.data.get("state") == "done" and result.data["warnings"]:
        result.exit_code = Exit.FAILED
    return result
