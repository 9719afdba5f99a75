"""The search for polluters: what to run next, and what the runs prove. It starts no process itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from passgate.analysis.failures.repeats import passes_needed
from passgate.analysis.pollution._reduce import Items, reduce, without_one
from passgate.analysis.pollution.model import Observation, Pollution, Suite
from passgate.errors import Inconclusive, InputError
from passgate.language import joined, sentences, t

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
        broken = (each for each in self.suite.broken.items() if each[0] != home)
        self.result.reasons += [t("{} cannot be imported, so its tests were left out: {}", *each) for each in broken]
        alone = self._observe(())
        if alone.state == "failed" and home in self.suite.broken:
            cause = t("{} cannot be imported: {}", home, self.suite.broken[home])
            raise InputError(t("{}\nFix that, or name another Python.", cause))
        if alone.state == "unreached":
            raise Inconclusive(t("{} does not run alone: {}", self.victim, alone.words))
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
            so_far = t(", with {} suspects left", fewest) if fewest else ""
            raise Inconclusive(t("The search reached its limit of {} runs{}. Raise the limit.", self.most_runs, so_far))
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
            self.result.reasons.append(t("{} It was left out.", seen.words))
            group = tuple(item for item in group if seen.blocker not in (item, self.suite.tests.get(item)))
        if seen.state == "unreached":
            raise Inconclusive(t("{} is never reached in the group: {}", self.victim, seen.words))
        return group, seen

    def _failing_group(self, group: Items, later: Items) -> Items:
        tries = max(_GROUP_TRIES, self.repeats)
        for attempt in range(tries + bool(later)):
            group, seen = self._reach_victim(group + later if attempt == 1 else group)
            if seen.state == "failed":
                self.sought, self.result.failure = seen, seen.words
                return group
        if seen.state == "skipped":
            raise Inconclusive(t("{} is skipped, or expected to fail. Run it where it is not.", self.victim))
        earlier = sum(item in self.suite.tests for item in group)
        raise Inconclusive(
            t("{} never failed: it passed alone, and {} times after {} other tests. ", self.victim, tries, earlier)
            + t("Give the arguments, order and seed of a run in which it fails; if that is rare, ask for more repeats.")
        )

    def _explain_pollution(self, group: Items) -> None:
        self._check_alone(2)
        found = self._narrow(group)
        self.result.verdict, self.result.polluters = "pass", list(found)
        each = t("Each of them is needed.") if found[1:] else ""
        alone = t("is skipped") if self.seen[()][0].state == "skipped" else t("passes")
        lead = t("{} {} alone, and fails after {}.", self.victim, alone, self._name(found))
        self.result.reasons.insert(0, sentences([lead, each]))
        observed = (seen for runs in self.seen.values() for seen in runs)
        if other := next((seen for seen in observed if seen.failure not in (None, self.sought.failure)), None):
            self.result.reasons += [t("Some orders made it fail in another way, which did not count: {}", other.words)]

    def _explain_failing_alone(self, alone: Observation, group: Items) -> None:
        self.result.failure = alone.words
        group, seen = self._reach_victim(group)
        if seen.state != "passed":
            differs = seen.state == "failed" and seen.failure != alone.failure
            self.result.reasons += [t("In the group it fails in another way: {}", seen.words)] * differs
            raise Inconclusive(t("{} fails alone, so no other test is to blame. Debug the test itself.", self.victim))
        self.sought = seen
        self._check_alone(2)
        self.result.needs = list(found := self._narrow(group))
        cause = t("{} is not polluted: it fails alone, and passes only after {}.", self.victim, self._name(found))
        raise Inconclusive(sentences([cause, t("Give it that set-up of its own.")]))

    def _check_alone(self, tries: int) -> None:
        if self._shows((), tries):
            why = t("Either it is flaky by itself, or a test leaves something outside the process, such as a file.")
            way_on = t("Compare the disk before and after the group.")
            raise Inconclusive(sentences([t("{} both passed and failed alone.", self.victim), why, way_on]))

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
            self.result.reasons += [t("The effect is intermittent: it showed in {} of {} runs.", hits, runs)]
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
            cause = t("The effect is too rare to trace: the suspects showed it in {} of {} runs.", hits + 1, runs + 1)
            raise Inconclusive(sentences([cause, t("Fix the seeds, or ask for more repeats.")]))
        self.repeats = max(self.repeats, passes_needed(hits, runs, _CONFIDENCE))

    def _name(self, items: Items) -> str:
        return joined((i if i in self.suite.tests else t("the import of {}", i) for i in items), " and ", " 和 ")
