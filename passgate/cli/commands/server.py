"""Show or stop the embedded Prefect server. It starts by itself when a run needs it, and exits when idle."""

from __future__ import annotations

import argparse

from passgate.cli.output import emit, table
from passgate.errors import Exit
from passgate.runner import endpoint
from passgate.runner.server import embedded


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("status", "stop"), default="status", help="default: status")


def main(args: argparse.Namespace) -> int:
    if args.action == "stop":
        stopped = embedded.stop()
        text = "Stopped the embedded Prefect server." if stopped else "The embedded Prefect server was not running."
        emit(args, {"state": "stopped", "was_running": stopped is not None}, text)
    else:
        _status(args)
    return Exit.OK


def _status(args: argparse.Namespace) -> None:
    found, chosen = embedded.find(), endpoint.chosen()
    state = "stopped" if found is None else "running" if found.listening() else "starting"
    rows = [("embedded server", state if found else "stopped; it starts when a run needs it")]
    if found:
        rows += [
            ("address", found.endpoint.ui_url),
            ("pid", str(found.pid)),
            ("exits after", f"{found.idle_seconds:g} s idle"),
        ]
    rows.append(("folder", str(embedded.folder())))
    if chosen:
        rows.append(("runs use", f"{chosen.api_url} (PREFECT_API_URL)"))
    data = {
        "state": state,
        "url": found.endpoint.ui_url if found else None,
        "pid": found.pid if found else None,
        "idle_seconds": found.idle_seconds if found else None,
        "folder": str(embedded.folder()),
        "prefect_api_url": chosen.api_url if chosen else None,
    }
    emit(args, data, table(rows))
