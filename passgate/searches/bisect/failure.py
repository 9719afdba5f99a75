"""Bisecting a command that fails."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from passgate.analysis.bisection.search import Plan, SearchResult, Trial, search
from passgate.analysis.failures.signature import Failure, compile_pattern, failure_of
from passgate.engine.context import Progress
from passgate.engine.process.children import Outcome
from passgate.language import clauses, phrase, sentences, t
from passgate.searches.bisect.checkout import Checkout, Job
from passgate.searches.bisect.record import Entry, Record
from passgate.searches.bisect.result import OWN_TREE, Bisection, result, short

_COMMITTED = phrase("Only what is committed is tried: carry along any other file that the command needs.")


def failure_after(outcome: Outcome, log: Path, pattern: str, *roots: Path) -> Failure | None:
    code, hung = outcome.exit_code, outcome.ending == "timeout"
    return failure_of(log, exit_code=code, signal=outcome.signal, timed_out=hung, pattern=pattern, roots=roots)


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
        failure = failure_after(checkout.run(log), log, pattern, checkout.copy.folder, job.workspace.root, logs)
        progress.say(f"{short([commit])} {t('fails with {}', failure.describe()) if failure else t('passes')}")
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
    bad, end, failure = found.tallies[job.history.bad], short([job.history.bad]), found.failure
    if found.ending == "bad_passes":
        way_on = t("If the failure shows only in the output, give a pattern; if it is rarer than that, try more often.")
        return [t("The bad end {} passed all of its {} runs. {}", end, bad.runs, way_on), t(_COMMITTED)]
    if not failure:
        return []
    how = failure.describe()
    if found.ending == "bad_varies":
        seen = clauses(each.describe() for each, _ in bad.failures.most_common(3))
        if not bad.failures[failure]:
            return [t("The bad end {} never failed with {}, but with {}.", end, how, seen), t(_COMMITTED)]
        way_on = t("Make the failure more frequent, or have the command print the same thing each time.")
        return [t("The bad end {} never failed twice alike in {} runs: {}. {}", end, bad.runs, seen, way_on)]
    if found.ending == "good_fails":
        return _good_fails(job, found, failure)
    if found.ending not in ("found", "several"):
        return []
    name, culprit = short(found.culprits[:1]), found.tallies[found.culprits[0]]
    passing = (commit for commit in found.edge if commit not in found.skipped)
    return [
        t("{} failed in {} of {} runs, with {}.", name, culprit.failures[failure], culprit.runs, how),
        *(t("Before it, {} passed {} runs.", short([commit]), found.tallies[commit].passes) for commit in passing),
    ]


def _good_fails(job: Job, found: SearchResult, failure: Failure) -> list[str]:
    end, way_on = short(found.edge), t("Name an earlier commit as good.")
    if found.edge != [job.history.good]:
        why = t("it was fixed on the way there, and not on the way to the bad end")
        return [t("{} has the failure already, and comes before the good end: {}. {}", end, why, way_on)]
    alike = t("The good end {} fails as the bad end does, with {}.", end, failure.describe())
    if failure.cannot_start:
        return [t("{} The command cannot be started: fix its name, or give a build command.", alike), t(_COMMITTED)]
    if failure.kind == "hang":
        return [t("{} Raise the time limit of {:g} s, or name an earlier commit as good.", alike, job.timeout)]
    return [sentences([alike, way_on]), t(OWN_TREE), t(_COMMITTED)]
