"""What `passgate passes` finds in a log."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from passgate.analysis.timings.model import Problem, Timings
from passgate.analysis.timings.ranking import Goal, PassRow, StepRow, rank, step_totals
from passgate.analysis.timings.units import duration
from passgate.errors import Inconclusive
from passgate.language import listed, t

if TYPE_CHECKING:
    from passgate.analysis.timings.compare import Comparison

_AS_READ = ("complete", "caveats", "skipped", "functions", "resolution_us", "files")


@dataclass(frozen=True)
class Summary:
    verdict: str
    reasons: list[str]
    complete: bool
    problems: list[Problem]
    caveats: list[str]
    skipped: list[str]
    goal: Goal
    functions: dict[str, int]
    resolution_us: int
    total_us: int
    passes: list[PassRow]
    steps: dict[str, list[StepRow]]
    comparison: Comparison | None
    files: list[Path]


def summarise(timings: Timings, goal: Goal, pass_name: str | None = None, old: Timings | None = None) -> Summary:
    rows = [row for row in rank(timings, goal) if pass_name in (None, row.name)]
    timed_inside = sorted({timer.pass_name for timer in timings.steps if pass_name in (None, timer.pass_name)})
    problems = timings.problems if pass_name is None else timings.problems_for(pass_name)
    refusals, comparison = [problem.message for problem in problems], None
    if old:
        from passgate.analysis.timings.compare import compare  # which imports pandas

        try:
            comparison = compare(old, timings)
        except Inconclusive as refusal:
            refusals.append(str(refusal))
    warnings = [] if problems else list(_warnings(rows))
    if comparison and comparison.only_old and not (pass_name or timings.omits_quick_passes):
        warnings.append(t("Timed in the old log and not in the new: {}.", listed(comparison.only_old)))
    return Summary(
        verdict="inconclusive" if refusals else "warning" if warnings else "pass",
        reasons=refusals + warnings,
        problems=problems,
        goal=goal,
        total_us=timings.logged_us,
        passes=rows,
        steps={name: step_totals(timings, name) for name in timed_inside},
        comparison=comparison,
        **{key: getattr(timings, key) for key in _AS_READ},
    )


def _warnings(rows: list[PassRow]) -> Iterator[str]:
    if all(row.meets_target is None for row in rows):
        yield t("The log gives no op count for these timings, so they were not judged against a target.")
    if missed := [row.name for row in rows if row.meets_target is False]:
        yield t("Over the target: {}.", listed(missed))
    for row in rows:
        if row.hides_a_miss:
            where = t("{} ({:,} ops, target {})", row.worst_function, row.worst_ops, duration(row.worst_target_us or 0))
            yield t("{} meets the target on average, but took {} on {}.", row.name, duration(row.worst_us), where)
