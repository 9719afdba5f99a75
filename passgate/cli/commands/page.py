"""Write a run as one HTML page that works offline: its verdict, steps, gates, attempts, report and pictures."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common
from passgate.cli.output import emit, say
from passgate.engine.gates.run_status import RunStatus
from passgate.errors import Exit
from passgate.language import LANGUAGES, t
from passgate.operations.results import near
from passgate.page.render import write_page


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=t("default: .passgate/pages/RUN.html"))
    parser.add_argument("--language", choices=LANGUAGES, help=t("the one that it opens in (default: the run's)"))


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    status = RunStatus(run)
    path, size = write_page(status, args.output, args.language)
    if args.output and run.snapshot() != status.source:
        say(t("warning: {} now counts as a change to the source. Move it, or have git ignore it.", near(path)))
    emit(args, {"run": run.id, "state": status.state, "page": str(path), "bytes": size}, t("Page: {}", near(path)))
    return Exit.OK
