"""What a worker publishes of a run: `status`, `next`, the base for a patch, and the files that are meant for people."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

from passgate.cli import _remote_text, view
from passgate.cli.main import main
from passgate.engine.context import LOG
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.errors import Exit
from passgate.masking import mask
from passgate.runner import parcels
from passgate.runner.hosting import Pin
from passgate.runner.team import Deployed, Json

_READABLE = (".md", ".svg", ".png", ".csv", ".diff", ".html")
_FILE_BYTES = 8 << 20


def command(verb: str, *words: str) -> Json:
    """Run a command of passgate's own in the current folder, so that its gates are those of the command line."""
    with redirect_stdout(io.StringIO()) as out:
        code = main([verb, "--json", *words])
    if code == Exit.INTERRUPTED:
        raise KeyboardInterrupt
    return {"code": int(code), "data": json.loads(out.getvalue())}


def look(deployed: Deployed, pin: Pin, run: Run, earlier: Json) -> Json:
    """The view, after sending those of its files that the earlier view did not have."""
    standing, shown = Standing(run), command("next")["data"]
    linked = str(run.workspace.shown(run.folder))
    shown["evidence"] = [path.replace(linked, str(run.folder), 1) for path in shown.get("evidence", [])]
    source, changing = run.workspace.source, standing.edit or standing.next
    assert source
    first, base = run.history.start["source"], (changing and changing.source) or run.history.base
    sent = set(earlier.get("files", {}).values())
    files: dict[str, str] = {}
    left_out, room = [], parcels.MAX_BYTES

    def send(name: str, data: bytes) -> None:
        files[name] = digest = hashlib.sha256(data).hexdigest()
        if digest not in sent:
            deployed.put(f"file-{digest}", parcels.encode(data))
            sent.add(digest)

    for file in dict.fromkeys(_for_people(standing, shown.get("evidence", []))):
        if file.is_file() and file.resolve().is_relative_to(run.folder.resolve()):
            name, size = str(file.relative_to(run.folder)), file.stat().st_size
            if size > min(room, _FILE_BYTES) or len(files) >= parcels.MAX_FILES:
                left_out.append(name)
            else:
                data = file.read_bytes()  # a run from before secrets were masked may hold some
                send(name, data if file.suffix in (".diff", ".png") else mask.current().data(data))
                room -= size
    if base and base != first:
        send(f"base-{base[:12]}.diff", source.diff(first, base))
    made, unmade = _for_review(pin, run)
    for file in made.values():
        if file.stat().st_size > parcels.MAX_BYTES:
            unmade.append(f"{file} on {pin.host} is too large to travel. Copy it from there.")
        else:
            send(file.name, file.read_bytes())
    slots = {step.id: standing.slot(step.id) for step in run.flow.steps if step.waits}
    return {
        "folder": str(run.folder),
        "status": shown,
        "waits": {key: {"kind": s.step.kind, "round": s.round, "why": s.step.why} for key, s in slots.items()},
        "base": {"commit": pin.commit, "scope": asdict(run.scope), "changed": run.changed(first, base)},
        "files": files,
        "left_out": left_out[: parcels.MAX_FILES],
        "review": {verb: file.name for verb, file in made.items()},
        "unmade": unmade,
    }


def _for_review(pin: Pin, run: Run) -> tuple[dict[str, Path], list[str]]:
    """An ended run's page and a finished one's bundle, by the command that writes each; and why one is missing.

    Each is made once, since `fetch` writes over no file that differs.
    """
    wanted: dict[str, str] = {}
    if run.history.finished or run.history.aborted:
        wanted["page"] = "page.html"
    if run.history.finished:
        wanted["export"] = "unsigned.zip"
    made, unmade = {}, []
    for verb, name in wanted.items():
        file = Path(pin.folder, "review", name)
        if not file.exists() and (reply := command(verb, f"--output={file}"))["code"] != Exit.OK:
            cause = _remote_text.summary(reply["data"])
            unmade.append(f"{pin.host} could not write {name}: {cause}\n`passgate run` tries again.")
        else:
            made[verb] = file
    return made, unmade


def _for_people(standing: Standing, evidence: list[str]) -> Iterator[Path]:
    """The most wanted first."""
    if report := view.report_of(standing):
        yield report
        yield from sorted(report.parent.rglob("*"))
    yield from map(Path, evidence)
    for slot in reversed(standing.slots):
        if slot.dir and slot.receipt and slot.state == "done":
            yield from (slot.dir / name for name in slot.receipt.files if "/" not in name and name.endswith(_READABLE))
        elif slot.dir and slot.state == "failed":
            yield slot.dir / LOG
