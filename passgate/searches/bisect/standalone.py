"""A search outside any run, for `passgate bisect`: it keeps its runs in a journal of its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from passgate.engine.context import Progress
from passgate.engine.store.journal import FORMAT, Journal
from passgate.language import t
from passgate.searches.bisect.checkout import Job, exclusively
from passgate.searches.bisect.record import Record, key_of
from passgate.searches.bisect.result import Bisection

_OF_THE_TERMINAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|STY|WINDOW(ID)?|DISPLAY|GPG_TTY|(SSH|TMUX|TERM|XDG_SESSION|DBUS|VSCODE).*"
)
"""Variables that differ in a new terminal, which must not keep a search from resuming."""


def resumable(
    job: Job, terms: Sequence[object], restart: bool, progress: Progress, search: Callable[[Record, Path], Bisection]
) -> Bisection:
    """`search` is given the record and the folder for its logs. `terms` are what else its answers depend on."""
    env = sorted(item for item in job.env.items() if not _OF_THE_TERMINAL.fullmatch(item[0]))
    with exclusively(job):
        journal = _journal(job.folder / "searches", key_of(job, env, *terms), restart)
        earlier = [entry["run"] for entry in journal.entries if entry["kind"] == "run"]
        record = Record(job, earlier, lambda entry: journal.append("run", run=entry))
        title = t("{:,} commits. If it is interrupted, the same command resumes.", len(job.history.parents))
        progress.began("bisect", title)
        found = search(record, journal.path.parent)
        if found.ending != "stopped":
            journal.append("end")
    if record.reused:
        progress.say(t("Results taken from the unfinished search: {}", record.reused))
    return found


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
