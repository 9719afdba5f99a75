"""Show where a run stands, step by step. Exits 0 whenever it can tell."""

from __future__ import annotations

import argparse

from passgate.cli import common, view
from passgate.cli.output import emit
from passgate.engine.standing import Standing
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    standing = Standing(common.find_run(args))
    paragraphs = [view.headline(standing), view.steps_table(standing), *view.advice(standing)]
    emit(args, view.as_json(standing), "\n\n".join(paragraphs))
    return Exit.OK
