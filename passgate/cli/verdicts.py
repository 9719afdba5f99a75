"""How a command that judges ends."""

from __future__ import annotations

import argparse

from passgate.analysis.verdicts import Judged, plain
from passgate.cli.output import emit
from passgate.errors import Exit
from passgate.language import t


def add_strict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help=t("exit 1 on a warning"))


def conclude(args: argparse.Namespace, result: Judged, text: str) -> Exit:
    emit(args, plain(result), text)
    return exit_code(args, result.verdict)


def exit_code(args: argparse.Namespace, verdict: str) -> Exit:
    warning = Exit.FAILED if args.strict else Exit.OK
    return {"pass": Exit.OK, "warning": warning, "fail": Exit.FAILED, "inconclusive": Exit.REFUSED}[verdict]
