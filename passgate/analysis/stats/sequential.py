"""Looking at pairs as they come, and stopping once the answer is clear, at no more than a stated risk.

The numbers of pairs at which a verdict may be given are fixed beforehand, and each gets a share of the risk. The
shares add up to 1, so the chance that any look's lower bound is wrong is at most the whole risk, whatever the reason
to stop or to go on.
"""

from __future__ import annotations

from collections.abc import Mapping

from passgate.analysis.stats.paired import FEWEST_PAIRS, USUAL_PAIRS, Judgement

Looks = Mapping[int, float]
"""Each look's share of the risk, by its number of pairs, in rising order."""

_EARLY = {FEWEST_PAIRS: 0.2, FEWEST_PAIRS + 1: 0.05}
_LAST_SHARE = 0.25
_CLEAR = 0.3
"""So few pairs say little about the noise, so an early look must prove a change of this size."""


def plan_looks(most: int, *, early: bool = True) -> Looks:
    """Looks after 3 and 4 pairs, after 6, and then each time that the pairs have grown by about half."""
    looks = {pairs: share for pairs, share in _EARLY.items() if early and pairs < most}
    middle, pairs = [], USUAL_PAIRS
    while pairs * 1.2 < most:
        middle.append(pairs)
        pairs += 2 * round(pairs / 4.5)
    looks |= {pairs: (1 - sum(looks.values()) - _LAST_SHARE) / len(middle) for pairs in middle}
    return looks | {most: 1 - sum(looks.values())}


def confidence_at(looks: Looks, pairs: int, confidence: float) -> float:
    """That of one look's bounds, rounded up to a figure that is short enough to print."""
    if looks[pairs] == 1:
        return confidence
    risk = (1 - confidence) * looks[pairs]
    unit = 10.0 ** (int(f"{risk:e}".partition("e")[2]) - 1)
    return round(1 - int(risk / unit + 1e-6) * unit, 12)


def is_clear(judged: Judgement) -> bool:
    """Whether its verdict may end the measurement before the last look."""
    if judged.pairs < USUAL_PAIRS:
        return judged.low > _CLEAR or judged.high < -_CLEAR
    return judged.verdict != "inconclusive"


def is_futile(judged: Judgement, part_done: float, min_gain: float) -> bool:
    """Whether even a hopeful guess at the gain is too small for the last look to prove. Giving up adds no risk.

    The two factors were chosen on recorded runs, to save the most pairs for the least loss of real gains.
    """
    if judged.pairs < USUAL_PAIRS:
        return False
    margin = judged.gain - judged.low
    hopeful = judged.gain + 0.3 * margin
    return bool(hopeful - min_gain < 0.6 * margin * part_done**0.5)
