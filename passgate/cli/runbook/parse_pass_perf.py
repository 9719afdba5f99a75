"""Rank the Passes in a log, and save the table as pass_perf_<time>.log. Exits 1 on a warning, 3 on a cut log."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from passgate.analysis.timings.ranking import Goal
from passgate.cli.main import guarded, main
from passgate.cli.parser import Parser
from passgate.language import t, translated


def entry() -> int:
    return guarded("parse_pass_perf.py", sys.argv[1:], _as_passes)


def _as_passes(argv: Sequence[str]) -> int:
    """The runbook's arguments, put into those of `passgate passes`."""
    parser = Parser(prog="parse_pass_perf.py", description=translated(__doc__))
    add = parser.add_argument
    add("-l", "--log", required=True, nargs="+", action="extend", help=t("log files, or folders that hold them"))
    add("--compare", nargs="+", action="extend", metavar="OLD", help=t("an earlier log of the same workload"))
    add("--time-threshold", default=Goal.seconds, metavar="S", help=t("the target's seconds (%(default)s)"))
    add("--ops-threshold", default=Goal.ops, metavar="N", help=t("the target's size (%(default)s)"))
    add("-q", "--quiet", action="store_true", help=t("do not list the files that were read"))
    add("--log-dir", default="./perf_logs", metavar="DIR", help=t("where to save the table (%(default)s)"))
    args = parser.parse_args(argv)
    words = [f"--time-threshold={args.time_threshold}", f"--ops-threshold={args.ops_threshold}", "--strict"]
    words += [f"--save-in={args.log_dir}", *(f"--compare={old}" for old in args.compare or ())]
    words += [] if args.quiet else ["--list-files"]
    return main(["passes", *words, *(str(Path(log).absolute()) for log in args.log)])  # none may read as an option
