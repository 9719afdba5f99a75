"""Where the culprit probably is, and which commit would tell most about it.

A commit that contains the culprit fails at some rate, the same for all; any other never does. The rate is not known,
so every figure averages over all rates (a uniform prior).
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from passgate.analysis.bisection.commit_range import CommitRange

_WEIGHED = 64
"""So many commits are weighed for each step, which keeps a step linear in the history's length."""


def _log_beta(failed: int, passed: int) -> float:
    return math.lgamma(failed + 1) + math.lgamma(passed + 1) - math.lgamma(failed + passed + 2)


def chance_of_so_few(failed: int, runs: int, failed_elsewhere: int, runs_elsewhere: int) -> float:
    """The chance of at most `failed` failures in `runs`, from code that fails as it did elsewhere."""
    passed = runs_elsewhere - failed_elsewhere
    before = _log_beta(failed_elsewhere, passed)
    return sum(
        math.comb(runs, count) * math.exp(_log_beta(failed_elsewhere + count, passed + runs - count) - before)
        for count in range(failed + 1)
    )


def chances(history: CommitRange, oldest_bad: str, failures: int, passes: Mapping[str, int]) -> dict[str, float]:
    """Each commit's chance of being the culprit. The passes of the commits that contain it speak against it."""
    tips = [oldest_bad, *(commit for commit in passes if commit != oldest_bad)]
    masks = {commit: mask for commit, mask in history.reach(tips).items() if mask & 1}
    logs = {
        mask: _log_beta(failures, sum(passes.get(tip, 0) for number, tip in enumerate(tips) if mask >> number & 1))
        for mask in set(masks.values())
    }
    top = max(logs.values())
    weights = {commit: math.exp(logs[mask] - top) for commit, mask in masks.items()}
    total = sum(weights.values())
    return {commit: weight / total for commit, weight in weights.items()}


def best_split(
    history: CommitRange, chance: Mapping[str, float], skipped: Collection[str], judged: Collection[str]
) -> str | None:
    """The commit that comes nearest to halving the chances. None if no commit would tell much."""
    place = {commit: number for number, commit in enumerate(chance)}
    tips = [commit for commit in list(chance)[1:] if commit not in skipped]
    if len(tips) > _WEIGHED:
        sums = list(accumulate(chance[commit] for commit in tips))
        picks = {bisect_left(sums, sums[-1] * (number + 0.5) / _WEIGHED) for number in range(_WEIGHED)}
        tips = [tips[pick] for pick in sorted(picks)]
    by_mask: dict[int, float] = defaultdict(float)
    for commit, mask in history.reach(tips).items():
        by_mask[mask] += chance[commit]
    broken, sound = ([place[commit] for commit in commits if commit in place] for commits in (skipped, judged))
    worth = {}
    for number, tip in enumerate(tips):
        contained = sum(share for mask, share in by_mask.items() if mask >> number & 1)
        if (split := min(contained, 1 - contained)) > 0.1:
            worth[tip] = split * _likely_sound(place[tip], broken, sound)
    return max(worth, key=worth.__getitem__, default=None)


def _likely_sound(place: int, broken: Sequence[int], sound: Sequence[int]) -> float:
    """Broken commits come in stretches, so the search strides away from one and does not crawl along it."""
    if not broken:
        return 1.0
    to_broken, to_sound = (min(abs(place - other) for other in others) for others in (broken, sound))
    return to_broken / (to_broken + to_sound)
