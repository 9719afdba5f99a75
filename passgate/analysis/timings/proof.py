"""Judging a candidate's pairs at one look, and deciding whether to measure more."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter
from statistics import median

from passgate.analysis.stats.paired import Judgement
from passgate.analysis.stats.paired_runs import judge_pairs
from passgate.analysis.stats.sequential import Looks, confidence_at, is_clear, is_futile
from passgate.analysis.timings import false_gains
from passgate.analysis.timings.core_waits import without_waits
from passgate.analysis.timings.false_gains import Pair
from passgate.analysis.timings.sample import Sample
from passgate.language import sentences, t

_ENOUGH_TO_TELL = 8
_FAR = 0.25
_FAR_IN_DEVIATIONS = 4.5
_MOVED = 0.05
_LEAST_TICKS = 20


@dataclass(frozen=True)
class Look:
    pairs: list[Pair]
    """As they were judged."""
    to_check: list[Pair]
    """The same, for the checks for false gains."""
    is_kept: list[bool]
    """For each pair that was run, whether it is among these."""
    waits_left_out: bool
    confidence: float
    judgement: Judgement


@dataclass(frozen=True)
class Rule:
    looks: Looks
    confidence: float
    """Of all looks together."""
    min_gain: float
    usual: int
    """The pairs that a measurement of fixed length would take in this noise."""
    goal: float | None = None
    """The gain that the lower bound should reach."""

    def look(self, logged: Sequence[Pair]) -> Look:
        own = without_waits(logged)
        is_kept = _undisturbed(own or logged, logged) if len(self.looks) > 1 else [True] * len(logged)
        # Setting pairs aside makes the rest look a little steadier than they are, so less risk is allowed then.
        allowed = self.confidence if all(is_kept) else 1 - (1 - self.confidence) / 3
        confidence = confidence_at(self.looks, len(logged), allowed)
        pairs = list(compress(own or logged, is_kept))
        to_check = list(compress(without_waits(logged, cautious=False) or logged, is_kept))
        times = [[run.pass_us for run in pair] for pair in pairs]
        tick = pairs[0][0].resolution_us * len(times) / sum(before for before, _ in times)
        judgement = judge_pairs(times, confidence, self.min_gain, tick)
        return Look(pairs, to_check, is_kept, bool(own), confidence, judgement)

    def is_enough(self, logged: Sequence[Pair]) -> bool:
        count, most = len(logged), max(self.looks)
        if count >= most or count not in self.looks:
            return count >= most
        look = self.look(logged)
        judged = look.judgement
        if not is_clear(judged):
            return is_futile(judged, count / most, self.min_gain)
        if judged.verdict != "faster":
            return judged.verdict == "slower"
        # A gain may be clear before it is clear that it meets the goal, or that it is real.
        if self.goal and judged.low < self.goal <= judged.high:
            return count >= (2 * self.usual if self.goal <= judged.gain else self.usual)
        is_suspected = false_gains.suspected(look.to_check)
        if false_gains.ruled_out(look.pairs) and not is_suspected:
            return True
        is_open = is_suspected and not false_gains.signs(look.to_check, "")
        return count >= (2 * self.usual if is_open else self.usual)


def noise_left_out(waits: bool, set_aside: int) -> str:
    more = t("{:# more pair is|# more pairs are} set aside for a change in the machine's speed.", set_aside)
    return sentences([t("Waits for a core are left out.") if waits else "", more if set_aside else ""])


def _undisturbed(judged: Sequence[Pair], logged: Sequence[Pair]) -> list[bool]:
    """False for a pair whose ratio is far from the others', if the work outside the Pass moved the same way in it.

    A core that is shared with another virtual machine can lose half of its speed, even in CPU time. A candidate that
    is slow only sometimes does not slow the other Passes, so it keeps its slow runs. Nor may the other Passes decide
    alone: the pairs that agree on their ratio also share its error, and unchanged code is then accepted too often.
    """

    def outside(run: Sample) -> int:
        us = run.others_us or (0 if run.pass_cpu_us is None else run.cpu_us - run.pass_cpu_us)
        return us if us * run.count > _LEAST_TICKS * run.resolution_us else 0

    def deviations(pairs: Sequence[Pair], us: Callable[[Sample], int]) -> list[float]:
        ratios = [math.log(us(after) / us(before)) for before, after in pairs]
        usual = median(ratios)
        return [ratio - usual for ratio in ratios]

    if len(logged) < _ENOUGH_TO_TELL or not all(outside(run) for pair in logged for run in pair):
        return [True] * len(logged)
    own = deviations(judged, attrgetter("pass_us"))
    far = max(_FAR, _FAR_IN_DEVIATIONS * median(map(abs, own)))
    both = zip(own, deviations(logged, outside), strict=True)
    return [abs(inside) <= far or others * math.copysign(1, inside) <= _MOVED for inside, others in both]
