"""Find the commit from which on a command fails, or a Pass is slow. Your own checkout is left as it is."""

from __future__ import annotations

import argparse

from passgate.analysis.bisection.search import Plan
from passgate.analysis.timers.readers import TIMERS
from passgate.analysis.timings import regex
from passgate.analysis.timings.read import READERS
from passgate.cli.common import typed
from passgate.cli.output import table
from passgate.cli.progress import Terminal
from passgate.cli.verdicts import add_strict, conclude
from passgate.engine.definition import Param
from passgate.language import listed, t
from passgate.searches.bisect.standalone import bisect

ONLY_A_COMMAND = True
"""Its one positional argument is another program's command line."""
_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add, duration, count = parser.add_argument, typed(Param("duration")), typed(Param("int", min=3))
    add("command", nargs="+", metavar="CMD", help=t("after --: a program and its arguments, or one shell line"))
    add("--good", required=True, metavar="A", help=t("a commit on which it passes"))
    add("--bad", default="HEAD", metavar="B", help=t("a later one on which it fails (default: HEAD)"))
    add("--build", metavar="CMD", help=t("a shell line that builds each commit; where it fails, the commit is skipped"))
    add("--pattern", default="", metavar="RE", help=t("a run that prints such a line has failed, even if it exits 0"))
    add("--timeout", type=duration, default="5m", metavar="T", help=t("a longer run has hung (default: 5m)"))
    add("--build-timeout", type=duration, default="2h", metavar="T", help=t("for a build (default: 2h)"))
    add("--carry", action="append", default=[], metavar="PATH", help=t("copy this file or folder into every commit"))
    add("--first-parent", action="store_true", help=t("name a merge, and not a commit on its branch"))
    add("--tries", type=count, default=Plan.tries, metavar="N", help=t("runs to see B fail (default: {})", Plan.tries))
    add("--max-runs", type=count, default=Plan.max_runs, metavar="N", help=t("stop after these (default: %(default)s)"))
    sure, how_sure = typed(Param("float", min=0.9, max=0.9999)), t("in the answer (default: %(default)s)")
    add("--confidence", type=sure, default=Plan.confidence, metavar="C", help=how_sure)
    add("--restart", action="store_true", help=t("forget the runs of an unfinished search"))
    add("--pass", dest="pass_name", metavar="NAME", help=t("look for a slow-down in this Pass, and not for a failure"))
    add("--pairs", type=count, metavar="N", help=t("with --pass: pairs of runs for each commit (default: 6)"))
    formats = t("with --pass: the log's format (default: recognised), or `function` or `process` to time with no log")
    add("--reader", choices=(*READERS, *TIMERS), help=formats)
    add("--timing-pattern", metavar="RE", help=t("with --pass: a timing line, with the groups name and time"))
    add("--unit", metavar="U", help=t("the unit of its times, if the line names none: {}", listed(regex.UNITS)))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    found = bisect(args, Terminal())
    commits = [(f"  {commit['id']}", commit["subject"]) for commit in found.commits[:_SHOWN]]
    more = ["  " + t("and {:,} more", len(found.commits) - _SHOWN)] if found.commits[_SHOWN:] else []
    reasons = [reason for reason in found.reasons if reason != found.summary]
    skipped = sum(trial.state == "skipped" for trial in found.trials)
    effort = t("Commits tried: {}. Skipped: {}. Runs: {}. Logs: {}", found.tested, skipped, found.runs, found.logs)
    lines = [t("{}: {}", t(found.verdict).capitalize(), found.summary), table(commits), *more, *reasons, effort]
    return conclude(args, found, "\n".join(filter(None, lines)))
