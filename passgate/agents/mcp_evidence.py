"""Listing and reading a run's own files, a page at a time."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Any

from passgate.engine.gates.guard import real
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import t

PAGE_BYTES = 24_000
MOST_BYTES = 100_000
PAGE_ENTRIES = 200


def listing(run: str | None, folder: str, offset: int) -> dict[str, Any]:
    path = _inside(run, folder)
    entries = sorted(path.iterdir())
    end = offset + PAGE_ENTRIES
    shown = [
        {"name": f"{entry.name}/"} if entry.is_dir() else {"name": entry.name, "bytes": entry.lstat().st_size}
        for entry in entries[offset:end]
    ]
    return {"folder": str(path), "entries": shown, "next_offset": end if end < len(entries) else None}


def page(run: str | None, name: str, offset: int = 0, limit: int = PAGE_BYTES) -> dict[str, Any]:
    """A negative offset counts from the end. No character is split between a page and the next."""
    path = _inside(run, name)
    if not path.is_file():
        raise InputError(t("{} is not a file. `list_evidence` shows what there is.", path))
    size = path.stat().st_size
    start = min(size, offset) if offset >= 0 else max(0, size + offset)
    with path.open("rb") as file:
        file.seek(start)
        data = file.read(limit)
    if b"\0" in data:
        raise InputError(t("{} is not text. The step's summary and its .md, .csv and .log files are.", path))
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data, final=start + len(data) >= size)
    end = start + len(data) - len(decoder.getstate()[0])
    return {"path": str(path), "bytes": size, "offset": start, "next_offset": end if end < size else None, "text": text}


def _inside(name: str | None, path: str) -> Path:
    workspace = Workspace.around()
    run = Run.find(workspace, name)
    if run.folder.parent != workspace.runs:
        raise InputError(t("{} is not a run of {}. `runs` lists those.", run.folder, workspace.root))
    target = real(run.folder / path)
    if not any(target.is_relative_to(real(own)) for own in (run.folder, workspace.work / "try" / run.id)):
        raise InputError(t("{} is not among the files of run {}, which are in {}.", path, run.id, run.folder))
    return target
