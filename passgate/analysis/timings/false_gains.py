"""Signs that a gain in the log is no gain in the world. Each check gives a sentence that names the cause, or None."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from operator import sub
from statistics import fmean, stdev

from scipy.special import stdtrit

from passgate.analysis.timers.readers import TIME_THE_CALLER
from passgate.analysis.timings.sample import Sample
from passgate.analysis.timings.units import duration
from passgate.language import listed, phrase, sentences, t

Pair = tuple[Sample, Sample]
"""Baseline, candidate."""

# A gain is false when a quarter of it turns up somewhere else. Less than that is reported, and still a net gain.
_MUCH = 0.25
_CLOCKS = ("wall_us", "cpu_us")
_CONFIDENCE = 0.99
_MEMORY_GROWTH = 0.10
_MEMORY_FLOOR_BYTES = 4 << 20


def _surely_positive(values: Sequence[float]) -> bool:
    if len(values) < 2:
        return False
    return fmean(values) > float(stdtrit(len(values) - 1, _CONFIDENCE)) * stdev(values) / math.sqrt(len(values))


def _turns_up(grown: Sequence[float], saved: Sequence[float]) -> bool:
    """Whether something else has surely grown, and by much of the saving."""
    return _surely_positive(grown) and fmean(grown) > _MUCH * fmean(saved) > 0


def less_work(reference: Sample, sample: Sample, pass_name: str) -> str | None:
    if sample.ops < reference.ops:
        return t("Fewer ops were logged: {:,}, where the baseline had {:,}.", sample.ops, reference.ops)
    if sample.count < reference.count:
        counts = sample.count, reference.count
        return t("Fewer executions of {} were logged: {}, where the baseline had {}.", pass_name, *counts)
    return None


def hangs(reference: Sample, sample: Sample) -> str | None:
    """A whole log excuses a timeout, but not where the baseline ended by itself, well within the limit."""
    if sample.ran_to_limit and not reference.ran_to_limit and sample.wall_us > 2 * reference.wall_us:
        times = duration(sample.wall_us), duration(reference.wall_us)
        return t("The workload no longer ends: it was stopped after {}, where the baseline's ended in {}.", *times)
    return None


def lost_passes(reference: Mapping[str, int], now: Mapping[str, int]) -> str | None:
    """Work that moves into a Pass whose line is gone would vanish from the log."""
    if lost := [name for name, count in reference.items() if now.get(name, 0) < count]:
        return t("Fewer executions of other Passes were logged than on the baseline: {}.", listed(lost[:5]))
    return None


def moved_work(pairs: Sequence[Pair], pass_name: str) -> str | None:
    """The other Passes are judged as one sum: among dozens, some Pass always looks slower by chance."""
    saved = [before.pass_us - after.pass_us for before, after in pairs]
    grown = [after.others_us - before.others_us for before, after in pairs]
    if _turns_up(grown, saved):
        figures = pass_name, duration(fmean(saved)), duration(fmean(grown))
        return t("The work has moved to other Passes: {} takes {} less, and the others take {} more.", *figures)
    return None


def _unlogged_growth(pairs: Sequence[Pair], clock: str) -> list[float]:
    """For each pair, how much more of the process's time the candidate spent outside any logged Pass."""
    return [getattr(now, clock) - now.logged_us - (getattr(was, clock) - was.logged_us) for was, now in pairs]


def clocks_confirm(pairs: Sequence[Pair]) -> bool | None:
    """Whether the process's own clocks show the logged saving; None if they cannot tell.

    One clock is enough: saving I/O does not lower CPU time, and on a busy machine wall time says little.
    """
    if any(sample.ran_to_limit for pair in pairs for sample in pair):
        return None
    saved = [before.pass_us - after.pass_us for before, after in pairs]
    clocks = [_unlogged_growth(pairs, clock) for clock in _CLOCKS]
    margins = ([_MUCH * less - more for less, more in zip(saved, grown, strict=True)] for grown in clocks)
    if any(map(_surely_positive, margins)):
        return True
    missing_from_both = all(fmean(grown) > _MUCH * fmean(saved) for grown in clocks)
    return False if missing_from_both and any(_turns_up(grown, saved) for grown in clocks) else None


