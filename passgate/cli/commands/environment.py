"""Show the versions and variables that decide a model's results, or how they differ from another machine's."""

from __future__ import annotations

import argparse
import os
from dataclasses import asdict
from pathlib import Path

from passgate._util.columns import table
from passgate._util.outputs import check_new
from passgate.analysis.environment.capture import capture, write_environment
from passgate.analysis.environment.diff import differences, read_environment
from passgate.cli.output import emit
from passgate.errors import Exit
from passgate.language import t


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", default="python3", help=t("the Python that has the model's dependencies"))
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=t("also save them in this new file"))
    parser.add_argument("--diff", type=Path, metavar="FILE", help=t("show only what differs from a saved file"))


def main(args: argparse.Namespace) -> int:
    if args.output:
        check_new(args.output)
    values = capture(os.environ, args.python)
    changed = differences(read_environment(args.diff), values) if args.diff else []
    if args.output:
        write_environment(values, args.output)
    text = table(list(values.items()))
    if args.diff:
        rows = [(each.key, each.old or "-", each.new or "-") for each in changed]
        text = table([("", str(args.diff), t("here")), *rows]) if rows else t("Nothing differs from {}.", args.diff)
    emit(args, {"values": values, "differences": list(map(asdict, changed))}, text)
    return Exit.OK
