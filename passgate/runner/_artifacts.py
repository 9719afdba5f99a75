"""Reports, their pictures and notes as Prefect artifacts."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from passgate.runner.endpoint import storable

_TEXT_LIMIT = 500_000
_PICTURE_BYTES = 1 << 20
_PICTURES = 20
_TYPES = {".svg": "image/svg+xml", ".png": "image/png"}
_PICTURE = re.compile(r"!\[([^\]\n]{0,500})\]\(<?([^)>\n]{1,500})>?\)")


def markdown(run_id: str, name: str, text: str) -> dict[str, Any]:
    if len(text) > _TEXT_LIMIT:
        text = f"{text[:_TEXT_LIMIT]}\n\n(Cut here. The run's folder has all of it.)"
    return {"type": "markdown", "key": _key(run_id, name), "data": storable(text, len(text))}


def of_report(run_id: str, step: str, report: Path) -> Iterator[dict[str, Any]]:
    """The report, and each of its pictures by itself: the UI's Markdown shows only those that have an address."""
    pictures: dict[str, dict[str, Any]] = {}

    def set_apart(match: re.Match[str]) -> str:
        file = (report.parent / unquote(match[2]).replace("\0", "")).resolve()
        key = _key(run_id, f"{step}-{file.stem}")
        shown = file.is_relative_to(report.parent.resolve()) and file.suffix in _TYPES and len(pictures) < _PICTURES
        if not shown or not file.is_file() or file.stat().st_size > _PICTURE_BYTES:
            return match[0]
        data = f"data:{_TYPES[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}"
        pictures[match[2]] = {"type": "image", "key": key, "data": data, "description": storable(match[1])}
        return f"(Picture: {match[1]}. See the artifact `{key}`.)"

    with report.open(encoding="utf-8-sig", errors="replace") as file:
        yield markdown(run_id, step, _PICTURE.sub(set_apart, file.read(2 * _TEXT_LIMIT)))
    yield from pictures.values()


def _key(run_id: str, name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", f"{run_id}-{name}".lower())
