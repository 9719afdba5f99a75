"""Write a run as one HTML page that works offline: its verdict, steps, gates, attempts, report and pictures."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate._util.files import write_atomically
from passgate._util.outputs import Output
from passgate.cli import common
from passgate.cli.output import emit, say
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError
from passgate.operations.results import near
from passgate.page.render import SIGNATURE, render_page
from passgate.page.words import LANGUAGES


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: .passgate/pages/RUN.html")
    parser.add_argument("--language", choices=LANGUAGES, help="the one that it opens in (default: the run's)")


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    path = (args.output or run.workspace.state / "pages" / f"{run.folder.name}.html").resolve()
    _check_is_no_evidence(run, path)
    output = Output(path, "page", _is_page)
    output.check()
    status = RunStatus(run)
    page = render_page(status, args.language).encode()
    if not args.output:
        run.workspace.prepare()
    with output.writing():
        if path.exists() and not path.is_file():  # a rename would put a file in a device's place
            path.write_bytes(page)
        else:
            write_atomically(path, page)
    if args.output and run.snapshot() != status.source:
        say(f"warning: {near(path)} now counts as a change to the source. Move it, or have git ignore it.")
    data = {"run": run.id, "state": status.state, "page": str(path), "bytes": len(page)}
    emit(args, data, f"Page: {near(path)}")
    return Exit.OK


def _check_is_no_evidence(run: Run, path: Path) -> None:
    if path.is_relative_to(run.workspace.runs.resolve()) or path.is_relative_to(run.folder.resolve() / "steps"):
        raise InputError(f"{path} lies among a run's evidence, which it would damage. Name another file with -o.")


def _is_page(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE
