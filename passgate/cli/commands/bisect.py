"""Find the commit from which on a command fails, or a Pass is slow. Your own checkout is left as it is."""

from __future__ import annotations

import argparse

from passgate.analysis.bisection.search import Plan
from passgate.analysis.timings import regex
from passgate.analysis.timings.read import READERS
from passgate.cli.common import typed
from passgate.cli.output import table
from passgate.cli.progress import Terminal
from passgate.cli.verdicts import add_strict, conclude
from passgate.engine.definition import Param
from passgate.searches.bisect.result import Bisection
from passgate.searches.bisect.standalone import bisect

ONLY_A_COMMAND = True
"""Its one positional argument is another program's command line."""
_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add, duration, count = parser.add_argument, typed(Param("duration")), typed(Param("int", min=3))
    add("command", nargs="+", metavar="CMD", help="after --: a program and its arguments, or one shell line")
    add("--good", required=True, metavar="A", help="a commit on which it passes")
    add("--bad", default="HEAD", metavar="B", help="a later one on which it fails (default: %(default)s)")
    add("--build", metavar="CMD", help="a shell line that builds each commit; where it fails, the commit is skipped")
    add("--pattern", default="", metavar="RE", help="a run that prints such a line has failed, even if it exits 0")
    add("--timeout", type=duration, default="5m", metavar="T", help="a longer run has hung (default: %(default)s)")
    add("--build-timeout", type=duration, default="2h", metavar="T", help="for a build (default: %(default)s)")
    add("--carry", action="append", default=[], metavar="PATH", help="lay this file or folder over every commit")
    add("--first-parent", action="store_true", help="name a merge, and not a commit on its branch")
    add("--tries", type=count, default=Plan.tries, metavar="N", help="runs to see B fail (default: %(default)s)")
    add("--max-runs", type=count, default=Plan.max_runs, metavar="N", help="stop after these (default: %(default)s)")
    sure = typed(Param("float", min=0.9, max=0.9999))
    add("--confidence", type=sure, default=Plan.confidence, metavar="C", help="in the answer (default: %(default)s)")
    add("--restart", action="store_true", help="forget the runs of an unfinished search")
    add("--pass", dest="pass_name", metavar="NAME", help="look for a slow-down in this Pass, and not for a failure")
    add("--pairs", type=count, metavar="N", help="with --pass: pairs of runs for each commit (default: 6)")
    add("--reader", choices=READERS, help="with --pass: the log's format (default: recognised from the log)")
    add("--timing-pattern", metavar="RE", help="with --pass: a timing line, with the groups name and time")
    add("--unit", metavar="U", help=f"the unit of its times, if the line names none: {', '.join(regex.UNITS)}")
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    found = bisect(args, Terminal())
    return conclude(args, found, _text(found))


def _text(found: Bisection) -> str:
    commits = [(f"  {commit['id']}", commit["subject"]) for commit in found.commits[:_SHOWN]]
    more = [f"  and {len(found.commits) - _SHOWN:,} more"] if found.commits[_SHOWN:] else []
    reasons = [reason for reason in found.reasons if reason != found.summary]
    skipped = sum(trial.state == "skipped" for trial in found.trials)
    effort = f"Commits tried: {found.tested}. Skipped: {skipped}. Runs: {found.runs}. Logs: {found.logs}"
    lines = [f"{found.verdict.capitalize()}: {found.summary}", table(commits), *more, *reasons, effort]
    return "\n".join(filter(None, lines))
