"""How many passes in a row show that a failure which comes and goes is gone."""

from __future__ import annotations

import math


def chance_of_passes(passes: int, failed: int, runs: int) -> float:
    """The chance of that many passes in a row from code that failed `failed` times in `runs`.

    The true rate is not known, so this averages over every rate that could have given those runs (a uniform prior).
    Taking the measured rate as true would ask for a single pass after five failures in five.
    """
    return math.prod((runs - failed + 1 + earlier) / (runs + 2 + earlier) for earlier in range(passes))


def passes_needed(failed: int, runs: int, confidence: float) -> int:
    """The fewest passes in a row that the unfixed code would give with a chance of at most `1 - confidence`."""
    passes, chance = 0, 1.0
    while chance > 1 - confidence:
        chance *= (runs - failed + 1 + passes) / (runs + 2 + passes)
        passes += 1
    return passes
