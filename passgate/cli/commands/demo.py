"""Watch a real run of a flow on a small program, in a scratch git repository.

The notes and patches are prepared. Everything else is built, run and measured as you watch.
"""

from __future__ import annotations

import argparse
import importlib
import os
import shutil
import time
from pathlib import Path

from passgate import language
from passgate._util.durations import clock
from passgate.cli.output import emit
from passgate.demos.demo import Demo, make_repository
from passgate.errors import Exit, InputError
from passgate.language import listed, t
from passgate.operations.status import described
from passgate.runner import endpoint
from passgate.runner.server import embedded


def configure(parser: argparse.ArgumentParser) -> None:
    flows = ["pass-perf", "triage", "precision", "model-audit", "debug"]
    parser.add_argument("flow", nargs="?", default=flows[0], choices=flows)
    parser.add_argument("--dir", type=Path, help=t("a new folder for it (default: a temporary one, which is kept)"))
    parser.add_argument(
        "--language", choices=language.LANGUAGES, help=t("the language of all that it prints and writes")
    )


def main(args: argparse.Namespace) -> int:
    began = time.monotonic()
    os.environ[language.VARIABLE] = args.language or language.current()  # for the commands that it types, too
    language.choose()
    story = importlib.import_module(f"passgate.demos.{args.flow.replace('-', '_')}")
    if missing := [tool for tool in ("git", *story.TOOLS) if not shutil.which(tool)]:
        raise InputError(t("the demo needs {}. On Debian: apt-get install git cmake g++ make", listed(missing)))
    demo = Demo(make_repository(args.dir, story.SUBJECT), story.PREPARED)
    if not endpoint.chosen():
        embedded.warm()
    story.play(demo)
    status, took = described(demo.status()), time.monotonic() - began
    text = t("\nThe demo took {}. Its repository is {}\nRead the report: {}", clock(took), demo.root, status.report)
    emit(args, status.json() | {"dir": str(demo.root), "seconds": round(took, 1)}, text)
    return Exit.OK
