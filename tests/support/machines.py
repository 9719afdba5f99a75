"""Simulated machines, on which a candidate goes through the rule that `measure` and `remeasure` use."""

import math
import random
from dataclasses import dataclass

from passgate.analysis.stats.paired import MOST_PAIRS, noise_of, orders, plan_pairs, second_look
from passgate.analysis.stats.sequential import plan_looks
from passgate.analysis.timings import false_gains
from passgate.analysis.timings.proof import Rule
from passgate.analysis.timings.sample import Sample


@dataclass(frozen=True)
class Program:
    """Microseconds on an idle machine."""

    work: float = 20_000
    others: float = 500
    unlogged: float = 1000
    sleep: float = 0
    """Inside the Pass."""
    sleep_outside: float = 0
    threads: int = 1
    """They share the Pass's work, and one core."""


@dataclass
class Machine:
    scatter: float = 0.02
    tails: float = 0
    """The chance that the Pass alone is much slower in a run."""
    jumps: float = 0
    """The chance, at each run, that the speed halves or comes back."""
    drift: float = 0
    second_run: float = 0
    bursts: bool = False
    """Other programs take the core in slices of 4 ms, in spells of about one run's length."""
    seed: int = 0

    def __post_init__(self):
        self._chance, self._runs, self._is_slow, self._is_busy = random.Random(self.seed), 0, False, False

    def _waits(self, us):
        waited = 0
        for _ in range(int(us / 4000 + self._chance.random()) if self.bursts else 0):
            self._is_busy ^= self._chance.random() < 0.15
            waited += 4000 * self._is_busy * self._chance.randint(1, 3)
        return waited

    def run(self, program, is_second=False):
        chance, self._runs = self._chance, self._runs + 1
        self._is_slow ^= chance.random() < self.jumps
        slowness = math.exp(chance.gauss(0, self.scatter) - self.drift * self._runs - self.second_run * is_second)
        slowness *= 1 + self._is_slow
        cpu = [
            slowness * us for us in (program.work, program.others * chance.lognormvariate(0, 0.05), program.unlogged)
        ]
        cpu[0] *= 1 + chance.expovariate(1) * (chance.random() < self.tails)
        waits = [self._waits(us) for us in cpu]
        logged, shared = round(cpu[0] + waits[0] + program.sleep), cpu[0] * (1 - 1 / program.threads)
        blocked = program.sleep + program.sleep_outside + 200
        return Sample(
            *(logged, 1, logged, logged, round(cpu[1] + waits[1]), 100),
            *(round(sum(cpu) + sum(waits) + blocked), round(sum(cpu)), 1 << 20),
            running_us=round(sum(cpu) - shared),
            queued_us=round(sum(waits) + shared),
            blocked_us=round(blocked),
        )

    def pair(self, baseline, candidate, candidate_first):
        if candidate_first:
            after = self.run(candidate)
            return self.run(baseline, True), after
        return self.run(baseline), self.run(candidate, True)

    def judge(self, baseline, candidate, goal=None):
        """The verdict, which may be `false gain`, and how many pairs it took."""
        usual, taken = plan_pairs(noise_of([self.run(baseline).pass_us for _ in range(3)]), 0, 1), 0
        for looks in plan_looks(MOST_PAIRS), plan_looks(second_look(MOST_PAIRS), early=False):
            rule, pairs = Rule(looks, 0.99, 0.01, usual, goal), []
            for candidate_first in orders(max(looks), self._chance.getrandbits(32)):
                pairs.append(self.pair(baseline, candidate, candidate_first))
                if rule.is_enough(pairs):
                    break
            look, taken, usual = rule.look(pairs), taken + len(pairs), 2 * usual
            if (verdict := look.judgement.verdict) != "inconclusive":
                break
        return "false gain" if verdict == "faster" and false_gains.signs(look.to_check, "P") else verdict, taken


NOISE = {
    "runs scatter by 2%": {},
    "runs scatter by 10%": {"scatter": 0.1},
    "runs scatter by 25%": {"scatter": 0.25},
    "one run in ten is much slower": {"tails": 0.1},
    "the speed halves and comes back": {"jumps": 0.05},
    "each run is 1% faster than the last": {"drift": 0.01, "scatter": 0.005},
    "a pair's second run is a third faster": {"second_run": 0.4, "scatter": 0.005},
    "bursts of other work": {"bursts": True},
    "bursts, slow runs and a speed that halves": {"bursts": True, "tails": 0.03, "jumps": 0.03},
}


def verdicts(candidate, trials, baseline=Program(), **noise):
    return [Machine(**noise, seed=seed).judge(baseline, candidate) for seed in range(trials)]


def share(results, verdict="faster"):
    return sum(each == verdict for each, _ in results) / len(results)
