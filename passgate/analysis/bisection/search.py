"""The search itself. It runs nothing: it asks for trials, and the same answers always lead to the same questions.

A pass never rules a commit out, it only makes it less likely. So a bad commit that passed by luck costs a detour,
and the answer rests on the last check alone: the culprit fails again, and its parents keep passing.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.bisection import odds
from passgate.analysis.bisection.commit_range import CommitRange
from passgate.analysis.failures.repeats import passes_needed
from passgate.analysis.failures.signature import Failure

Trial = Failure | Literal["passed", "unusable"]
"""`unusable` is final: the commit does not build, say."""
Ending = Literal["found", "several", "bad_passes", "bad_unusable", "bad_varies", "good_fails", "none_passes", "stopped"]

_SURE_ENOUGH_TO_MOVE_ON = 0.9
_SHARES_OF_THE_RISK = 4
"""Several wrong commits may come to the last check, each with a chance to slip through it."""


@dataclass(frozen=True)
class Plan:
    confidence: float = 0.99
    tries: int = 20
    """The bad end is given up after so many runs without the failure."""
    max_runs: int = 1000
    steady: bool = False
    """A trial is a measurement with its own statistics, so none is repeated."""
    failure: Failure | None = None
    """The failure to look for. The default is the bad end's commonest."""


@dataclass
class Tally:
    passes: int = 0
    failures: Counter[Failure] = field(default_factory=Counter)
    unusable: bool = False
    stray: bool = False
    """It showed the failure, but far too seldom to have the same bug as the later commits."""

    @property
    def runs(self) -> int:
        return self.passes + self.failures.total()


@dataclass(frozen=True)
class SearchResult:
    ending: Ending
    culprits: list[str]
    """Newest first. After `stopped`, the commits that are still likely."""
    edge: list[str]
    """The culprits' parents. After `good_fails`, the commit that should have passed."""
    failure: Failure | None
    tallies: dict[str, Tally]
    skipped: list[str]


class _Stopped(Exception):
    pass


def search(history: CommitRange, trial: Callable[[str], Trial], plan: Plan) -> SearchResult:
    return _Search(history, trial, plan).run()


