"""Timing two builds in pairs, for a candidate and for a bisection alike. `paired` has the arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from passgate.analysis.stats.paired import Judgement, judge, orders

SIDES = ("baseline", "candidate")
T = TypeVar("T")


def planned_pairs(
    count: int, seed: str, prepare: Callable[[int], bool], run: Callable[[str, str], T]
) -> Iterator[Callable[[], dict[str, T]]]:
    """For each pair, a function that runs both sides in the seed's order. Call those that are not on record yet.

    `prepare` comes before the first real run. It is told how many pairs are done, and says whether to warm up.
    `run` is given a side, and a label for its folder.
    """
    is_ready = False

    def pair(done: int, candidate_first: bool) -> dict[str, T]:
        nonlocal is_ready
        for side in SIDES if not is_ready and prepare(done) else ():
            run(side, "warm-up")
        is_ready = True
        return {side: run(side, f"{done + 1:02}") for side in (SIDES[::-1] if candidate_first else SIDES)}

    return (partial(pair, *each) for each in enumerate(orders(count, seed)))


def judge_pairs(times: Sequence[Sequence[float]], confidence: float, min_gain: float, tick: float) -> Judgement:
    """`tick` is the least time that the log can show, as a share of the baseline's.

    A coarse log makes equal times common, and a change of one of its ticks would seem free of noise.
    """
    before, after = zip(*times, strict=True)
    return judge(before, after, confidence, max(min_gain, min(0.99, tick)))
