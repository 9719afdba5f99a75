"""Judging a candidate's pairs at one look, and deciding whether to measure more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from passgate.analysis.stats.paired import Judgement
from passgate.analysis.stats.paired_runs import judge_pairs
from passgate.analysis.stats.sequential import Looks, confidence_at, is_clear, is_futile
from passgate.analysis.timings import false_gains
from passgate.analysis.timings.core_waits import without_waits
from passgate.analysis.timings.false_gains import Pair


@dataclass(frozen=True)
class Look:
    pairs: list[Pair]
    """As they were judged."""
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

    def look(self, pairs: Sequence[Pair]) -> Look:
        own = without_waits(pairs)
        judged, confidence = own or list(pairs), confidence_at(self.looks, len(pairs), self.confidence)
        times = [[run.pass_us for run in pair] for pair in judged]
        tick = judged[0][0].resolution_us * len(times) / sum(before for before, _ in times)
        return Look(judged, bool(own), confidence, judge_pairs(times, confidence, self.min_gain, tick))

    def is_enough(self, pairs: Sequence[Pair]) -> bool:
        count, most = len(pairs), max(self.looks)
        if count >= most or count not in self.looks:
            return count >= most
        look = self.look(pairs)
        judged = look.judgement
        if not is_clear(judged):
            return is_futile(judged, most, self.min_gain)
        if judged.verdict != "faster":
            return judged.verdict == "slower"
        # A gain may be clear before it is clear that it is real, or that it meets the goal.
        if self.goal and judged.low < self.goal <= judged.high:
            return count >= (2 * self.usual if self.goal <= judged.gain else self.usual)
        if false_gains.ruled_out(look.pairs):
            return True
        is_open = false_gains.suspected(look.pairs) and not false_gains.signs(look.pairs, "")
        return count >= (2 * self.usual if is_open else self.usual)