class _Search:
    def __init__(self, history: CommitRange, trial: Callable[[str], Trial], plan: Plan) -> None:
        self.history, self.trial, self.plan = history, trial, plan
        self.failure = plan.failure
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.chance: dict[str, float] = {}
        self.trials = 0
        self.repeats = 1 if plan.steady else 3
        self.patience = 1 if plan.steady else 2
        """Other failures in a row, after which a commit is skipped."""

    def run(self) -> SearchResult:
        try:
            return self._check_ends() or self._narrow()
        except _Stopped:
            least = (1 - self.plan.confidence) / max(1, len(self.chance))
            return self._result("stopped", [commit for commit, chance in self.chance.items() if chance >= least], [])

    def _result(self, ending: Ending, culprits: list[str], edge: list[str]) -> SearchResult:
        skipped = [commit for commit in self.tallies if self._skipped(commit)]
        return SearchResult(ending, culprits, edge, self.failure, dict(self.tallies), skipped)

    def _try(self, commit: str) -> None:
        if self.trials >= self.plan.max_runs:
            raise _Stopped
        self.trials += 1
        result, tally = self.trial(commit), self.tallies[commit]
        if isinstance(result, Failure):
            tally.failures[result] += 1
        tally.passes += result == "passed"
        tally.unusable |= result == "unusable"

    def _failed(self, commit: str) -> int:
        return self.tallies[commit].failures[self.failure] if self.failure and commit in self.tallies else 0

    def _passes(self, commit: str) -> int:
        return self.tallies[commit].passes if commit in self.tallies else 0

    def _skipped(self, commit: str) -> bool:
        if not (tally := self.tallies.get(commit)):
            return False
        if self._failed(commit):
            return tally.stray
        return tally.unusable or tally.failures.total() >= self.patience * (tally.passes + 1)

    def _bad(self) -> list[str]:
        """Newest first. Each contains the next, since only what the oldest contains is ever tried."""
        return [commit for commit in self.history.parents if self._failed(commit) and not self._skipped(commit)]

    def _rate(self, commits: list[str]) -> tuple[int, int]:
        failed = sum(map(self._failed, commits))
        return failed, failed + sum(map(self._passes, commits))

    def _needed(self, confidence: float) -> int:
        return 1 if self.plan.steady else passes_needed(*self._rate(self._bad()), confidence)

    def _repeat(self, commit: str, passes: int) -> None:
        """Until it has passed that often in all, fails or is skipped."""
        while self._passes(commit) < passes and not self._failed(commit) and not self._skipped(commit):
            self._try(commit)

    def _check_ends(self) -> SearchResult | None:
        good, bad = self.history.good, self.history.bad
        tally = self.tallies[bad]
        while (failed := self._failed(bad)) < self.repeats and not tally.unusable:
            if tally.runs >= (1 if self.plan.steady else self.plan.tries * (max(1, failed) if tally.passes else 1)):
                break
            self._try(bad)
            if tally.failures and not self.plan.failure:
                self.failure = tally.failures.most_common(1)[0][0]
        if failed < min(2, self.repeats):
            ending: Ending = "bad_unusable" if tally.unusable else "bad_varies" if tally.failures else "bad_passes"
            return self._result(ending, [], [])
        if others := tally.failures.total() - failed:  # a bug with several faces: the others prove little
            self.patience = passes_needed(tally.runs - others, tally.runs, self.plan.confidence)
        self._repeat(good, self._needed(self.plan.confidence))
        return self._result("good_fails", [], [good]) if self._failed(good) else None

    def _narrow(self) -> SearchResult:
        while True:
            bad = self._bad()
            passes = {commit: tally.passes for commit, tally in self.tallies.items() if not tally.stray}
            # Measurements are as good as certain: as if the failure had been seen a great many times.
            failures = 10**9 if self.plan.steady else self._rate(bad)[0]
            self.chance = odds.chances(self.history, bad[-1], failures, passes)
            block, edge = self.history.below(bad[-1], self._skipped)
            if before_good := [commit for commit in edge if self._failed(commit)]:
                return self._result("good_fails", [], before_good)
            needed = self._needed(1 - (1 - self.plan.confidence) / _SHARES_OF_THE_RISK)
            unproven = [commit for commit in edge if self._passes(commit) < needed and not self._skipped(commit)]
            skipped = {commit for commit in self.tallies if self._skipped(commit)}
            if unproven and (split := odds.best_split(self.history, self.chance, skipped, passes.keys() - skipped)):
                self._repeat(split, self._passes(split) + self._needed(_SURE_ENOUGH_TO_MOVE_ON))
            elif unproven:
                self._repeat(unproven[0], needed)
            elif bad[:-1] and self._failed(bad[-1]) < self.repeats:
                self._fail_again(bad[-1], bad[:-1])
            else:
                return self._conclude(block, edge)

    def _fail_again(self, commit: str, later: list[str]) -> None:
        tally, risk = self.tallies[commit], (1 - self.plan.confidence) / 10
        while self._failed(commit) < self.repeats and not tally.stray:
            self._try(commit)
            failed, runs = self._rate([commit])
            broken = tally.unusable or tally.runs - runs > self.patience * (runs + 1)
            tally.stray = broken or odds.chance_of_so_few(failed, runs, *self._rate(later)) < risk

    def _conclude(self, block: list[str], edge: list[str]) -> SearchResult:
        passing = [commit for commit in edge if not self._skipped(commit)]
        if not passing and self._skipped(self.history.good):
            return self._result("none_passes", [], edge)
        cleared = self.history.reach(passing)
        culprits = [commit for commit in block if commit not in cleared]
        return self._result("found" if len(culprits) == 1 else "several", culprits, edge)
