"""Takes out of paired runs the time for which other programs kept the workload from a core.

That wait is most of the noise on a busy machine, and no edit is to blame for it. Sleep, I/O and locks stay in. The
kernel gives the wait for a whole thread, so the Pass's part of it has to be estimated.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from passgate.analysis.timings.false_gains import Pair
from passgate.analysis.timings.sample import Sample

_NEGLIGIBLE = 0.03
"""As a part of the Pass's time."""


@dataclass(frozen=True)
class _Thread:
    """A run, and the account of its busiest thread."""

    run: Sample
    running: int
    queued: int
    blocked: int

    @property
    def other_threads(self) -> int:
        return max(0, self.run.cpu_us - self.running)

    @property
    def outside(self) -> int:
        """The wall time outside the Pass."""
        return max(0, self.running + self.queued + self.blocked - self.run.pass_us)


def without_waits(pairs: Sequence[Pair], *, cautious: bool = True) -> list[Pair] | None:
    """None where the times must stand as they were logged.

    The plain estimate spreads a run's waits evenly over it. The cautious one is steadier, but charges the Pass with
    what the candidate adds outside it, so it can hide that work has moved there.
    """
    threads = [
        _Thread(run, run.running_us, run.queued_us or 0, run.blocked_us or 0)
        for pair in pairs
        for run in pair
        if run.running_us and not run.ran_to_limit
    ]
    if len(threads) < 2 * len(pairs) or not any(map(_log_holds_waits, threads)):
        return None
    before, after = threads[::2], threads[1::2]
    negligible = _NEGLIGIBLE * median(each.run.pass_us * each.running / (each.running + each.queued) for each in before)
    for part in ("blocked", "other_threads"):
        # Threads also make each other wait, and a thread that sleeps waits less. So only like is compared with like.
        changes = [getattr(now, part) - getattr(was, part) for was, now in zip(before, after, strict=True)]
        if abs(median(changes)) > negligible:
            return None
    kept = median(max(each.blocked, each.other_threads) for each in threads)
    # The least wall time that a run spent outside the Pass is the most that its work there can take. The candidate's
    # is held to the baseline's too, so that no error in these two figures can count as a gain.
    outside = [min(each.outside for each in side) if cautious else math.inf for side in (before, threads)]
    return [(_own(was, kept, outside[0]), _own(now, kept, outside[1])) for was, now in zip(before, after, strict=True)]


def _log_holds_waits(thread: _Thread) -> bool:
    """Some logs give CPU time, which has no waits to take out."""
    run = thread.run
    if run.pass_cpu_us is not None:
        return min(thread.queued, run.pass_us - run.pass_cpu_us) > _NEGLIGIBLE * run.pass_us
    return run.logged_us - run.resolution_us - run.cpu_us - thread.blocked > _NEGLIGIBLE * run.pass_us


def _own(thread: _Thread, kept: float, outside: float) -> Sample:
    """`kept` may be sleep or other threads' work inside the Pass, so that much of its time is never scaled down."""
    run, share = thread.run, thread.running / (thread.running + thread.queued)
    whole = thread.running + thread.blocked
    if run.pass_cpu_us is None:
        estimate = max(kept + (run.pass_us - kept) * share, min(whole, thread.running + kept) - outside)
    else:
        estimate = kept + run.pass_cpu_us
    own = round(min(run.pass_us, max(estimate, run.pass_us - thread.queued, run.resolution_us)))
    factor = own / run.pass_us
    return replace(
        run,
        pass_us=own,
        min_us=round(run.min_us * factor),
        max_us=round(run.max_us * factor),
        steps={step: round(us * factor) for step, us in run.steps.items()},
        others_us=round(max(run.others_us - thread.queued, min(run.others_us * share, whole - own), 0)),
        wall_us=max(whole, own),
    )
