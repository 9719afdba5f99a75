"""What a worker publishes of a run: `status`, `next`, the base for a patch, and the files that are meant for people."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from passgate._util.files import write_atomically
from passgate.engine.context import LOG
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.store.run import Run
from passgate.language import t
from passgate.masking import mask
from passgate.operations.failures import failure
from passgate.operations.next_action import NextAction, next_action
from passgate.operations.results import Json
from passgate.remote import transfer
from passgate.remote.hosting import Pin
from passgate.remote.team import Deployed

_READABLE = (".md", ".svg", ".png", ".csv", ".diff", ".html")
_FILE_BYTES = 8 << 20


def look(deployed: Deployed, pin: Pin, run: Run, earlier: Json) -> Json:
    """The view, after sending those of its files that the earlier view did not have."""
    status, shown, linked = RunStatus(run), next_action(run), run.workspace.shown(run.folder)
    shown.evidence = [run.folder / path.relative_to(linked) for path in shown.evidence]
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

    for file in dict.fromkeys(_for_people(status, shown)):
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
            unmade.append(t("{} on {} is too large to send. Copy it from there.", file, pin.host))
        else:
            send(file.name, file.read_bytes())
    step_runs = {step.id: status.step_run(step.id) for step in run.flow.steps if step.waits}
    return {
        "folder": str(run.folder),
        "status": shown.json(),
        "waits": {key: {"kind": s.step.kind, "round": s.round, "why": s.step.why} for key, s in step_runs.items()},
        "base": {"commit": pin.commit, "scope": asdict(run.scope), "changed": run.changed(first, base)},
        "files": files,
        "left_out": left_out[: transfer.MAX_FILES],
        "review": {what: file.name for what, file in made.items()},
        "unmade": unmade,
    }


def _for_review(pin: Pin, run: Run) -> tuple[dict[str, Path], list[str]]:
    """An ended run's page and a finished one's bundle, and why one is missing.

    Each is made once, since `fetch` writes over no file that differs.
    """
    if not run.history.finished and not run.history.aborted:
        return {}, []
    from passgate.bundles.pack import pack
    from passgate.page.render import render_page

    made, unmade = {}, []
    for what, name in ({"page": "page.html"} | ({"export": "unsigned.zip"} if run.history.finished else {})).items():
        file = Path(pin.folder, "review", name)
        try:
            if not file.exists() and what == "page":
                write_atomically(file, render_page(RunStatus(run)).encode())
            elif not file.exists():
                pack(run, file)
            made[what] = file
        except Exception as error:  # the rest of the view is still worth having
            cause = failure(error).text
            unmade.append(t("{} could not write {}: {}\n`passgate run` tries again.", pin.host, name, cause))
    return made, unmade


def _for_people(status: RunStatus, shown: NextAction) -> Iterator[Path]:
    """The most wanted first."""
    if shown.report:
        yield from (shown.report, *sorted(shown.report.parent.rglob("*")))
    yield from shown.evidence
    for step_run in reversed(status.step_runs):
        if step_run.dir and step_run.receipt and step_run.state == "done":
            yield from (
                step_run.dir / name for name in step_run.receipt.files if "/" not in name and name.endswith(_READABLE)
            )
        elif step_run.dir and step_run.state == "failed":
            yield step_run.dir / LOG