def _other_calls(pairs: Sequence[Pair], pass_name: str) -> str | None:
    """Calling a timed function less often is honest work. Inlining it at some calls looks just the same to its timer,
    so with another number of calls, it is not enough that the process's clocks fail to deny the saving."""
    was, now = ([pair[side].calls or 0 for pair in pairs] for side in (0, 1))
    saved = [before.pass_us - after.pass_us for before, after in pairs]
    if (timer := fmean(before.timer_us - after.timer_us for before, after in pairs)) > fmean(saved) > 0:
        text = phrase("{} is called less often, so its timer costs {} less. A saving of {} cannot be told from that.")
        return sentences([t(text, pass_name, duration(timer), duration(fmean(saved))), t(TIME_THE_CALLER)])
    if min(was) <= max(now) and min(now) <= max(was):
        return None
    for grown in (_unlogged_growth(pairs, clock) for clock in _CLOCKS):
        if _surely_positive([2 * _MUCH * less - more for less, more in zip(saved, grown, strict=True)]):
            return None
    text = phrase(
        "The calls of {} went from {:,} to {:,}, and the process's own clocks do not confirm the saving of {}. "
        "Some calls may have been inlined, and so moved outside the timed part."
    )
    return sentences([t(text, pass_name, was[0], now[0], duration(fmean(saved))), t(TIME_THE_CALLER)])


def false_timing(pairs: Sequence[Pair], pass_name: str) -> str | None:
    saved = fmean(before.pass_us - after.pass_us for before, after in pairs)
    if saved <= 0 or clocks_confirm(pairs) is not False:
        return _other_calls(pairs, pass_name) if saved > 0 else None
    times = (duration(fmean(getattr(pair[side], clock) for pair in pairs)) for clock in _CLOCKS for side in (0, 1))
    text = phrase(
        "The log says that {} takes {} less, but the process's own clocks do not show all of that: wall time went from "
        "{} to {}, and CPU time from {} to {}. The timing line is false, or the work has moved outside the timed part."
    )
    return t(text, pass_name, duration(saved), *times)


def _margins(pairs: Sequence[Pair], part: float) -> list[list[list[float]]]:
    """For each check, each of its clocks and each pair: by how much the growth stays under that part of the saving."""
    checks: list[list[Sequence[float]]] = [[[after.others_us - before.others_us for before, after in pairs]]]
    if not any(sample.ran_to_limit for pair in pairs for sample in pair):
        checks.append([_unlogged_growth(pairs, clock) for clock in _CLOCKS])
    allowed = [part * (before.pass_us - after.pass_us) for before, after in pairs]
    return [[list(map(sub, allowed, grown)) for grown in clocks] for clocks in checks]


def suspected(pairs: Sequence[Pair]) -> bool:
    """Whether much of the saving seems to turn up elsewhere, though that may be noise."""
    return any(max(map(fmean, clocks)) < 0 for clocks in _margins(pairs, _MUCH))


def ruled_out(pairs: Sequence[Pair]) -> bool:
    """Whether no more pairs are needed: little of the saving seems to turn up elsewhere, and surely not half."""
    return not suspected(pairs) and all(any(map(_surely_positive, clocks)) for clocks in _margins(pairs, 2 * _MUCH))


def signs(pairs: Sequence[Pair], pass_name: str) -> list[str]:
    return [sign for check in (moved_work, false_timing) if (sign := check(pairs, pass_name))]


def moved_instructions(saved: Sequence[int], saved_in_all: Sequence[int], pass_name: str) -> str | None:
    """From each pair's instructions saved inside the Pass, and in the whole process."""
    if _turns_up(grown := list(map(sub, saved, saved_in_all)), saved):
        text = phrase("The work has moved: {} executes {:,.0f} fewer instructions, and other code {:,.0f} more.")
        return t(text, pass_name, fmean(saved), fmean(grown))
    return None


def memory_regression(pairs: Sequence[Pair]) -> str | None:
    before, after = (fmean(pair[side].peak_bytes for pair in pairs) for side in (0, 1))
    always = all(candidate.peak_bytes > baseline.peak_bytes for baseline, candidate in pairs)
    if always and after - before > max(_MEMORY_GROWTH * before, _MEMORY_FLOOR_BYTES):
        return t("Peak memory rose from {:,.0f} MB to {:,.0f} MB.", before / 1e6, after / 1e6)
    return None
