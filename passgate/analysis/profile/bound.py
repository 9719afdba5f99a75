"""Says whether a profile's time goes to computing, to memory or to I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from passgate.analysis.profile.advice import resource
from passgate.analysis.profile.hotspots import advice_at, charged_depth
from passgate.analysis.profile.model import Profile, percent
from passgate.analysis.profile.origin import project_functions
from passgate.analysis.profile.quality import NO_SAMPLES
from passgate.errors import Inconclusive
from passgate.language import t

# A clock sees the CPU's part of I/O and not the waiting, so a smaller share is enough.
_IO_PCT = 30
_MEMORY_PCT = 50
# Rules of thumb: a waiting core retires under one instruction a cycle, and misses say that it waits on memory.
_STALLED_IPC = 1.0
_MANY_MISSES = 5.0


@dataclass(frozen=True)
class Bound:
    kind: Literal["compute", "memory", "io"]
    inferred: bool
    """True when judged from function names alone, without hardware counters."""
    reason: str
    compute_pct: float
    memory_pct: float
    io_pct: float
    ipc: float | None
    misses_per_1000: float | None
    """Cache misses for each thousand instructions."""


def _shares(profile: Profile) -> tuple[float, float, float]:
    project = project_functions(profile)
    counts: defaultdict[str, float] = defaultdict(float)
    for stack, count in profile.worth.items():
        counts[resource(advice_at(profile, stack, charged_depth(stack, project)))] += count
    samples = profile.total_worth
    return percent(counts["compute"], samples), percent(counts["memory"], samples), percent(counts["io"], samples)


def bound(profile: Profile, counters: Mapping[str, float] | None = None) -> Bound:
    """`counters` holds totals of cycles, instructions and cache-misses; the default is the profile's own."""
    if not profile.samples:
        raise Inconclusive(t(NO_SAMPLES))
    counters = profile.counters if counters is None else counters
    cycles, instructions, missed = (counters.get(name) for name in ("cycles", "instructions", "cache-misses"))
    ipc = round(instructions / cycles, 3) if instructions and cycles else None
    misses = round(1000 * missed / instructions, 3) if instructions and missed is not None else None
    compute, memory, io = _shares(profile)
    figures = (compute, memory, io, ipc, misses)
    in_memory = t("{:.0f}% of samples are in allocation, copying and containers", memory)
    where = t("{}, {:.0f}% in file I/O and {:.0f}% in other work.", in_memory, io, compute)
    if io >= _IO_PCT:
        return Bound("io", True, where, *figures)
    if ipc is None or misses is None:
        return Bound("memory" if memory >= _MEMORY_PCT else "compute", True, where, *figures)
    reason = t("{:.2f} instructions a cycle, and {:.1f} cache misses in 1,000 instructions. {}", ipc, misses, where)
    return Bound("memory" if ipc < _STALLED_IPC and misses >= _MANY_MISSES else "compute", False, reason, *figures)
