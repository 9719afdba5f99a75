"""One log against another: a first look, never evidence."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from statistics import median_low

from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.ranking import PassRow, rank
from passgate.errors import Inconclusive

CAUTION = (
    "One run against one is not evidence: unchanged code can differ by tens of percent. "
    "The pass-perf flow measures in pairs."
)


@dataclass(frozen=True)
class Change:
    """`gain_pct` is positive when the Pass got faster, and None when it took no time before.

    It goes by the total, since a Pass that is run more often has a smaller mean and may yet cost more.
    """

    name: str
    old_mean_us: float
    new_mean_us: float
    gain_pct: float | None
    old_count: int
    new_count: int
    old_total_us: int
    new_total_us: int


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    only_old: list[str]
    only_new: list[str]
    caution: str = CAUTION
    repeats: float = 1
    """How many runs of the workload the new side holds for each of the old side's. The gains allow for it."""


def compare(old: Timings, new: Timings) -> Comparison:
    """Times side by side. A Pass that is switched off counts as missing from its side.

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
    was, now = _rows(old), _rows(new)
    pairs = [(was[name], row) for name, row in now.items() if name in was]
    repeats = _repeats(old, new, [Fraction(b.count, a.count) for a, b in pairs])
    changes = [_change(a, b, repeats) for a, b in pairs]
    return Comparison(changes, sorted(was.keys() - now), sorted(now.keys() - was), repeats=repeats)


def _rows(timings: Timings) -> dict[str, PassRow]:
    return {row.name: row for row in rank(timings) if row.name not in timings.skipped}


def _change(old: PassRow, new: PassRow, repeats: float) -> Change:
    gain = 100 * (1 - new.total_us / repeats / old.total_us) if old.total_us else None
    return Change(new.name, old.mean_us, new.mean_us, gain, old.count, new.count, old.total_us, new.total_us)


def _repeats(old: Timings, new: Timings, count_ratios: list[Fraction]) -> float:
    """A folder may hold several runs. Then its processes, or its files, grow in number as most Passes' counts do."""
    usual = median_low(count_ratios or [Fraction(1)])
    if usual * _sources(old) == _sources(new):
        return float(usual)
    if 1 not in count_ratios and count_ratios.count(usual) > max(1, len(count_ratios) / 2):
        raise Inconclusive(
            f"The logs hold different numbers of compiles: most Passes ran {float(usual):.3g} times as often in the "
            "new one. Give the log of one run for each side."
        )
    return 1


def _sources(timings: Timings) -> int:
    return len({execution.pid for execution in timings.executions} - {None}) or len(timings.files) or 1


def _workload(timings: Timings) -> list[str]:
    """Op counts where there are any, because function names end in a generated number."""
    if timings.functions:
        return [f"{ops} ops" for ops in sorted(timings.functions.values(), reverse=True)]
    return sorted({execution.function for execution in timings.executions})


def _describe(workload: list[str]) -> str:
    return " + ".join(workload[:5]) + (f" + {len(workload) - 5} more functions" if workload[5:] else "")
