"""Open Prefect's UI on the server that runs use, starting the embedded one if need be."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from passgate.cli.output import emit, say
from passgate.errors import Exit
from passgate.runner import endpoint, server


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-browser", action="store_true", help="only print the address and the password")


def main(args: argparse.Namespace) -> int:
    if chosen := endpoint.chosen():
        endpoint.require_reachable(chosen)
        url, password = os.environ.get("PREFECT_UI_URL") or chosen.ui_url, None
    else:
        with server.in_use():
            running = server.ensure(say)
        url, password = running.endpoint.ui_url, running.password
    text = f"Prefect's UI: {url}" + (f"\nPassword:     {password}" if password else "")
    emit(args, {"url": url, "password": password}, text)
    if not args.no_browser and _has_browser():
        _open(url)
    return Exit.OK


def _has_browser() -> bool:
    """Without a display Python falls back on a text browser, which cannot show the UI."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _open(url: str) -> None:
    """In a process of its own, since some browsers block, and many write to the terminal."""
    quiet = subprocess.DEVNULL
    opener = [sys.executable, "-P", "-m", "webbrowser", "-t", url]
    subprocess.Popen(opener, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
