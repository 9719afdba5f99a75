"""Compares a profile with an earlier one, step for step, or says why the two cannot be compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from passgate.analysis.npu._shares import LISTED, percent
from passgate.analysis.npu.model import Change, Comparison, Pace
from passgate.analysis.npu.snapshot import Snapshot
from passgate.analysis.timings.units import duration
from passgate.analysis.verdicts import Verdict

_KINDS = {"npu": "an NPU profile", "host": "a host profile", "kernel": "an msOpProf profile"}
_SAME_WORK = 0.02


def compare(old: Snapshot, new: Snapshot, paces: Sequence[Pace], baseline: str, max_slowdown: float) -> Comparison:
    """`paces` are those of all the new profile's timelines."""
    limit = round(100 * max_slowdown, 6)
    if not old.pace or not new.pace or not old.pace.compute_us or not new.pace.compute_us:
        return _refused(baseline, limit, "one side holds no timed operator in a typical step. Record it again.")
    pace = _counterpart(old.pace, new.pace, paces, limit)
    if cause := _unlike_recordings(old, new) or _unlike_work(old.pace, pace, new.kind):
        return _refused(baseline, limit, cause)
    before, after = old.pace.type_us, pace.type_us
    types = [_change(name, before.get(name, 0), after.get(name, 0)) for name in {**before, **after}]
    moved = sorted((each for each in types if each.new_us != each.old_us), key=lambda c: -abs(c.new_us - c.old_us))
    measures = types if new.kind == "kernel" else _measures(old.pace, pace)
    slower = [each for each in measures if (each.change_pct or 0) > limit]
    reasons = [
        f"Slower than the baseline: {each.name} went from {duration(each.old_us)} to {duration(each.new_us)} "
        f"({each.change_pct:+.1f}%, limit {limit:g}%)."
        for each in slower
    ]
    grown = max(types, key=lambda each: each.new_us - each.old_us)
    if slower and new.kind != "kernel":
        lead = f"Start with {grown.name}, up by {duration(grown.new_us - grown.old_us)}."
        reasons[-1] += f" {lead if measures[1] in slower else 'Compute time held, so look at gaps and communication.'}"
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
    return Comparison(baseline, "inconclusive", [f"Not compared with the baseline: {cause}"], limit)


def _change(name: str, old: float, new: float) -> Change:
    return Change(name, old, new, percent(new - old, old) if old else None)


def _measures(old: Pace, new: Pace) -> list[Change]:
    unit = "step" if old.steps and new.steps else "run"
    # Only several steps on both sides show the time between steps, where data is loaded.
    times = (old.period_us, new.period_us) if old.period_us and new.period_us else (old.step_us, new.step_us)
    return [_change(f"time per {unit}", *times), _change(f"compute per {unit}", old.compute_us, new.compute_us)]


def _unlike_recordings(old: Snapshot, new: Snapshot) -> str | None:
    if old.kind != new.kind:
        return f"it is {_KINDS.get(old.kind, old.kind)}, and this is {_KINDS[new.kind]}. Record both the same way."
    if flaws := old.flaws + new.flaws:
        return f"{'it' if old.flaws else 'this profile'} is damaged. {flaws[0]}"
    if old.types_from_names != new.types_from_names:
        return "one side was recorded at Level0, and the level changes the profiler's cost. Use one level for both."
    for side in (old, new):
        ranks = [rank for rank in side.ranks if rank is not None]
        if len(set(ranks)) < len(ranks):
            return "one side holds several recordings of one rank. Give the folder of a single run."
    if len(old.ranks) != len(new.ranks):
        return f"it has {len(old.ranks)} timelines, and this has {len(new.ranks)}. Give the same devices for both."
    return None


def _unlike_work(old: Pace, new: Pace, kind: str) -> str | None:
    shared = old.type_us.keys() & new.type_us.keys()
    if kind == "kernel":
        odd = sorted(old.type_us.keys() ^ new.type_us.keys())
        return f"only one side has the kernel {odd[0]}. Record the same kernels with --kernel-name." if odd else None
    common = [percent(sum(side.type_us[name] for name in shared), sum(side.type_us.values())) for side in (old, new)]
    if max(common) < 50:
        return "most of the time is in operators that only one side has. If the model changed, take a new snapshot."
    if not (old.steps and new.steps):
        ratio = median(new.type_count[name] / old.type_count[name] for name in shared)
        if abs(ratio - 1) > _SAME_WORK:
            return (
                f"steps are not marked, and operators run {ratio:.2f} times as often here. "
                "Record the same number of iterations, or mark steps with torch_npu's schedule."
            )
    return None
