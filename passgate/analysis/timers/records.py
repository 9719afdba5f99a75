"""What the timers write: one small file for each process."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

JUMPED, NOT_ATTACHED = 1, 2
_FORMAT = struct.Struct("9q")
_LEAST_KEPT = 0.1
"""Of a time that is nearly all the timer's own, what is left is not known to be less than this."""


class Record(NamedTuple):
    """Times are in nanoseconds, during which at least one thread was inside the function."""

    wall: int
    cpu: int
    calls: int
    """Each thread's outermost calls."""
    nested: int
    since: int
    """By the monotonic clock, when the call began that has not ended; otherwise 0."""
    within_ps: int
    """The part of `call_ps` that lies within the time taken."""
    call_ps: int
    """What the timer costs for one outermost call, in picoseconds."""
    nested_ps: int
    flags: int

    def net(self, ns: int) -> float:
        """That time, less the timer's own."""
        return max(ns - (self.calls * self.within_ps + self.nested * self.nested_ps) / 1000, _LEAST_KEPT * ns)

    @property
    def cost(self) -> float:
        """All that the timer added to the process."""
        return (self.calls * self.call_ps + self.nested * self.nested_ps) / 1000


def read_records(paths: Iterable[Path]) -> list[Record]:
    """A process that was killed as it started leaves an empty file."""
    return [Record(*_FORMAT.unpack(data)) for path in paths if len(data := path.read_bytes()) == _FORMAT.size]
