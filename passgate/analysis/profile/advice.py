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
def _first_match(name: str, python: bool) -> tuple[int, str] | None:
    for rank, (id, entry) in enumerate(shipped_data("advice")["advice"].items()):
        pattern = entry.get("python" if python else "frames")
        if pattern and re.search(pattern, name if python else qualified_name(name)):
            return rank, id
    return None


def advice_for(library_frames: Stack, python: bool = False) -> str:
    """The id of the advice for a sample, from the frames below the project's own code. Python's are `file:name`."""
    if not library_frames:
        return "python-loop" if python else "own-loop"
    matches = filter(None, (_first_match(name, python) for name in library_frames))
    return min(matches, default=(0, "python-library" if python else "unnamed"))[1]
