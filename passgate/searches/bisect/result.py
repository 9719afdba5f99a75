"""What a search found, as data and in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from passgate.analysis.bisection.search import SearchResult
from passgate.analysis.failures.signature import Failure
from passgate.analysis.verdicts import Verdict
from passgate.language import phrase, some, t
from passgate.searches.bisect import git as repository
from passgate.searches.bisect.checkout import Checkout, Job

OWN_TREE = phrase(
    "Or an editable install, or a path inside a script, makes every commit run your own tree. "
    "Then have the command take its code from the current folder, as with PYTHONPATH=src."
)


@dataclass(frozen=True)
class Tested:
    id: str
    state: Literal["good", "bad", "skipped"]
    runs: int
    failed: int
    why: str
    """For a skipped commit."""


@dataclass(frozen=True)
class Bisection:
    verdict: Verdict
    """`pass` names the culprit, and `warning` a few commits of which it is one."""
    summary: str
    culprits: list[str]
    commits: list[dict[str, str]]
    reasons: list[str]
    ending: str
    good: str
    bad: str
    failure: Failure | None
    tested: int
    runs: int
    trials: list[Tested]
    logs: Path
    slowdown: dict[str, float] | None = None


def short(commits: Sequence[str]) -> str:
    return some([commit[:12] for commit in commits], 5)


def result(
    checkout: Checkout, found: SearchResult, reasons: list[str], unusable: Mapping[str, str], runs: int, logs: Path
) -> Bisection:
    job, culprits = checkout.job, found.culprits
    subjects = repository.subjects(job.workspace.root, culprits)
    trials = [_tested(found, commit, unusable) for commit in found.tallies]
    verdict: Verdict = "pass" if found.ending == "found" else "warning"
    if found.ending not in ("found", "several"):
        verdict = "inconclusive"
    reasons = [*_ending(job, found, trials), *reasons, *_cautions(checkout, found, trials)]
    if cut := repository.cut_off(job.workspace.root) & set(culprits):
        verdict = "inconclusive"
        reasons.insert(0, t("The parents of {} are missing. {}", short(sorted(cut)), t(repository.UNSHALLOW)))
    summary = reasons[0]
    if verdict == "pass":
        summary = t("The first bad commit is {}: {}", short(culprits), subjects[culprits[0]])
    elif verdict == "warning":
        summary = t("The first bad commit is one of these {}: {}", len(culprits), short(culprits))
    commits = [{"id": commit, "subject": subject} for commit, subject in subjects.items()]
    ends, tested = (job.history.good, job.history.bad), len(trials)
    return Bisection(
        verdict, summary, culprits, commits, reasons, found.ending, *ends, found.failure, tested, runs, trials, logs
    )


def _tested(found: SearchResult, commit: str, unusable: Mapping[str, str]) -> Tested:
    tally = found.tallies[commit]
    failed = tally.failures[found.failure] if found.failure else 0
    if commit not in found.skipped:
        return Tested(commit, "bad" if failed else "good", tally.runs, failed, "")
    if tally.stray:
        why = t("failed in only {} of {} runs, too seldom to have the later commits' bug", failed, tally.runs)
    else:
        why = unusable.get(commit) or t("fails otherwise, with {}", tally.failures.most_common(1)[0][0].describe())
    return Tested(commit, "skipped", tally.runs, failed, why)


def _ending(job: Job, found: SearchResult, trials: list[Tested]) -> list[str]:
    why = {trial.id: trial.why for trial in trials}
    good, bad = job.history.good, job.history.bad
    if found.ending == "bad_unusable":
        return [t("The bad end {} {}. Fix that, or name another bad commit.", short([bad]), why[bad])]
    if found.ending == "none_passes":
        cause = t("The command passed on no commit before the failure. The good end {} {}.", short([good]), why[good])
        return [t("{} Name a commit on which it passes, or carry along the files that it needs.", cause)]
    if found.ending == "stopped":
        return [t("The search reached its limit of runs. Raise the limit, and it goes on from here.")]
    if found.ending == "several":
        bad, *skipped = found.culprits
        return [t("{} is bad, but the fault may lie in {}, which had to be skipped.", short([bad]), short(skipped))]
    return []


def _cautions(checkout: Checkout, found: SearchResult, trials: list[Tested]) -> Iterator[str]:
    job = checkout.job
    for trial in trials if found.culprits else ():
        if trial.why and (trial.failed or trial.id in (*found.culprits[:10], *found.edge, job.history.good)):
            yield t("{} was skipped: it {}.", short([trial.id]), trial.why)
    if found.ending == "found" and found.edge and (source := job.workspace.source):
        changed = source.changed(found.edge[0], found.culprits[0])
        named = set(job.inside(job.command)) & set(changed)
        if names := sorted(name for name in named if not any(Path(name).is_relative_to(each) for each in job.carry)):
            way_on = t("If that is the test, the bug may be older: carry it along, to run today's version everywhere.")
            yield t("The culprit changes {}, which the command names. {}", some(names), way_on)
    if checkout.borrowed:
        yield t("Commits that lack {} were given a copy.", some(sorted(checkout.borrowed)))
    if empty := some(sorted(checkout.copy.empty)):
        yield t("These submodules were left empty: {}. If they matter: git submodule update --init --recursive", empty)
