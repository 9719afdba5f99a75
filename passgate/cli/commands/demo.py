"""Watch a real run of a flow on a small program, in a scratch git repository.

The notes and patches are prepared. Everything else is built, run and measured as you watch.
"""

from __future__ import annotations

import argparse
import importlib
import shutil
import time
from pathlib import Path

from passgate._util.durations import clock
from passgate.cli.output import emit
from passgate.demos.demo import Demo, make_repository
from passgate.errors import Exit, InputError
from passgate.operations.status import described, report_of
from passgate.runner import endpoint
from passgate.runner.server import embedded


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "flow", nargs="?", default="pass-perf", choices=["pass-perf", "triage", "precision", "model-audit", "debug"]
    )
    parser.add_argument("--dir", type=Path, help="a new folder for the repository (default: a temporary one, kept)")
    parser.add_argument("--language", choices=["en", "zh"], default="en", help="the report's language")


def main(args: argparse.Namespace) -> int:
    began = time.monotonic()
    story = importlib.import_module(f"passgate.demos.{args.flow.replace('-', '_')}")
    if missing := [tool for tool in ("git", *story.TOOLS) if not shutil.which(tool)]:
        raise InputError(f"the demo needs {', '.join(missing)}. On Debian: apt-get install git cmake g++ make")
    demo = Demo(make_repository(args.dir, story.SUBJECT), story.PREPARED)
    if not endpoint.chosen():
        embedded.warm()
    story.play(demo, args.language)
    status = demo.status()
    report = report_of(status)
    took = time.monotonic() - began
    text = f"\nThe demo took {clock(took)}. Its repository is {demo.root}\nRead the report: {report}"
    emit(args, described(status).json() | {"dir": str(demo.root), "seconds": round(took, 1)}, text)
    return Exit.OK
