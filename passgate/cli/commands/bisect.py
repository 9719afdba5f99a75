"""Find the commit from which on a command fails, or a Pass is slow. Your own checkout is left as it is."""

from __future__ import annotations

import argparse
import os
from functools import partial
from pathlib import Path

from passgate._util.columns import table
from passgate.analysis.bisection.search import Plan
from passgate.analysis.timers.naming import is_name
from passgate.analysis.timers.readers import FUNCTION, TIMERS
from passgate.analysis.timings import regex
from passgate.analysis.timings.read import READERS
from passgate.analysis.timings.units import UNITS
from passgate.cli.common import typed
from passgate.cli.progress import Terminal
from passgate.cli.verdicts import add_strict, conclude
from passgate.engine.context import Progress
from passgate.engine.definition import Param
from passgate.engine.flow.settings import from_root
from passgate.engine.process.measurement_lock import alone
from passgate.errors import InputError
from passgate.language import listed, t
from passgate.searches.bisect.checkout import Job
from passgate.searches.bisect.failure import bisect_failure
from passgate.searches.bisect.git import read_history
from passgate.searches.bisect.record import Record
from passgate.searches.bisect.result import Bisection
from passgate.searches.bisect.standalone import resumable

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
    add("--unit", metavar="U", help=t("the unit of its times, if the line names none: {}", listed(UNITS)))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    job, plan, progress = _job(args), Plan(args.confidence, args.tries, args.max_runs), Terminal()
    search = partial(_slowdown, args, job) if args.pass_name else partial(bisect_failure, job, args.pattern)
    terms = args.pattern, [args.pass_name, args.reader, args.timing_pattern, args.unit]
    found = resumable(job, terms, args.restart, progress, lambda record, logs: search(plan, record, logs, progress))
    commits = [(f"  {commit['id']}", commit["subject"]) for commit in found.commits[:_SHOWN]]
    more = ["  " + t("and {:,} more", len(found.commits) - _SHOWN)] if found.commits[_SHOWN:] else []
    reasons = [reason for reason in found.reasons if reason != found.summary]
    skipped = sum(trial.state == "skipped" for trial in found.trials)
    effort = t("Commits tried: {}. Skipped: {}. Runs: {}. Logs: {}", found.tested, skipped, found.runs, found.logs)
    lines = [t("{}: {}", t(found.verdict).capitalize(), found.summary), table(commits), *more, *reasons, effort]
    return conclude(args, found, "\n".join(filter(None, lines)))


def _job(args: argparse.Namespace) -> Job:
    if args.pass_name and args.pattern:
        raise InputError(t("--pattern marks a failure, and --pass looks for none. For timing lines: --timing-pattern"))
    if not args.pass_name and any((args.pairs, args.reader, args.timing_pattern, args.unit)):
        raise InputError(t("--pairs, --reader, --timing-pattern and --unit are for a slow-down. Add --pass NAME."))
    here = Path.cwd().resolve()
    # A submodule has a history of its own.
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    words = args.command
    is_line = len(words) == 1 and not os.path.isfile(words[0])  # noqa: PTH113 (a line may be too long for a name)
    return Job(
        root,
        read_history(root, args.good, args.bad, args.first_parent),
        command=["sh", "-e", "-c", *words] if is_line else ["env", *words] if "=" in words[0] else words,
        builds=[["sh", "-e", "-c", args.build]] if args.build else [],
        env=dict(os.environ),
        timeout=args.timeout,
        build_timeout=args.build_timeout,
        carry=[from_root(here / name, root) for name in args.carry],
        subfolder=str(here.relative_to(root)),
    )


def _slowdown(
    args: argparse.Namespace, job: Job, plan: Plan, record: Record, logs: Path, progress: Progress
) -> Bisection:
    from passgate.analysis.stats.paired import USUAL_PAIRS  # scipy takes a while to load
    from passgate.searches.bisect.slowdown import SlowdownSearch, Timing

    reader = args.reader or ("regex" if args.timing_pattern or args.unit else None)
    if reader != "regex" and (args.timing_pattern or args.unit):
        raise InputError(t("--reader {} takes no --timing-pattern or --unit. Leave one or the other out.", reader))
    if reader == FUNCTION and not is_name(args.pass_name):
        raise InputError(t("'{}' is no name of a function or class.", args.pass_name))
    patterns = regex.patterns(args.timing_pattern, args.unit, None) if reader == "regex" else None
    timing = Timing(args.pass_name, args.pairs or USUAL_PAIRS, reader, patterns)
    machine = partial(alone, t("bisect in {}", job.workspace.root), job.env, progress.say)
    return SlowdownSearch(job, timing, plan, record, logs, progress, machine).run()
