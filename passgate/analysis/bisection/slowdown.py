"""Which end of a slow-down a commit belongs to, from its times in pairs with the good end."""

from __future__ import annotations

import math
from typing import Literal

from passgate.analysis.stats.paired import Judgement


def factor(judgement: Judgement) -> float:
    """How many times as long the second of each pair took."""
    return 1 - judgement.gain


def side(commit: Judgement, whole: Judgement) -> Literal["good", "bad"] | None:
    """The nearer end, provided that the commit is shown to differ from the other. `whole` is the bad end's.

    "Slower than the good end" alone would blame the first small drift, and not the bulk of the loss.
    """
    if factor(commit) > math.sqrt(factor(whole)):
        return "bad" if commit.verdict == "slower" else None
    return "good" if 1 - commit.low < factor(whole) else None
