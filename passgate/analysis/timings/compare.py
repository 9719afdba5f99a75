"""One log against another: a first look, never evidence."""

from __future__ import annotations

from dataclasses import dataclass

from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.ranking import rank
from passgate.errors import Inconclusive

CAUTION = (
    "One run against one is not evidence: unchanged code can differ by tens of percent. "
    "The pass-perf flow measures in pairs."
)


@dataclass(frozen=True)
class Change:
    """`gain_pct` is positive when the Pass got faster, and None when it took no time before."""

    name: str
    old_mean_us: float
    new_mean_us: float
    gain_pct: float | None


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    only_old: list[str]
    only_new: list[str]
    caution: str = CAUTION


def compare(old: Timings, new: Timings) -> Comparison:
    """Mean times side by side. A Pass that is switched off counts as missing from its side.

    Raises Inconclusive unless both logs are whole and of the same workload.
    """
    for side, timings in (("old", old), ("new", new)):
        for problem in timings.problems:
            if problem.kind != "skipped":
                raise Inconclusive(f"The {side} log cannot be compared. {problem.message}")
    if (before := _workload(old)) != (after := _workload(new)):
        raise Inconclusive(
            f"The logs are of different workloads: {_describe(before)} in the old one, {_describe(after)} in the new. "
            "Run the same script with the same arguments for both."
        )
    old_us, new_us = _means(old), _means(new)
    changes = [
        Change(name, old_us[name], us, 100 * (1 - us / old_us[name]) if old_us[name] else None)
        for name, us in new_us.items()
        if name in old_us
    ]
    return Comparison(changes, sorted(old_us.keys() - new_us), sorted(new_us.keys() - old_us))


def _means(timings: Timings) -> dict[str, float]:
    return {row.name: row.mean_us for row in rank(timings) if row.name not in timings.skipped}


def _workload(timings: Timings) -> list[str]:
    """Op counts where there are any, because function names end in a generated number."""
    if timings.functions:
        return [f"{ops} ops" for ops in sorted(timings.functions.values(), reverse=True)]
    return sorted({execution.function for execution in timings.executions})


def _describe(workload: list[str]) -> str:
    return " + ".join(workload[:5]) + (f" + {len(workload) - 5} more functions" if workload[5:] else "")
