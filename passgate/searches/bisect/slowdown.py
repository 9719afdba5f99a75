"""Bisecting a slow-down in a Pass: each commit is timed in pairs with the good end, whose build is kept beside it."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from passgate.analysis.bisection.search import Plan, Trial, search
from passgate.analysis.bisection.slowdown import factor, side
from passgate.analysis.failures.signature import Failure
from passgate.analysis.stats.paired import Judgement, judge, orders, second_look
from passgate.analysis.timings import regex
from passgate.analysis.timings.read import read_timings, recognise
from passgate.analysis.timings.sample import sample_of
from passgate.engine.context import Progress
from passgate.errors import InputError
from passgate.language import t
from passgate.searches.bisect.checkout import Checkout, Job
from passgate.searches.bisect.record import Entry, Record
from passgate.searches.bisect.result import OWN_TREE, Bisection, result, short

_SLOW = Failure("pattern", "slower", "")
_LEAST_LOSS = 0.01


@dataclass(frozen=True)
class Timing:
    name: str
    pairs: int
    reader: str | None = None
    patterns: regex.Patterns | None = None


class _Untimed(Exception):
    """Its text completes the sentence "The commit ..."."""


@dataclass
class SlowdownSearch:
    job: Job
    timing: Timing
    plan: Plan
    record: Record
    logs: Path
    progress: Progress
    alone: Callable[[], AbstractContextManager[None]]

    def __post_init__(self) -> None:
        self._tree, self._base = (Checkout(self.job, name, self.logs, self.progress) for name in ("tree", "base"))
        self._whole: Judgement | None = None
        self._unusable: dict[str, str] = {}
        self._runs = 0

    def run(self) -> Bisection:
        finding = search(self.job.history, self._trial, replace(self.plan, steady=True, failure=_SLOW))
        reasons, figures, confirmed = [], {}, True
        if self._whole:
            figures["whole"] = factor(self._whole)
            reasons.append(f"At the bad end, {self._in_words(self._whole, 'at the good end')}")
        if finding.ending == "bad_passes":
            reasons = [f"No slow-down is shown. {reasons[0]} Use more pairs, or a larger workload.", t(OWN_TREE)]
        elif finding.ending == "good_fails":
            reasons.insert(0, f"{short(finding.edge)}, before the good end, is slow already. Name an earlier one.")
        elif finding.ending in ("found", "several"):
            for parent in (commit for commit in finding.edge if commit not in finding.skipped):
                try:
                    step = self._compare(parent, finding.culprits[0], "confirm", lambda each: each.verdict == "slower")
                except _Untimed as why:
                    confirmed = False
                    reasons.append(f"{short(finding.culprits[:1])} {why}.")
                    break
                confirmed &= step.verdict == "slower"
                figures["culprit"] = min(factor(step), figures.get("culprit", factor(step)))
                reasons.append(f"At {short(finding.culprits[:1])}, {self._in_words(step, f'at {short([parent])}')}")
        found = result(self._tree, finding, reasons, self._unusable, self._runs, self.logs)
        found = replace(found, failure=None, slowdown=figures)
        if confirmed:
            return found
        summary = (
            f"Half of the slow-down is reached at {short(finding.culprits[:1])}, but that is not shown to be slower "
            "than its parent. The loss may be spread over many commits; otherwise use more pairs."
        )
        return replace(
            found,
            verdict="inconclusive",
            ending="unconfirmed",
            summary=summary,
            culprits=[],
            commits=[],
            reasons=[summary, *found.reasons],
        )

    def _in_words(self, judgement: Judgement, other: str) -> str:
        return (
            f"{self.timing.name} takes {factor(judgement):.2f} times as long as {other} "
            f"({1 - judgement.high:.2f} to {1 - judgement.low:.2f}, in {judgement.pairs} pairs)."
        )

    def _trial(self, commit: str) -> Trial:
        good, whole = self.job.history.good, self._whole
        if commit == good:  # every other commit is measured by it
            return "passed"

        def placed(judgement: Judgement) -> str | None:
            return side(judgement, whole) if whole else "bad" if judgement.verdict == "slower" else None

        try:
            judgement = self._compare(good, commit, "search", placed)
        except _Untimed as why:
            self._unusable[commit] = str(why)
            self.progress.say(f"{short([commit])} {why}")
            return "unusable"
        self.progress.say(f"{short([commit])}: {self._in_words(judgement, 'at the good end')}")
        if whole and not placed(judgement):
            self._unusable[commit] = "is too noisy to place at either end; use more pairs"
            return "unusable"
        self._whole = whole or judgement
        return _SLOW if placed(judgement) == "bad" else "passed"

    def _compare(self, base: str, commit: str, purpose: str, decided: Callable[[Judgement], object]) -> Judgement:
        name = f"{commit[:12]}-{purpose}-{base[:12]}"
        judgement = self._look(base, commit, f"{name}-1", self.timing.pairs)
        return judgement if decided(judgement) else self._look(base, commit, f"{name}-2", second_look(judgement.pairs))

    def _look(self, base: str, commit: str, name: str, pairs: int) -> Judgement:
        with ExitStack() as stack:
            warm = False

            def pair(number: int, commit_first: bool) -> Entry:
                nonlocal warm
                sides = [(self._base, base), (self._tree, commit)]
                try:
                    if not warm:
                        for checkout, each in sides:
                            self._require(checkout, each, checkout.move_to(each))
                        stack.enter_context(self.alone())
                        for checkout, each in sides:
                            self._time(checkout, each, f"{name}/warm-up")
                        warm = True
                    order = sides[::-1] if commit_first else sides
                    return {"times": {each: self._time(checkout, each, f"{name}/{number}") for checkout, each in order}}
                except _Untimed as why:
                    return {"unusable": str(why)}

            entries = []
            for number, commit_first in enumerate(orders(pairs, name), 1):
                entries.append(self.record.answer(name, partial(pair, number, commit_first)))
                if "unusable" in entries[-1]:
                    raise _Untimed(entries[-1]["unusable"])
                self._runs += 2
        before, after = ([entry["times"][each][0] for entry in entries] for each in (base, commit))
        # A coarse log makes equal times common, and a loss of one of its ticks would seem free of noise.
        tick = entries[0]["times"][base][1] / min(before)
        return judge(before, after, self.plan.confidence, max(_LEAST_LOSS, min(0.99, tick)))

    def _require(self, checkout: Checkout, commit: str, problem: str | None) -> None:
        if problem and checkout is self._base:
            raise InputError(f"The commit to measure against, {short([commit])}, {problem}. Its logs: {self.logs}")
        if problem:
            raise _Untimed(problem)

    def _time(self, checkout: Checkout, commit: str, label: str) -> tuple[int, int]:
        """The Pass's time in one run, and the least that the log could have shown."""
        timing, folder = self.timing, self.logs / f"{label}-{commit[:12]}"
        shutil.rmtree(folder, ignore_errors=True)
        outcome = checkout.run(folder / "output.log", PASSGATE_LOGS=str(folder))
        self._require(checkout, commit, None if outcome.ok else f"cannot be timed: the command {outcome.describe()}")
        reader = timing.reader or recognise(folder) or "pypto"
        timings = read_timings(folder, reader, clean_exit=True, patterns=timing.patterns)
        for problem in timings.problems_for(timing.name):
            self._require(checkout, commit, f"cannot be timed: {problem.message.rstrip('.')}")
        sample = sample_of(timings, timing.name, wall=outcome.seconds, cpu=outcome.cpu_seconds, peak_bytes=0)
        return sample.pass_us, sample.resolution_us
