"""Bisecting a command that fails."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from passgate.analysis.bisection.search import Plan, SearchResult, Trial, search
from passgate.analysis.failures.signature import Failure, compile_pattern, failure_of
from passgate.engine.context import Progress
from passgate.searches.bisect.checkout import Checkout, Job
from passgate.searches.bisect.record import Entry, Record
from passgate.searches.bisect.result import OWN_TREE, Bisection, result, short

_COMMITTED = "Only what is committed is tried: carry along any other file that the command needs."


def bisect_failure(job: Job, pattern: str, plan: Plan, record: Record, logs: Path, progress: Progress) -> Bisection:
    compile_pattern(pattern)  # before a long build
    checkout = Checkout(job, "tree", logs, progress)
    runs: Counter[str] = Counter()
    unusable: dict[str, str] = {}

    def run(commit: str) -> Entry:
        if why := checkout.move_to(commit):
            progress.say(f"{short([commit])} {why}")
            return {"unusable": why, "log": str(logs / f"{commit[:12]}-build.log")}
        log = logs / f"{commit[:12]}-{runs[commit] + 1}.log"
        outcome = checkout.run(log)
        failure = failure_of(
            log,
            exit_code=outcome.exit_code,
            signal=outcome.signal,
            timed_out=outcome.ending == "timeout",
            pattern=pattern,
            roots=[checkout.copy.folder, job.workspace.root, logs],
        )
        progress.say(f"{short([commit])} {f'fails with {failure.describe()}' if failure else 'passes'}")
        return {"failure": failure and asdict(failure), "log": str(log)}

    def trial(commit: str) -> Trial:
        entry = record.answer(commit, lambda: run(commit))
        if "unusable" in entry:
            unusable[commit] = entry["unusable"]
            return "unusable"
        runs[commit] += 1
        return Failure(**entry["failure"]) if entry["failure"] else "passed"

    found = search(job.history, trial, plan)
    return result(checkout, found, _reasons(job, found), unusable, runs.total(), logs)


def _reasons(job: Job, found: SearchResult) -> list[str]:
    bad, failure = found.tallies[job.history.bad], found.failure
    end = f"The bad end {short([job.history.bad])}"
    if found.ending == "bad_passes":
        return [
            f"{end} passed all of its {bad.runs} runs. If the failure shows only in the output, give a pattern; if it "
            "is rarer than that, try more often.",
            _COMMITTED,
        ]
    if not failure:
        return []
    if found.ending == "bad_varies":
        seen = "; ".join(each.describe() for each, _ in bad.failures.most_common(3))
        if not bad.failures[failure]:
            return [f"{end} never failed with {failure.describe()}, but with {seen}.", _COMMITTED]
        return [
            f"{end} never failed twice alike in {bad.runs} runs: {seen}. Make the failure more frequent, or have the "
            "command print the same thing each time."
        ]
    if found.ending == "good_fails":
        return _good_fails(job, found, failure)
    if found.ending not in ("found", "several"):
        return []
    culprit = found.tallies[found.culprits[0]]
    passing = (commit for commit in found.edge if commit not in found.skipped)
    return [
        f"{short(found.culprits[:1])} failed in {culprit.failures[failure]} of {culprit.runs} runs, "
        f"with {failure.describe()}.",
        *(f"Before it, {short([commit])} passed {found.tallies[commit].passes} runs." for commit in passing),
    ]


def _good_fails(job: Job, found: SearchResult, failure: Failure) -> list[str]:
    if found.edge != [job.history.good]:
        return [
            f"{short(found.edge)} has the failure already, and comes before the good end: it was fixed on the way "
            "there, and not on the way to the bad end. Name an earlier commit as good."
        ]
    alike = f"The good end {short(found.edge)} fails as the bad end does, with {failure.describe()}."
    if failure.kind == "exit" and failure.detail in ("126", "127"):
        return [f"{alike} The command cannot be started: fix its name, or give a build command.", _COMMITTED]
    if failure.kind == "hang":
        return [f"{alike} Raise the time limit of {job.timeout:g} s, or name an earlier commit as good."]
    return [f"{alike} Name an earlier commit as good.", f"Or {OWN_TREE}", _COMMITTED]
