"""The search for polluters: what to run next, and what the runs prove. It starts no process itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from passgate.analysis.failures.repeats import passes_needed
from passgate.analysis.pollution._reduce import Items, reduce, without_one
from passgate.analysis.pollution.model import Observation, Pollution, Suite
from passgate.errors import Inconclusive, InputError

MOST_RUNS = 1000
_GROUP_TRIES = 3
_ALONE_RUNS = 4
_CONFIRMATIONS = 4
_RATE_RUNS = 20
_MOST_BLOCKERS = 10
_CONFIDENCE = 0.99

Run = Callable[[Items], Observation]
"""Runs the victim in a new process, after importing these modules and running these tests."""


def find_polluters(suite: Suite, victim: str, run: Run, repeats: int = 1, most_runs: int = MOST_RUNS) -> Pollution:
    """An order counts as harmless once it has passed `repeats` times; that grows if the failure proves to be flaky."""
    search = _Search(suite, victim, run, repeats, most_runs, Pollution(victim))
    try:
        search.investigate()
    except Inconclusive as reason:
        search.result.reasons.insert(0, str(reason))
    return search.result


@dataclass
class _Search:
    suite: Suite
    victim: str
    run: Run
    repeats: int
    most_runs: int
    result: Pollution
    seen: dict[Items, list[Observation]] = field(default_factory=lambda: defaultdict(list))
    sought: Observation = field(default_factory=lambda: Observation("failed"))

    def investigate(self) -> None:
        home = self.suite.tests[self.victim]
        self.result.reasons += [
            f"{module} cannot be imported, so its tests were left out: {error}"
            for module, error in self.suite.broken.items()
            if module != home
        ]
        alone = self._observe(())
        if alone.state == "failed" and home in self.suite.broken:
            raise InputError(
                f"{home} cannot be imported: {self.suite.broken[home]}\nMend that, or name another Python."
            )
        if alone.state == "unreached":
            raise Inconclusive(f"{self.victim} does not run alone: {alone.words}")
        # Modules come first, so that one whose import does the harm is found before any of its tests.
        modules = tuple(module for module in self.suite.modules if module != home)
        tests = tuple(self.suite.tests)
        place = tests.index(self.victim)
        if alone.state == "failed":
            self._explain_failing_alone(alone, modules + tests[:place])
        else:
            later = tests[place + 1 :] if self.suite.shuffled else ()
            self._explain_pollution(self._failing_group(modules + tests[:place], later))

    def _observe(self, items: Items) -> Observation:
        if self.result.runs >= self.most_runs:
            fewest = min((len(tried) for tried in self.seen if self._hits(tried)), default=0)
            so_far = f", with {fewest} suspects left" if fewest else ""
            raise Inconclusive(f"The search reached its limit of {self.most_runs} runs{so_far}. Raise the limit.")
        self.result.runs += 1
        self.seen[items].append(self.run(items))
        return self.seen[items][-1]

    def _hits(self, items: Items) -> int:
        sought = (self.sought.state, self.sought.failure)
        return sum((seen.state, seen.failure) == sought for seen in self.seen[items])

    def _shows(self, items: Items, tries: int = 1) -> bool:
        while not self._hits(items) and len(self.seen[items]) < max(tries, self.repeats):
            self._observe(items)
        return bool(self._hits(items))

    def _reach_victim(self, group: Items) -> tuple[Items, Observation]:
        """Run the group, leaving out whatever ends the process before the victim's turn."""
        for _ in range(_MOST_BLOCKERS):
            seen = self._observe(group)
            if seen.state != "unreached" or seen.blocker not in group:
                break
            self.result.reasons.append(f"{seen.words} It was left out.")
            group = tuple(item for item in group if seen.blocker not in (item, self.suite.tests.get(item)))
        if seen.state == "unreached":
            raise Inconclusive(f"{self.victim} is never reached in the group: {seen.words}")
        return group, seen

    def _failing_group(self, group: Items, later: Items) -> Items:
        tries = max(_GROUP_TRIES, self.repeats)
        for attempt in range(tries + bool(later)):
            group, seen = self._reach_victim(group + later if attempt == 1 else group)
            if seen.state == "failed":
                self.sought, self.result.failure = seen, seen.words
                return group
        if seen.state == "skipped":
            raise Inconclusive(f"{self.victim} is skipped, or expected to fail. Run it where it is not.")
        earlier = sum(item in self.suite.tests for item in group)
        raise Inconclusive(
            f"{self.victim} never failed: it passed alone, and {tries} times after {earlier} other tests. Give the "
            "arguments, order and seed of a run in which it fails; if it fails only now and then, ask for more repeats."
        )

    def _explain_pollution(self, group: Items) -> None:
        self._check_alone(2)
        found = self._narrow(group)
        self.result.verdict, self.result.polluters = "pass", list(found)
        each = " Each of them is needed." * (len(found) > 1)
        alone = "is skipped" if self.seen[()][0].state == "skipped" else "passes"
        self.result.reasons.insert(0, f"{self.victim} {alone} alone, and fails after {self._name(found)}.{each}")
        others = (
            seen for runs in self.seen.values() for seen in runs if seen.failure not in (None, self.sought.failure)
        )
        if other := next(others, None):
            self.result.reasons.append(f"Some orders made it fail in another way, which did not count: {other.words}")

    def _explain_failing_alone(self, alone: Observation, group: Items) -> None:
        self.result.failure = alone.words
        group, seen = self._reach_victim(group)
        if seen.state != "passed":
            differs = seen.state == "failed" and seen.failure != alone.failure
            self.result.reasons += [f"In the group it fails in another way: {seen.words}"] * differs
            raise Inconclusive(f"{self.victim} fails alone, so no other test is to blame. Debug the test itself.")
        self.sought = seen
        self._check_alone(2)
        self.result.needs = list(found := self._narrow(group))
        raise Inconclusive(
            f"{self.victim} is not polluted: it fails alone, and passes only after {self._name(found)}. "
            "Give it that set-up of its own."
        )

    def _check_alone(self, tries: int) -> None:
        if self._shows((), tries):
            raise Inconclusive(
                f"{self.victim} both passed and failed alone. Either it is flaky by itself, or a test leaves something "
                "outside the process, such as a file. Compare the disk before and after the group."
            )

    def _narrow(self, found: Items) -> Items:
        """Reduce and confirm, until the confirmation gives no cause to reduce again."""
        while True:
            found = reduce(found, self._shows)
            # Among several culprits a bystander can hide behind one lucky run, so they are confirmed harder.
            self._repeat(found, 1 + _CONFIRMATIONS * min(2, len(found)))
            repeats = self.repeats
            if self._hits(found) < len(self.seen[found]):
                self._allow_for_flakiness(found)
            self._check_alone(_ALONE_RUNS)
            if repeats == self.repeats and not any(self._shows(fewer, 2) for fewer in without_one(found)):
                break
        hits, runs = self._hits(found), len(self.seen[found])
        if hits < runs:
            self.result.intermittent = True
            self.result.reasons.append(f"The effect comes and goes: it showed in {hits} of {runs} runs of these tests.")
        return found

    def _repeat(self, items: Items, runs: int) -> None:
        while len(self.seen[items]) < runs:
            self._observe(items)

    def _allow_for_flakiness(self, found: Items) -> None:
        self._repeat(found, max(_RATE_RUNS, 2 * self.repeats))
        hits, runs = self._hits(found) - 1, len(self.seen[found]) - 1  # the run that got it chosen is no fair sample
        if hits < 2:
            self.result.intermittent = True
            self._check_alone(_ALONE_RUNS)
            raise Inconclusive(
                f"The effect is too rare to trace: it showed in {hits + 1} of {runs + 1} runs of the suspects. "
                "Fix the seeds, or ask for more repeats."
            )
        self.repeats = max(self.repeats, passes_needed(hits, runs, _CONFIDENCE))

    def _name(self, items: Items) -> str:
        return " and ".join(item if item in self.suite.tests else f"the import of {item}" for item in items)
