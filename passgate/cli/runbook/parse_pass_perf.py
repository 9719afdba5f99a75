"""Rank the Passes in a log, and save the table as pass_perf_<time>.log. Exits 1 on a warning, 3 on a cut log."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.analysis.timings.ranking import Goal
from passgate.cli.main import main


def entry() -> int:
    """The runbook's `parse_pass_perf.py`: its arguments, put into those of `passgate passes`."""
    parser = argparse.ArgumentParser(prog="parse_pass_perf.py", description=__doc__)
    add = parser.add_argument
    add("-l", "--log", required=True, nargs="+", action="extend", type=Path, help="log files, or folders of them")
    add("--compare", nargs="+", action="extend", default=[], metavar="OLD", help="an earlier log of the same workload")
    add("--time-threshold", default=Goal.seconds, metavar="S", help="the target's seconds (default: %(default)s)")
    add("--ops-threshold", default=Goal.ops, metavar="N", help="the size that they are for (default: %(default)s)")
    add("-q", "--quiet", action="store_true", help="do not list the files that were read")
    add("--log-dir", default="./perf_logs", metavar="DIR", help="where to save the table (default: %(default)s)")
    args = parser.parse_args()
    return main(
        [
            "passes",
            "--strict",
            f"--time-threshold={args.time_threshold}",
            f"--ops-threshold={args.ops_threshold}",
            f"--save-in={args.log_dir}",
            *(f"--compare={old}" for old in args.compare),
            *([] if args.quiet else ["--list-files"]),
            *(str(log.absolute()) for log in args.log),  # so that none reads as an option
        ]
    )
