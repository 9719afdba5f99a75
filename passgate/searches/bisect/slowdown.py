"""Bisecting a slow-down in a Pass: each commit is timed in pairs with the good end, whose build is kept beside it."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.analysis.binaries import loaded
from passgate.analysis.bisection.search import Plan, Trial, search
from passgate.analysis.bisection.slowdown import factor, side
from passgate.analysis.failures.signature import Failure
from passgate.analysis.stats.paired import Judgement, second_look
from passgate.analysis.stats.paired_runs import judge_pairs, planned_pairs
from passgate.analysis.timers.function import FunctionTimer
from passgate.analysis.timers.readers import FUNCTION, PROCESS, of_process
from passgate.analysis.timings import regex
from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.read import read_timings, recognise
from passgate.analysis.timings.sample import sample_of
from passgate.engine.context import Progress
from passgate.engine.process.children import Outcome
from passgate.errors import InputError
from passgate.language import mapped, phrase, sentences, t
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
        reasons, figures, confirmed, culprit = [], {}, True, short(finding.culprits[:1])
        if self._whole:
            figures["whole"] = factor(self._whole)
            reasons.append(self._in_words(self._whole, t("the bad end"), t("the good end")))
        if finding.ending == "bad_passes":
            reasons = [t("No slow-down is shown. {} Use more pairs, or a larger workload.", reasons[0])]
            reasons.append(t(OWN_TREE))
        elif finding.ending == "good_fails":
            reasons.insert(0, t("{}, before the good end, is slow already. Name an earlier one.", short(finding.edge)))
        elif finding.ending in ("found", "several"):
            for parent in (commit for commit in finding.edge if commit not in finding.skipped):
                try:
                    step = self._compare(parent, finding.culprits[0], "confirm", lambda each: each.verdict == "slower")
                except _Untimed as why:
                    confirmed = False
                    reasons.append(t("{commit} {why}.", commit=culprit, why=why))
                    break
                confirmed &= step.verdict == "slower"
                figures["culprit"] = min(factor(step), figures.get("culprit", factor(step)))
                reasons.append(self._in_words(step, culprit, short([parent])))
        found = result(self._tree, finding, reasons, self._unusable, self._runs, self.logs)
        found = replace(found, failure=None, slowdown=figures)
        if confirmed:
            return found
        half = t("Half of the slow-down is reached at {}, but that is not shown to be slower than its parent.", culprit)
        summary = sentences([half, t("The loss may be spread over many commits; otherwise use more pairs.")])
        found = replace(found, verdict="inconclusive", ending="unconfirmed", culprits=[], commits=[])
        return replace(found, summary=summary, reasons=[summary, *found.reasons])

    def _in_words(self, judged: Judgement, here: str, other: str) -> str:
        words = phrase("At {}, {} takes {:.2f} times as long as at {} ({:.2f} to {:.2f}, in {} pairs).")
        return t(words, here, self.timing.name, factor(judged), other, 1 - judged.high, 1 - judged.low, judged.pairs)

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
        self.progress.say(self._in_words(judgement, short([commit]), t("the good end")))
        if whole and not placed(judgement):
            self._unusable[commit] = t("is too noisy to place at either end; use more pairs")
            return "unusable"
        self._whole = whole or judgement
        return _SLOW if placed(judgement) == "bad" else "passed"

    def _compare(self, base: str, commit: str, purpose: str, decided: Callable[[Judgement], object]) -> Judgement:
        name = f"{commit[:12]}-{purpose}-{base[:12]}"
        judgement = self._look(base, commit, f"{name}-1", self.timing.pairs)
        return judgement if decided(judgement) else self._look(base, commit, f"{name}-2", second_look(judgement.pairs))

    def _look(self, base: str, commit: str, name: str, pairs: int) -> Judgement:
        sides = {"baseline": (self._base, base), "candidate": (self._tree, commit)}

        def prepare(_: int) -> bool:
            for checkout, each in sides.values():
                self._require(checkout, each, checkout.move_to(each))
            stack.enter_context(self.alone())
            return True

        def entry(take: Callable[[], dict[str, tuple[int, int]]]) -> Entry:
            try:
                return {"times": {sides[which][1]: time for which, time in take().items()}}
            except _Untimed as why:
                return {"unusable": str(why)}

        times = []
        with ExitStack() as stack:
            for take in planned_pairs(
                pairs, name, prepare, lambda which, to: self._time(*sides[which], f"{name}/{to}")
            ):
                if "unusable" in (answer := self.record.answer(name, partial(entry, take))):
                    raise _Untimed(answer["unusable"])
                times.append(answer["times"])
                self._runs += 2
        tick = times[0][base][1] / min(each[base][0] for each in times)
        measured = [(each[base][0], each[commit][0]) for each in times]
        return judge_pairs(measured, self.plan.confidence, _LEAST_LOSS, tick)

    def _require(self, checkout: Checkout, commit: str, problem: str | None) -> None:
        if problem and checkout is self._base:
            raise InputError(t("The commit to measure against, {}, {}. Its logs: {}", commit[:12], problem, self.logs))
        if problem:
            raise _Untimed(problem)

    def _run(self, checkout: Checkout, folder: Path) -> tuple[Outcome, Timings | None]:
        """With the timings, if they come from a timer and not from the log."""
        name, run = self.timing.name, partial(checkout.run, folder / "output.log", PASSGATE_LOGS=str(folder))
        if self.timing.reader != FUNCTION:
            outcome = run()
            whole = of_process(name, outcome.seconds, outcome.cpu_seconds, outcome.ok)
            return outcome, whole if self.timing.reader == PROCESS else None
        timer = FunctionTimer(name, self.job.folder / "timers")
        while True:  # once more, if only the run has shown which file holds the function
            with TemporaryDirectory() as account, timer.attached(checkout.env) as reading:
                outcome = run(**reading.env, **loaded.tracing(Path(account)))
                files = loaded.read_loaded(Path(account), checkout.cwd, checkout.env.get("PATH", ""))
            if not (outcome.ok and timer.learn(reading, files)):
                return outcome, timer.timings(reading, name, outcome.ok)

    def _time(self, checkout: Checkout, commit: str, label: str) -> tuple[int, int]:
        """The Pass's time in one run, and the least that the log could have shown."""
        timing, folder = self.timing, self.logs / f"{label}-{commit[:12]}"
        shutil.rmtree(folder, ignore_errors=True)
        outcome, timed = self._run(checkout, folder)
        if not outcome.ok:
            self._require(checkout, commit, t("cannot be timed: the command {}", outcome.describe()))
        reader = timing.reader or recognise(folder) or "pypto"
        timings = timed or read_timings(folder, reader, clean_exit=True, patterns=timing.patterns)
        for problem in timings.problems_for(timing.name):
            cause = mapped(problem.message, lambda text: text.rstrip(".。"))
            self._require(checkout, commit, t("cannot be timed: {}", cause))
        sample = sample_of(timings, timing.name, wall=outcome.seconds, cpu=outcome.cpu_seconds, peak_bytes=0)
        return sample.pass_us, sample.resolution_us
