"""Open Prefect's UI at a run's page, on the server that runs use, starting the embedded one if need be."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from urllib.parse import quote

from passgate.cli import common
from passgate.cli.output import emit, say
from passgate.errors import Exit, PassgateError
from passgate.language import t
from passgate.remote.team import Team
from passgate.runner import endpoint
from passgate.runner.server import embedded


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--no-browser", action="store_true", help=t("only print the address and the password"))


def main(args: argparse.Namespace) -> int:
    if target := endpoint.chosen():
        endpoint.require_reachable(target)
        flow_run_id, password = _flow_run(args), None
    else:
        flow_run_id = _flow_run(args)
        with embedded.in_use():
            running = embedded.ensure(say)
        target, password = running.endpoint, running.password
    url = target.page_of(flow_run_id if flow_run_id and _knows(target, flow_run_id) else None)
    text = t("Prefect's UI: {}", url) + (t("\nPassword:     {}", password) if password else "")
    emit(args, {"url": url, "password": password}, text)
    # Without a display Python falls back on a text browser, which cannot show the UI.
    has_browser = sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if has_browser and not args.no_browser:  # in a process of its own: some block, and many write to the terminal
        opener, quiet = [sys.executable, "-P", "-m", "webbrowser", "-t", url], subprocess.DEVNULL
        subprocess.Popen(opener, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return Exit.OK


def _flow_run(args: argparse.Namespace) -> str | None:
    """That of the named run, here or deployed; by default that of the latest run here, if there is one."""
    try:
        return common.find_run(args).history.flow_run_id
    except PassgateError:
        if args.run and not endpoint.chosen():
            raise
    return Team().find(args.run, to_change=False).id if args.run else None


def _knows(target: endpoint.Endpoint, flow_run_id: str) -> bool:
    try:
        target.request(f"/flow_runs/{quote(flow_run_id)}", timeout=10)
    except endpoint.NETWORK_ERRORS as error:
        if getattr(error, "code", None) == 404:
            say(t("This server does not know the run. It will once `passgate run` takes a step of it."))
            return False
    return True
