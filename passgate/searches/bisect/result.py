"""What a search found, as data and in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from passgate.analysis.bisection.search import SearchResult
from passgate.analysis.failures.signature import Failure
from passgate.analysis.verdicts import Verdict
from passgate.engine.flow.expressions import some
from passgate.searches.bisect import git as repository
from passgate.searches.bisect.checkout import Checkout, Job

OWN_TREE = (
    "an editable install, or a path inside a script, makes every commit run your own tree. "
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
        reasons.insert(0, f"The parents of {short(sorted(cut))} are missing. {repository.UNSHALLOW}")
    summary = reasons[0]
    if verdict == "pass":
        summary = f"The first bad commit is {short(culprits)}: {subjects[culprits[0]]}"
    elif verdict == "warning":
        summary = f"The first bad commit is one of these {len(culprits)}: {short(culprits)}"
    commits = [{"id": commit, "subject": subject} for commit, subject in subjects.items()]
    ends = job.history.good, job.history.bad
    return Bisection(
        verdict,
        summary,
        culprits,
        commits,
        reasons,
        found.ending,
        *ends,
        found.failure,
        len(trials),
        runs,
        trials,
        logs,
    )


def _tested(found: SearchResult, commit: str, unusable: Mapping[str, str]) -> Tested:
    tally = found.tallies[commit]
    failed = tally.failures[found.failure] if found.failure else 0
    if commit not in found.skipped:
        return Tested(commit, "bad" if failed else "good", tally.runs, failed, "")
    if tally.stray:
        why = f"failed in only {failed} of {tally.runs} runs, too seldom to have the later commits' bug"
    else:
        why = unusable.get(commit) or f"fails otherwise, with {tally.failures.most_common(1)[0][0].describe()}"
    return Tested(commit, "skipped", tally.runs, failed, why)


def _ending(job: Job, found: SearchResult, trials: list[Tested]) -> list[str]:
    why = {trial.id: trial.why for trial in trials}
    good, bad = job.history.good, job.history.bad
    if found.ending == "bad_unusable":
        return [f"The bad end {short([bad])} {why[bad]}. Fix that, or name another bad commit."]
    if found.ending == "none_passes":
        return [
            f"The command passed on no commit before the failure. The good end {short([good])} {why[good]}. "
            "Name a commit on which it passes, or carry along the files that it needs."
        ]
    if found.ending == "stopped":
        return ["The search reached its limit of runs. Raise the limit, and it goes on from here."]
    if found.ending == "several":
        bad, *skipped = found.culprits
        return [f"{short([bad])} is bad, but the fault may lie in {short(skipped)}, which had to be skipped."]
    return []


def _cautions(checkout: Checkout, found: SearchResult, trials: list[Tested]) -> list[str]:
    job, cautions = checkout.job, []
    for trial in trials if found.culprits else ():
        if trial.why and (trial.failed or trial.id in (*found.culprits[:10], *found.edge, job.history.good)):
            cautions.append(f"{short([trial.id])} was skipped: it {trial.why}.")
    if found.ending == "found" and found.edge:
        changed = repository.changed(job.workspace.root, found.edge[0], found.culprits[0])
        named = set(job.inside(job.command)) & set(changed)
        if names := sorted(name for name in named if not any(Path(name).is_relative_to(each) for each in job.carry)):
            cautions.append(
                f"The culprit changes {some(names)}, which the command names. If that is the test, the bug may be "
                "older: carry it along, to run today's version on every commit."
            )
    if checkout.borrowed:
        cautions.append(f"Commits that lack {some(sorted(checkout.borrowed))} were lent a copy.")
    if checkout.copy.empty:
        cautions.append(
            f"These submodules were left empty: {some(sorted(checkout.copy.empty))}. "
            "If they matter: git submodule update --init --recursive"
        )
    return cautions
