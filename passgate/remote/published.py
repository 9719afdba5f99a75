"""What a worker publishes of a run: `status`, `next`, the base for a patch, and the files that are meant for people."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

from passgate.cli.main import main
from passgate.engine.context import LOG
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.store.run import Run
from passgate.errors import Exit
from passgate.masking import mask
from passgate.operations.status import report_of
from passgate.remote import text, transfer
from passgate.remote.hosting import Pin
from passgate.remote.team import Deployed, Json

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
    status, shown = RunStatus(run), command("next")["data"]
    linked = str(run.workspace.shown(run.folder))
    shown["evidence"] = [path.replace(linked, str(run.folder), 1) for path in shown.get("evidence", [])]
    source, changing = run.workspace.source, status.edit or status.next
    assert source
    first, base = run.history.start["source"], (changing and changing.source) or run.history.base
    sent = set(earlier.get("files", {}).values())
    files: dict[str, str] = {}
    left_out, room = [], transfer.MAX_BYTES

    def send(name: str, data: bytes) -> None:
        files[name] = digest = hashlib.sha256(data).hexdigest()
        if digest not in sent:
            deployed.put(f"file-{digest}", transfer.encode(data))
            sent.add(digest)

    for file in dict.fromkeys(_for_people(status, shown.get("evidence", []))):
        if file.is_file() and file.resolve().is_relative_to(run.folder.resolve()):
            name, size = str(file.relative_to(run.folder)), file.stat().st_size
            if size > min(room, _FILE_BYTES) or len(files) >= transfer.MAX_FILES:
                left_out.append(name)
            else:
                data = file.read_bytes()  # a run from before secrets were masked may hold some
                send(name, data if file.suffix in (".diff", ".png") else mask.current().data(data))
                room -= size
    if base and base != first:
        send(f"base-{base[:12]}.diff", source.diff(first, base))
    made, unmade = _for_review(pin, run)
    for file in made.values():
        if file.stat().st_size > transfer.MAX_BYTES:
            unmade.append(f"{file} on {pin.host} is too large to travel. Copy it from there.")
        else:
            send(file.name, file.read_bytes())
    step_runs = {step.id: status.step_run(step.id) for step in run.flow.steps if step.waits}
    return {
        "folder": str(run.folder),
        "status": shown,
        "waits": {key: {"kind": s.step.kind, "round": s.round, "why": s.step.why} for key, s in step_runs.items()},
        "base": {"commit": pin.commit, "scope": asdict(run.scope), "changed": run.changed(first, base)},
        "files": files,
        "left_out": left_out[: transfer.MAX_FILES],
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
            cause = text.summary(reply["data"])
            unmade.append(f"{pin.host} could not write {name}: {cause}\n`passgate run` tries again.")
        else:
            made[verb] = file
    return made, unmade


def _for_people(status: RunStatus, evidence: list[str]) -> Iterator[Path]:
    """The most wanted first."""
    if report := report_of(status):
        yield report
        yield from sorted(report.parent.rglob("*"))
    yield from map(Path, evidence)
    for step_run in reversed(status.step_runs):
        if step_run.dir and step_run.receipt and step_run.state == "done":
            yield from (
                step_run.dir / name for name in step_run.receipt.files if "/" not in name and name.endswith(_READABLE)
            )
        elif step_run.dir and step_run.state == "failed":
            yield step_run.dir / LOG
