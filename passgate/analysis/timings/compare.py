"""One log against another: a first look, never evidence."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from statistics import median_low

import pandas

from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.ranking import rank
from passgate.analysis.timings.units import duration
from passgate.errors import Inconclusive
from passgate.language import joined, t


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

    def in_words(self) -> str:
        old, new = self.old_total_us, self.new_total_us
        outcome = t("slower") if new > old else t("faster") if new < old else t("no change")
        counts = t("{} ran {} time(s) before and {} now.", self.name, self.old_count, self.new_count)
        return t("{} In all it went from {} to {}: {}.", counts, duration(old), duration(new), outcome)


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    only_old: list[str]
    only_new: list[str]
    caution: str
    repeats: float
    """How many runs of the workload the new side holds for each of the old side's. The gains allow for it."""


def compare(old: Timings, new: Timings) -> Comparison:
    """Times side by side. A Pass that is switched off counts as missing from its side.

    Raises Inconclusive unless both logs are whole and of the same workload.
    """
    for side, timings in ((t("The old log"), old), (t("The new log"), new)):
        for problem in timings.problems:
            if problem.kind != "skipped":
                raise Inconclusive(t("{} cannot be compared. {}", side, problem.message))
    if (before := _workload(old)) != (after := _workload(new)):
        sizes = _describe(before), _describe(after)
        cause = t("The logs are of different workloads: {} in the old one, {} in the new.", *sizes)
        raise Inconclusive(t("{} Run the same script with the same arguments for both.", cause))
    was, now = _table(old).add_prefix("old_"), _table(new).add_prefix("new_")
    both = now.join(was, how="inner")
    repeats = _repeats(old, new, list(map(Fraction, both.new_count, both.old_count)))
    changes = []
    for name, row in both.to_dict("index").items():
        gain = 100 * (1 - row["new_total_us"] / repeats / row["old_total_us"]) if row["old_total_us"] else None
        changes.append(Change(str(name), gain_pct=gain, **row))  # type: ignore[arg-type]
    only_old, only_new = sorted(was.index.difference(now.index)), sorted(now.index.difference(was.index))
    caution = t("One run against one is not evidence: unchanged code can differ by tens of percent.")
    return Comparison(changes, only_old, only_new, t("{} The pass-perf flow measures in pairs.", caution), repeats)


def _table(timings: Timings) -> pandas.DataFrame:
    rows = pandas.DataFrame(map(vars, rank(timings)), columns=["name", "mean_us", "count", "total_us"])
    return rows.set_index("name").drop(timings.skipped, errors="ignore")


def _repeats(old: Timings, new: Timings, count_ratios: list[Fraction]) -> float:
    """A folder may hold several runs. Then its processes, or its files, grow in number as most Passes' counts do."""
    usual = median_low(count_ratios or [Fraction(1)])
    if usual * _sources(old) == _sources(new):
        return float(usual)
    if 1 not in count_ratios and count_ratios.count(usual) > max(1, len(count_ratios) / 2):
        cause = t("most Passes ran {:.3g} times as often in the new one", float(usual))
        raise Inconclusive(t("The logs hold different numbers of compiles: {}. Give one run's log for each.", cause))
    return 1


def _sources(timings: Timings) -> int:
    return len({execution.pid for execution in timings.executions} - {None}) or len(timings.files) or 1


def _workload(timings: Timings) -> list[str]:
    """Op counts where there are any, because function names end in a generated number."""
    if timings.functions:
        return [t("{} ops", ops) for ops in sorted(timings.functions.values(), reverse=True)]
    return sorted({execution.function for execution in timings.executions})


def _describe(workload: list[str]) -> str:
    return joined(workload[:5] + [t("{} more functions", len(workload) - 5)] * bool(workload[5:]), " + ")
