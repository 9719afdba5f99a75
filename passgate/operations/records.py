"""What runs have left on disk: listing, reading and verifying it, and freeing its space."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from passgate._util import translations
from passgate._util.colours import uncoloured
from passgate._util.columns import table
from passgate._util.durations import moment
from passgate._util.files import is_locked
from passgate.engine.gates import verify as verifying
from passgate.engine.gates.overview import overview
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.workspace import Workspace
from passgate.engine.store import cleanup
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run
from passgate.engine.store.secrecy import learn_from
from passgate.errors import Exit, InputError
from passgate.language import phrase, some, t, translated
from passgate.operations.results import Json, Result, Say, lines, near

_MOST_BYTES = 4 << 20
_QUIET = ("begin", "checkpoint", "prefect")
_KINDS = (
    phrase("start"), phrase("set"), phrase("begin"), phrase("own"), phrase("open"), phrase("shelve"), phrase("gc"),
    phrase("unshelve"), phrase("revert"), phrase("unprobe"), phrase("restart"), phrase("finish"), phrase("abort"),
)  # fmt: skip
"""Of the journal's entries, for the catalogue."""


@dataclass
class Runs(Result):
    runs: list[Json]


@dataclass
class Log(Result):
    run: str
    entries: list[Entry]
    damaged_line: int | None


@dataclass
class StepOutput(Result):
    run: str
    dir: Path
    output: str


@dataclass
class Verified(Result):
    run: str
    verdict: str
    reasons: list[Reason]
    result: str | None


@dataclass
class Freed(Result):
    bytes: int
    paths: list[Path]
    dry_run: bool


def runs(workspace: Workspace) -> Runs:
    found: list[Json] = [
        {"run": row.folder.name, "dir": str(row.folder), "flow": row.flow}
        | {"started": row.started and moment(row.started), "state": row.state, "next": row.next}
        for row in overview(workspace)
    ]
    if not found:
        return Runs([], text=t("There is no run in {}. Make one with: passgate start FLOW", workspace.root))
    rows = [[each["run"], each["started"] or "", translated(each["state"]), each["next"] or ""] for each in found]
    return Runs(found, text=table([[t("RUN"), t("STARTED"), t("STATE"), t("NEXT")], *rows]))


def log(run: Run, say: Say) -> Log:
    """The journal as it is on disk, which holds no secret, with its messages in the reader's language."""
    learn_from(run.journal.entries)
    entries = list(map(translations.applied, run.journal.written))
    receipted = {receipt.dir for receipt in run.history.receipts}
    rows = [
        (moment(e["time"]), e.get("step", ""), translated(e.get("outcome") or e["kind"]), _detail(e).partition("\n")[0])
        for e in entries
        if e["kind"] not in _QUIET or (e["kind"] == "begin" and e["dir"] not in receipted)
    ]
    if damaged := run.journal.damaged_line:
        say(t("Line {} of the journal is damaged; it and those after it are not shown.", damaged))
    return Log(run.id, entries, damaged, text=table(rows))


def _detail(entry: Entry) -> str:
    match entry["kind"]:
        case "start" | "set":
            return " ".join(f"{key}={value}" for key, value in entry["overrides"].items())
        case "begin":
            return t("no receipt: interrupted, or still running")
        case "restart":
            return some(entry["changed"])
    return str(next((entry[key] for key in ("message", "reason", "ref", "path") if key in entry), ""))


def step_output(run: Run, step: str, say: Say) -> StepOutput:
    """What the step's latest attempt printed."""
    from passgate.engine.context import LOG

    run.flow.step(step)
    folders = [entry["dir"] for entry in run.journal.entries if entry.get("step") == step and entry.get("dir")]
    if not folders:
        raise InputError(t("the step '{}' has not been taken yet. See: {}", step, run.command("status")))
    folder = run.folder / folders[-1]
    path, text = folder / LOG, ""
    if not path.is_file():  # a step that runs its command several times keeps a log of each run
        path = max(folder.glob("*.log"), key=lambda each: each.stat().st_mtime_ns, default=path)
    if path.is_file():
        with path.open("rb") as file:
            if file.seek(max(0, path.stat().st_size - _MOST_BYTES)):
                say(t("This is the last {} MiB of {}", _MOST_BYTES >> 20, path))
            text = file.read().decode(errors="replace").replace("\r", "")
    return StepOutput(run.id, folder, text, text=uncoloured(text).rstrip() or t("No output. See {}", folder))


def verify(run: Run, commit: str | None = None) -> Verified:
    if commit == "":
        raise InputError(t("--commit is empty. Name a commit."))
    if reasons := verifying.verify(run, commit):
        text = lines(t("Run {} does not verify.", run.id), *map(str, reasons))
        return Verified(run.id, "fail", reasons, None, text=text, exit_code=Exit.REFUSED)
    result = next((receipt.message for receipt in reversed(run.history.latest.values()) if receipt.report), "")
    text = lines(t("Run {} is finished, intact, and ends on {}.", run.id, commit or t("this source")), result)
    return Verified(run.id, "pass", [], result, text=text)


def gc(workspace: Workspace, *, work: bool = False, dry_run: bool = False) -> Freed:
    """Delete what no open run needs; with `work`, the incremental build folders too."""
    freed: dict[Path, int] = {}
    if work and workspace.work.exists():
        if any(is_locked(folder / "lock") for folder in workspace.run_folders()):
            raise InputError(t("a run may be using the build folders. Wait for it, or leave out --work."))
        freed[workspace.work] = cleanup.size(workspace.work)
        if not dry_run:
            cleanup.remove(workspace.work)
    for folder in workspace.run_folders():
        with suppress(Refusal, InputError):  # a busy, read-only or unreadable run is left alone
            run = Run(workspace, folder)
            with run.writer():
                freed |= cleanup.collect(run, dry_run=dry_run)
    total, rows = sum(freed.values()), [(f"{size / 1e6:,.1f} MB", near(path)) for path, size in freed.items()]
    closing = t("Would free {:,.1f} MB.", total / 1e6) if dry_run else t("Freed {:,.1f} MB.", total / 1e6)
    return Freed(total, list(freed), dry_run, text=lines(table(rows, ">"), closing))
