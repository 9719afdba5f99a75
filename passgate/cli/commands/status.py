"""Show where a run stands, step by step. Exits 0 whenever it can tell."""

from __future__ import annotations

import argparse

from passgate.cli import common, view
from passgate.cli.output import emit
from passgate.engine.gates.run_status import RunStatus
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    status = RunStatus(common.find_run(args))
    paragraphs = [view.headline(status), view.steps_table(status), *view.advice(status)]
    emit(args, view.as_json(status), "\n\n".join(paragraphs))
    return Exit.OK
