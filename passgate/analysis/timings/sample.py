"""One run of a workload, reduced to what a comparison needs, and the average of several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.ranking import step_totals


@dataclass(frozen=True)
class Sample:
    pass_us: int
    """The Pass's total over its executions."""
    count: int
    min_us: int
    max_us: int
    others_us: int
    """All other Passes together."""
    ops: int
    """Over all functions; 0 if the log gives none."""
    wall_us: int
    cpu_us: int
    peak_bytes: int
    ran_to_limit: bool = False
    """The process was ended by the clock, so its own times say nothing about the compile."""
    steps: dict[str, int] = field(default_factory=dict)
    resolution_us: int = 1
    """The least that the log can show for these executions. `pass_us` is never less, so a gain is not overstated."""
    pass_cpu_us: int | None = None
    """The Pass's own CPU time over its executions; None unless every one of them gives it."""
    calls: int | None = None
    """The outermost calls of a timed function."""
    timer_us: int = 0
    """What that function's timer cost. All the other times are without it."""
    running_us: int | None = None
    """The CPU time of the workload's busiest thread. None, like the next two, where the kernel does not say."""
    queued_us: int | None = None
    """For how long that thread was ready to run, and waited for a core."""
    blocked_us: int | None = None
    """The rest of the wall time: sleep, I/O, locks, and waiting for other threads or processes."""

    @property
    def logged_us(self) -> int:
        return self.pass_us + self.others_us


def sample_of(
    timings: Timings, pass_name: str, *, wall: float, cpu: float, peak_bytes: int, ran_to_limit: bool = False
) -> Sample:
    times = [max(run.us, timings.resolution_us) for run in timings.executions if run.name == pass_name]
    cpu_times = [run.cpu_us for run in timings.executions if run.name == pass_name]
    timer_us = sum(run.timer_us for run in timings.executions)
    return Sample(
        pass_us=sum(times),
        count=len(times),
        min_us=min(times, default=0),
        max_us=max(times, default=0),
        others_us=max(0, timings.logged_us - timings.total_us(pass_name)),
        ops=sum(timings.functions.values()),
        wall_us=max(0, round(wall * 1e6) - timer_us),
        cpu_us=max(0, round(cpu * 1e6) - timer_us),
        peak_bytes=peak_bytes,
        ran_to_limit=ran_to_limit,
        steps={row.step: row.total_us for row in step_totals(timings, pass_name)},
        resolution_us=len(times) * timings.resolution_us,
        pass_cpu_us=sum(filter(None, cpu_times)) if cpu_times and None not in cpu_times else None,
        calls=sum(run.calls or 0 for run in timings.executions) or None,
        timer_us=timer_us,
    )


def executions_by_pass(timings: Timings) -> dict[str, int]:
    """Empty where quick Passes come and go. Work that leaves them then still shows in the log's own total."""
    return {} if timings.omits_quick_passes else dict(Counter(execution.name for execution in timings.executions))


@dataclass(frozen=True)
class Average:
    """Times are geometric means over the runs, so that the ratio of two averages is the paired gain."""

    runs: int
    count: int
    total_us: float
    mean_us: float
    """For one execution, as are `min_us` and `max_us`."""
    min_us: float
    max_us: float
    others_us: float
    wall_us: float
    cpu_us: float
    peak_bytes: int
    steps: dict[str, float]
    calls: int | None = None


def average(samples: Sequence[Sample]) -> Average:
    import pandas

    runs = pandas.DataFrame(samples)
    typical = (
        runs.filter(regex="_us$").dropna(axis="columns").clip(lower=1).apply(geometric_mean).astype(float).to_dict()
    )
    return Average(
        runs=len(samples),
        count=samples[0].count,
        calls=samples[0].calls,
        total_us=typical["pass_us"],
        mean_us=typical["pass_us"] / max(1, samples[0].count),
        **{name: typical[name] for name in ("min_us", "max_us", "others_us", "wall_us", "cpu_us")},
        peak_bytes=round(runs.peak_bytes.median()),
        steps={str(step): us for step, us in pandas.DataFrame(list(runs.steps)).fillna(0).mean().items()},
    )
