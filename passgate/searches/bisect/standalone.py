"""A search outside any run, for `passgate bisect`: it keeps its runs in a journal of its own."""

from __future__ import annotations

import argparse
import os
import re
from functools import partial
from pathlib import Path

from passgate.analysis.bisection.search import Plan
from passgate.analysis.timers.naming import is_name
from passgate.analysis.timers.readers import FUNCTION
from passgate.analysis.timings import regex
from passgate.engine.context import Progress
from passgate.engine.flow.settings import from_root
from passgate.engine.process.measurement_lock import alone
from passgate.engine.store.journal import FORMAT, Journal
from passgate.errors import InputError
from passgate.language import t
from passgate.searches.bisect.checkout import Job, exclusively
from passgate.searches.bisect.failure import bisect_failure
from passgate.searches.bisect.git import read_history
from passgate.searches.bisect.record import Record, key_of
from passgate.searches.bisect.result import Bisection

_OF_THE_TERMINAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|STY|WINDOW(ID)?|DISPLAY|GPG_TTY|(SSH|TMUX|TERM|XDG_SESSION|DBUS|VSCODE).*"
)
"""Variables that differ in a new terminal, which must not keep a search from resuming."""


def bisect(args: argparse.Namespace, progress: Progress) -> Bisection:
    job = _job(args)
    plan = Plan(args.confidence, args.tries, args.max_runs)
    env = sorted(item for item in job.env.items() if not _OF_THE_TERMINAL.fullmatch(item[0]))
    timing = [args.pass_name, args.reader, args.timing_pattern, args.unit]
    with exclusively(job):
        journal = _journal(job.folder / "searches", key_of(job, env, args.pattern, timing), args.restart)
        logs = journal.path.parent
        earlier = [entry["run"] for entry in journal.entries if entry["kind"] == "run"]
        record = Record(job, earlier, lambda entry: journal.append("run", run=entry))
        progress.began(
            "bisect", t("{:,} commits. If it is interrupted, the same command resumes.", len(job.history.parents))
        )
        if args.pass_name:
            found = _slowdown(args, job, plan, record, logs, progress)
        else:
            found = bisect_failure(job, args.pattern, plan, record, logs, progress)
        if found.ending != "stopped":
            journal.append("end")
    if record.reused:
        progress.say(t("Results taken from the unfinished search: {}", record.reused))
    return found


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


def _journal(searches: Path, key: str, restart: bool) -> Journal:
    """That of the last such search, unless it came to an end: what is asked again is run again."""
    number = max((int(path.suffix[1:]) for path in searches.glob(f"{key[:12]}.[0-9]*")), default=1)
    journal = Journal(searches / f"{key[:12]}.{number}" / "runs.jsonl")
    if journal.damaged_line or (journal.entries and (restart or journal.entries[-1]["kind"] == "end")):
        journal = Journal(searches / f"{key[:12]}.{number + 1}" / "runs.jsonl")
    if not journal.entries:
        journal.path.parent.mkdir(parents=True, exist_ok=True)
        journal.append("start", format=FORMAT)
    return journal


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
