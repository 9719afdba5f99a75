"""Compare baseline and candidate on other inputs than the workload, within a time budget."""

from __future__ import annotations

import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

from passgate.analysis.outputs.mutations import limits_in
from passgate.language import t
from passgate.task import Context, Fact, Param

from ._perf import corpus_inputs as inputs
from ._perf import witnesses
from ._perf.baseline_results import BaselineResults, Result
from ._perf.invoking import Job, compile_once
from ._perf.oracles import Oracle, patience, stated_reason
from ._perf.reach import Reach
from ._perf.timing_facts import PROBLEMS
from ._perf.witnesses import Input

ARGUMENTS = {
    "baseline": Param("step", required=True, help="The baseline's build."),
    "candidate": Param("step", required=True, help="The candidate's build."),
    "timings": Param("step", required=True, help="The step that ran the first baseline, and learnt what varies."),
    "debug": Param("step", help="The candidate's Debug build, on which to see which inputs reach the change."),
}
_COUNTS = {  # not a message
    "files": "How many of the inputs that agreed are files, earlier witnesses, or the workload at another size.",
    "generated": "How many came from corpus.generate.",
    "mutations": "How many are mutations.",
    "equivalent": "How many of them agree only by output.judge.",
    "changed": "How many inputs give other output, for a stated reason.",
    "dropped": "How many inputs were left out, since the baseline rejects them or does not agree with itself.",
    "not_run": "How many files the time budget left out.",
    "watched": "How many of the inputs that agreed were also run on the Debug build.",
    "reaching": "How many of those reached a changed line.",
}
FACTS = {
    "problems": PROBLEMS,
    "difference": witnesses.DIFFERENCE,
    "agreed": Fact("int", "How many inputs both builds compiled alike."),
    **{name: Fact("int", words) for name, words in _COUNTS.items()},
    "reached": Fact.of(list[str], "The changed lines that those inputs reached, as file:line."),
    "outputs": Fact("int", "How many different outputs the inputs gave."),
    "out_of_time": Fact("bool", "Whether the time budget ended the comparison."),
    "terms": Fact("text", "The digest of all that the baseline's kept results depend on."),
}
_TRY_SECONDS = 10
_SHARE_FOR_FILES = 0.75
_SHARE_FOR_WATCHING = 0.2
_MOST_WITNESSES = 10
_SHARE_FOR_SLOW_MUTATIONS = 0.25
_SHARE_FOR_LIMITS = 0.2
_TRIES_A_LIMIT = 100
_TRIES_A_MUTATION = 10
_MOST_IDLE_TRIES = 300


class _Found(Exception):
    """Its argument is the difference."""


def run(context: Context) -> dict[str, Any]:
    search = _Search(context)
    difference = witnesses.interrupted(search.oracle)
    context.progress.say(t("Comparing the two builds on other inputs, for at most {:g} s.", search.budget))
    try:
        with context.many_commands():
            if not difference:
                search.run()
    except _Found as found:
        difference = found.args[0]
    search.results.save(context.out)
    counts = {name: search.counts[name] for name in _COUNTS}
    agreed = counts["files"] + counts["generated"] + counts["mutations"]
    context.summary = t("{:# other input agrees|# other inputs agree}", agreed)
    if watched := counts["watched"]:
        context.summary += t("; of {:,} that were watched, {:,} reached the change", watched, counts["reaching"])
    return counts | {
        "problems": search.results.problems,
        "difference": difference,
        "agreed": agreed,
        "reached": sorted(search.reached),
        "outputs": len(search.outputs),
        "out_of_time": search.is_late(1),
        "terms": search.results.terms,
    }


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts["difference"])


