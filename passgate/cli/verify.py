"""Exit 0 only for a finished, intact run whose last source is this one. Every byte of evidence is read."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from passgate.cli import common
from passgate.cli.output import emit
from passgate.engine.verify import verify
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("--commit", metavar="REV", help="check against this commit, not the working tree")


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    reasons = verify(run, args.commit)
    result = next((receipt.message for receipt in reversed(run.history.latest.values()) if receipt.report), "")
    if reasons:
        lines = [f"Run {run.id} does not verify.", *map(str, reasons)]
    else:
        lines = [f"Run {run.id} is finished, intact, and ends on {args.commit or 'this source'}.", result]
    data = {"run": run.id, "verdict": "fail" if reasons else "pass", "reasons": list(map(asdict, reasons))}
    emit(args, data | {"result": None if reasons else result}, "\n".join(filter(None, lines)))
    return Exit.REFUSED if reasons else Exit.OK
