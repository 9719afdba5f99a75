"""Show a run's journal, or with --step what that step's latest attempt printed."""

from __future__ import annotations

import argparse
from datetime import datetime

from passgate._util.colours import uncoloured
from passgate.cli import common
from passgate.cli.output import emit, say, table
from passgate.engine.context import LOG
from passgate.engine.flow.expressions import some
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run
from passgate.engine.store.secrecy import learn_from
from passgate.errors import Exit, InputError

_MOST_BYTES = 4 << 20
_QUIET = ("begin", "checkpoint", "prefect")


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--step", metavar="ID", help="show this step's output")


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    if args.step:
        return _output(args, run)
    learn_from(run.journal.entries)
    entries = run.journal.written
    receipted = {receipt.dir for receipt in run.history.receipts}
    shown = [e for e in entries if e["kind"] not in _QUIET or (e["kind"] == "begin" and e["dir"] not in receipted)]
    rows = [
        (
            datetime.fromtimestamp(entry["time"]).isoformat(" ", "seconds"),
            entry.get("step", ""),
            entry.get("outcome") or entry["kind"],
            _detail(entry).partition("\n")[0],
        )
        for entry in shown
    ]
    if run.journal.damaged_line:
        say(f"Line {run.journal.damaged_line} of the journal is damaged; it and those after it are not shown.")
    emit(args, {"run": run.id, "entries": entries, "damaged_line": run.journal.damaged_line}, table(rows))
    return Exit.OK


def _detail(entry: Entry) -> str:
    match entry["kind"]:
        case "start" | "set":
            return " ".join(f"{key}={value}" for key, value in entry["overrides"].items())
        case "begin":
            return "no receipt: interrupted, or still running"
        case "restart":
            return some(entry["changed"])
    return str(next((entry[key] for key in ("message", "reason", "ref", "path") if key in entry), ""))


def _output(args: argparse.Namespace, run: Run) -> int:
    run.flow.step(args.step)
    folders = [entry["dir"] for entry in run.journal.entries if entry.get("step") == args.step and entry.get("dir")]
    if not folders:
        raise InputError(f"the step '{args.step}' has not been taken yet. See: {run.command('status')}")
    folder = run.folder / folders[-1]
    # A step that runs its command several times keeps a log of each run.
    log, text = folder / LOG, ""
    if not log.is_file():
        log = max(folder.glob("*.log"), key=lambda path: path.stat().st_mtime_ns, default=log)
    if log.is_file():
        with log.open("rb") as file:
            if file.seek(max(0, log.stat().st_size - _MOST_BYTES)):
                say(f"This is the last {_MOST_BYTES >> 20} MiB of {log}")
            text = file.read().decode(errors="replace").replace("\r", "")
    shown = uncoloured(text).rstrip() or f"No output. See {folder}"
    emit(args, {"run": run.id, "dir": str(folder), "output": text}, shown)
    return Exit.OK
