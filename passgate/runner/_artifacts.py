"""Reports and notes as Prefect artifacts."""

from __future__ import annotations

import base64
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from passgate.language import t
from passgate.runner.endpoint import MAX_BODY_BYTES, storable

REQUEST_BYTES = MAX_BODY_BYTES - 100_000  # the rest is for ids and brackets
_TEXT_LIMIT = 400_000  # JSON may write a character as 12 bytes
_TYPES = {".svg": "image/svg+xml", ".png": "image/png"}
_PICTURE = re.compile(r"!\[([^\]\n]{0,500})\]\(<?([^)>\n]{1,500})>?\)")


def size(body: object) -> int:
    """As JSON, in the longest way that a client writes it."""
    return len(json.dumps(body))


def markdown(run_id: str, step: str, text: str, description: str) -> dict[str, Any]:
    if len(text) > _TEXT_LIMIT:
        text = t("{}\n\n(Cut here. The run's folder has all of it.)", text[:_TEXT_LIMIT])
    key = re.sub(r"[^a-z0-9]+", "-", f"{run_id}-{step}".lower())
    return {"type": "markdown", "key": key, "data": storable(text, len(text)), "description": storable(description)}


def of_report(run_id: str, step: str, report: Path) -> dict[str, Any]:
    """With the pictures of its own folder inside it, since the server has no files."""
    with report.open(encoding="utf-8-sig", errors="replace") as text:
        artifact = markdown(run_id, step, text.read(_TEXT_LIMIT + 1), t("Written by the step `{}`", step))
    room = REQUEST_BYTES - size(artifact)

    def inline(match: re.Match[str]) -> str:
        nonlocal room
        file = (report.parent / unquote(match[2]).replace("\0", "")).resolve()
        ways = [t("({}: this picture is only in the run's folder.)", match[1])]
        with suppress(OSError):
            if file.is_relative_to(report.parent.resolve()) and file.suffix in _TYPES and file.stat().st_size <= room:
                data = base64.b64encode(file.read_bytes()).decode()
                ways.insert(0, f"![{match[1]}](data:{_TYPES[file.suffix]};base64,{data})")
        fitting = next((way for way in ways if size(way) - size(match[0]) <= room), match[0])
        room -= size(fitting) - size(match[0])
        return fitting

    return artifact | {"data": _PICTURE.sub(inline, artifact["data"])}
