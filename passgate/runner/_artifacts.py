"""Reports and notes as Prefect artifacts."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from passgate.runner.endpoint import storable

_TEXT_LIMIT = 500_000
_PICTURES_BYTES = 3 << 20
_TYPES = {".svg": "image/svg+xml", ".png": "image/png"}
_PICTURE = re.compile(r"!\[([^\]\n]{0,500})\]\(<?([^)>\n]{1,500})>?\)")


def markdown(run_id: str, step: str, text: str, description: str) -> dict[str, Any]:
    if len(text) > _TEXT_LIMIT:
        text = f"{text[:_TEXT_LIMIT]}\n\n(Cut here. The run's folder has all of it.)"
    key = re.sub(r"[^a-z0-9]+", "-", f"{run_id}-{step}".lower())
    return {"type": "markdown", "key": key, "data": storable(text, len(text)), "description": storable(description)}


def of_report(run_id: str, step: str, report: Path) -> dict[str, Any]:
    """With the pictures of its own folder inside it, since the server has no files."""
    room = _PICTURES_BYTES

    def inline(match: re.Match[str]) -> str:
        nonlocal room
        file = (report.parent / unquote(match[2]).replace("\0", "")).resolve()
        with suppress(OSError):
            if file.is_relative_to(report.parent.resolve()) and file.suffix in _TYPES and file.stat().st_size <= room:
                room -= len(data := file.read_bytes())
                return f"![{match[1]}](data:{_TYPES[file.suffix]};base64,{base64.b64encode(data).decode()})"
        return f"({match[1]}: this picture is only in the run's folder.)"

    with report.open(encoding="utf-8-sig", errors="replace") as text:
        artifact = markdown(run_id, step, text.read(_TEXT_LIMIT + 1), f"Written by the step `{step}`")
    return artifact | {"data": _PICTURE.sub(inline, artifact["data"])}