class _Search:
    def __init__(self, context: Context) -> None:
        self.context, args = context, context.args
        self.oracle = Oracle(context, args["baseline"], args["candidate"])
        self.results = BaselineResults(self.oracle)
        self.reach = Reach.of(context, args["debug"], args["baseline"].source) if args["debug"] else None
        self.budget = min(context.params["corpus.budget"], math.inf if context.is_evidence else _TRY_SECONDS)
        self.counts: Counter[str] = Counter()
        self.reached: set[str] = set()
        self.outputs: set[str] = set()
        self._seen: set[str] = set()
        self._began, self._watching = time.monotonic(), 0.0

    def is_late(self, share: float) -> bool:
        return time.monotonic() - self._began > share * self.budget

    def run(self) -> None:
        context, base = self.context, self.oracle.builds["baseline"].source
        waiting = deque(sorted([*inputs.own(context), *inputs.files(context, base)], key=self._promise))
        earlier = itertools.islice(witnesses.earlier_witnesses(context), _MOST_WITNESSES)
        parents = self._take(deque(earlier), math.inf) + self._take(waiting, _SHARE_FOR_FILES)
        self._make_up(parents)
        self._take(waiting, 1)
        self.counts["not_run"] = len(waiting)

    def _promise(self, given: Input) -> tuple[int, float]:
        """First what has reached the last change, then what runs the Pass, last what the baseline rejects."""
        known = self.results.known(given)
        if not known:
            return 2, given.size or 0
        return (0 if known.reached else 1 if known.runs_pass else 3 if known.ok else 4), round(known.seconds, 1)

    def _take(self, waiting: deque[Input], share: float) -> list[tuple[Input, Result]]:
        taken = []
        while waiting and not self.is_late(share):
            if result := self._compare(given := waiting.popleft(), "files", max(self.budget / 2, 1)):
                taken.append((given, result))
        return taken

    def _make_up(self, compared: Iterable[tuple[Input, Result]]) -> None:
        context, mutator = self.context, inputs.Mutator(self.context)
        usable = [(given, result) for given, result in compared if result.ok and result.seconds < self.budget / 10]
        reaching = [(given, result) for given, result in usable if result.reached is not False]
        for given, _ in sorted(reaching or usable, key=lambda each: (each[0].label, each[0].size or 0)):
            mutator.add(given)
        self._pass_limits(mutator)
        # Parents must stay quick, or the mutations would grow until few fit into the budget.
        quick = 0.02 + 2 * max((result.seconds for _, result in usable), default=0)
        wanted, seeds, idle = context.params["corpus.mutations"], itertools.count(), 0
        slow = 0.0
        for number in range(wanted * _TRIES_A_MUTATION):
            done = self.counts["mutations"] + self.counts["generated"] + self.counts["changed"]
            if done >= wanted or idle > _MOST_IDLE_TRIES or self.is_late(1):
                return
            known, lines = len(self.outputs), len(self.reached)
            if context.params["corpus.generate"] and (not mutator or number % 4 == 0):
                folder = self.oracle.folder / "generating"
                given = inputs.generated(context, self.oracle.builds["baseline"], next(seeds), folder)
                result = self._compare(given, "generated", self.budget / 10)
                quick = max(quick, 2 * result.seconds) if result else quick
            elif mutator:
                parent, given = mutator.next()
                seconds = first.seconds if (first := self.results.known(parent)) else 0
                # Some faults need a large input, so part of the time may go on mutations that are slow.
                limit = max(4 * seconds, self.budget / 60 if slow < _SHARE_FOR_SLOW_MUTATIONS * self.budget else quick)
                began, result = time.monotonic(), self._compare(given, "mutations", limit)
                slow += time.monotonic() - began if not result or result.seconds > quick else 0
            else:
                return
            idle = 0 if result else idle + 1
            is_new = len(self.outputs) > known or len(self.reached) > lines
            if result and is_new and result.seconds < quick and result.reached is not False:
                mutator.add(given)

    def _pass_limits(self, mutator: inputs.Mutator) -> None:
        """A number in the edit may be a limit, beyond which it acts otherwise. Few inputs get that far by chance."""
        context, base = self.context, self.oracle.builds["baseline"].source
        limits = limits_in(context.repository.diff(base, context.tree).decode(errors="replace")) if mutator else []
        until = time.monotonic() + _SHARE_FOR_LIMITS * self.budget
        for seed, limit in itertools.product(range(min(_TRIES_A_LIMIT, context.params["corpus.mutations"])), limits):
            if time.monotonic() > until or self.is_late(1):
                return
            self._compare(mutator.beyond(limit, seed), "mutations", self.budget / 30)

    def _compare(self, given: Input, kind: str, limit: float) -> Result | None:
        """The baseline's result, if the input counts."""
        if (key := given.key(self.context)) in self._seen:
            return None
        self._seen.add(key)
        oracle, ours = self.oracle, self.results.of(given, limit)
        # What the baseline refuses with a message, the candidate must refuse too. A made input is then just invalid.
        if not isinstance(ours.status, int) or (kind != "files" and not ours.ok):
            self.counts["dropped"] += 1
            return None
        job = given.job(oracle.folder / "inputs")
        theirs = oracle.compile("candidate", job, patience(ours.seconds, self.context.params["workload.timeout"]))
        verdict = "same"
        if (theirs.status, self.results.output_of(theirs)) != (ours.status, ours.output):
            comparison = oracle.compare(job, theirs, ours.output)
            is_meant = comparison.verdict == "output" and stated_reason(self.context)
            verdict = "changed" if is_meant else comparison.verdict
            if comparison.differs and not is_meant:
                raise _Found(witnesses.hand_over(oracle, given, comparison, theirs))
            if comparison.baseline:
                comparison.baseline.discard()
        theirs.discard()
        if verdict == "unsteady" or not ours.is_usable:
            self.counts["dropped"] += 1
            return None
        self.counts.update({"same": [kind], "equivalent": [kind, verdict]}.get(verdict, [verdict]))
        self.outputs.add(ours.output)
        ours.reached = self._reaches(job, ours)
        return ours

    def _reaches(self, job: Job, result: Result) -> bool | None:
        """A Debug run is slow, so once every line has been reached, only part of the time goes on more."""
        reach, began = self.reach, time.monotonic()
        share = _SHARE_FOR_WATCHING if reach and self.reached >= reach.lines else 2 * _SHARE_FOR_WATCHING
        if not reach or not reach.lines or self._watching > share * (began - self._began) or self.is_late(1):
            return None
        folder = self.oracle.folder / "watched"
        folder.mkdir(parents=True, exist_ok=True)
        limit = min(5 + 50 * result.seconds, max(5, self.budget / 4))
        context, debug = self.context, self.context.args["debug"]
        with reach.watching(folder) as watch:
            compile_once(context, debug, job, folder / "run", limit=limit, under=watch.under, prove=False).discard()
        self._watching += time.monotonic() - began
        self.reached |= watch.hit
        self.counts.update(watched=1, reaching=int(bool(watch.hit)))
        return bool(watch.hit)
