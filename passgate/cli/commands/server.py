"""Show or stop the embedded Prefect server. It starts by itself when a run needs it, and exits when idle."""

from __future__ import annotations

import argparse

from passgate._util.columns import table
from passgate.cli.output import emit
from passgate.errors import Exit
from passgate.language import t
from passgate.runner import endpoint
from passgate.runner.server import embedded


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("status", "stop"), default="status", help=t("default: status"))


def main(args: argparse.Namespace) -> int:
    if args.action == "stop":
        stopped = embedded.stop()
        text = t("Stopped the embedded Prefect server.") if stopped else t("No embedded Prefect server was running.")
        emit(args, {"state": "stopped", "was_running": stopped is not None}, text)
        return Exit.OK
    found, chosen = embedded.find(), endpoint.chosen()
    states = {"stopped": t("stopped; it starts when a run needs it"), "starting": t("starting")}
    data = {
        "state": (state := "stopped" if found is None else "running" if found.listening() else "starting"),
        "url": found and found.endpoint.ui_url,
        "pid": found and found.pid,
        "idle_seconds": found and found.idle_seconds,
        "folder": str(embedded.folder()),
        "prefect_api_url": chosen and chosen.api_url,
    }
    rows = {t("embedded server"): states.get(state, t("running")), t("address"): data["url"], "pid": data["pid"]}
    rows |= {t("exits after"): found and t("{:g} s idle", found.idle_seconds), t("folder"): data["folder"]}
    rows[t("runs use")] = chosen and f"{chosen.api_url} (PREFECT_API_URL)"
    emit(args, data, table([(label, str(value)) for label, value in rows.items() if value]))
    return Exit.OK
