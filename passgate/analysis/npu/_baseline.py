"""Compares a profile with an earlier one, step for step, or says why the two cannot be compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pandas

from passgate.analysis.npu._shares import LISTED, percent
from passgate.analysis.npu.model import Change, Comparison, Pace
from passgate.analysis.npu.snapshot import Snapshot
from passgate.analysis.timings.units import duration
from passgate.analysis.verdicts import Verdict
from passgate.language import phrase, sentences, t, translated

_KINDS = {"npu": phrase("an NPU profile"), "host": phrase("a host profile"), "kernel": phrase("an msOpProf profile")}
_PER_STEP = phrase("time per step"), phrase("compute per step")
_PER_RUN = phrase("time per run"), phrase("compute per run")
_SAME_WORK = 0.02


def compare(old: Snapshot, new: Snapshot, paces: Sequence[Pace], baseline: str, max_slowdown: float) -> Comparison:
    """`paces` are those of all the new profile's timelines."""
    limit = round(100 * max_slowdown, 6)
    if not old.pace or not new.pace or not old.pace.compute_us or not new.pace.compute_us:
        return _refused(baseline, limit, t("one side holds no timed operator in a typical step. Record it again."))
    pace = _counterpart(old.pace, new.pace, paces, limit)
    columns = {"old": old.pace.type_us, "new": pace.type_us, "was": old.pace.type_count, "now": pace.type_count}
    both = pandas.concat({name: pandas.Series(each) for name, each in columns.items()}, axis=1, sort=False)
    if cause := _unlike_recordings(old, new) or _unlike_work(both, new.kind, bool(old.pace.steps and pace.steps)):
        return _refused(baseline, limit, cause)
    types = [_change(*row) for row in both[["old", "new"]].fillna(0).itertuples()]
    moved = sorted((each for each in types if each.new_us != each.old_us), key=lambda c: -abs(c.new_us - c.old_us))
    measures = types if new.kind == "kernel" else _measures(old.pace, pace)
    slower = [each for each in measures if (each.change_pct or 0) > limit]
    reasons = []
    for each in slower:
        name = each.name if new.kind == "kernel" else translated(each.name)
        change = t("{} went from {} to {}", name, duration(each.old_us), duration(each.new_us))
        reasons.append(t("Slower than the baseline: {} ({:+.1f}%, limit {:g}%).", change, each.change_pct, limit))
    if slower and new.kind != "kernel":
        grown = max(types, key=lambda each: each.new_us - each.old_us)
        lead = t("Start with {}, up by {}.", grown.name, duration(grown.new_us - grown.old_us))
        elsewhere = t("Compute time is within the limit, so look at gaps and communication.")
        reasons[-1] = sentences([reasons[-1], lead if measures[1] in slower else elsewhere])
    # More computing that buys a clearly shorter step is a trade, not a regression.
    traded = new.kind != "kernel" and (measures[0].change_pct or 0) < -limit
    verdict: Verdict = "pass" if not slower else "warning" if traded else "fail"
    return Comparison(baseline, verdict, reasons, limit, measures, moved[:LISTED])


def _counterpart(old: Pace, slowest: Pace, paces: Sequence[Pace], limit: float) -> Pace:
    """Collectives make all steps end together, so noise picks the slowest device, whose work may be another's."""
    same = [pace for pace in paces if _place(pace) == _place(old)]
    if len(same) != 1 or (_measures(old, slowest)[0].change_pct or 0) > limit:
        return slowest
    return replace(same[0], step_us=slowest.step_us, period_us=slowest.period_us)


def _place(pace: Pace) -> int | str:
    return pace.label.rpartition(", device ")[2] if pace.rank is None else pace.rank


def _refused(baseline: str, limit: float, cause: str) -> Comparison:
    return Comparison(baseline, "inconclusive", [t("Not compared with the baseline: {}", cause)], limit)


def _change(name: str, old: float, new: float) -> Change:
    return Change(name, old, new, percent(new - old, old) if old else None)


def _measures(old: Pace, new: Pace) -> list[Change]:
    whole, compute = _PER_STEP if old.steps and new.steps else _PER_RUN
    # Only several steps on both sides show the time between steps, where data is loaded.
    times = (old.period_us, new.period_us) if old.period_us and new.period_us else (old.step_us, new.step_us)
    return [_change(whole, *times), _change(compute, old.compute_us, new.compute_us)]


def _unlike_recordings(old: Snapshot, new: Snapshot) -> str | None:
    if old.kind != new.kind:
        kinds = (translated(_KINDS.get(side.kind, side.kind)) for side in (old, new))
        return t("it is {}, and this is {}. Record both the same way.", *kinds)
    if old.flaws:
        return t("it is damaged. {}", old.flaws[0])
    if new.flaws:
        return t("this profile is damaged. {}", new.flaws[0])
    if old.types_from_names != new.types_from_names:
        return t("one side was recorded at Level0, and the level changes the profiler's cost. Use one level for both.")
    for side in (old, new):
        ranks = [rank for rank in side.ranks if rank is not None]
        if len(set(ranks)) < len(ranks):
            return t("one side holds several recordings of one rank. Give the folder of a single run.")
    if len(old.ranks) != len(new.ranks):
        return t("it has {} timelines, and this has {}. Give the same devices.", len(old.ranks), len(new.ranks))
    return None


def _unlike_work(both: pandas.DataFrame, kind: str, marks_steps: bool) -> str | None:
    shared = both.dropna()
    if kind == "kernel":
        odd = min(both.index.difference(shared.index), default=None)
        return odd and t("only one side has the kernel {}. Record the same kernels with --kernel-name.", odd)
    if max(percent(shared[side].sum(), both[side].sum()) for side in ("old", "new")) < 50:
        return t("most of the time is in operators that only one side has. If the model changed, take a new snapshot.")
    if not marks_steps and abs((ratio := (shared.now / shared.was).median()) - 1) > _SAME_WORK:
        cause = t("steps are not marked, and operators run {:.2f} times as often here.", ratio)
        return sentences([cause, t("Record the same number of iterations, or mark steps with torch_npu's schedule.")])
    return None
