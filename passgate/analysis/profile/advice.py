"""The advice in config/advice.yaml, and which of it a stack calls for."""

from __future__ import annotations

import functools
import re

from passgate.analysis.profile.model import Stack
from passgate.analysis.profile.names import qualified_name
from passgate.analysis.shipped import shipped_data
from passgate.language import translated


def advice_text(id: str) -> tuple[str, str]:
    """The likely cause, as a phrase, and the remedy, as a sentence."""
    entry = shipped_data("advice")["advice"][id]
    return translated(entry["cause"]), translated(entry["remedy"])


def resource(id: str) -> str:
    """Whether time under this advice counts as compute, memory or io."""
    return str(shipped_data("advice")["advice"][id].get("bound", "compute"))


@functools.lru_cache(maxsize=1 << 16)
def _first_match(name: str) -> tuple[int, str] | None:
    for rank, (id, entry) in enumerate(shipped_data("advice")["advice"].items()):
        if "frames" in entry and re.search(entry["frames"], qualified_name(name)):
            return rank, id
    return None


def advice_for(library_frames: Stack) -> str:
    """The id of the advice for a sample, from the frames below the project's own code."""
    if not library_frames:
        return "own-loop"
    return min(filter(None, map(_first_match, library_frames)), default=(0, "unnamed"))[1]
