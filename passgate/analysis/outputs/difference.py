"""Where two outputs first differ, in words."""

from __future__ import annotations

from itertools import zip_longest

from passgate.analysis.outputs.written import Varying, Written
from passgate.language import sentences, t
from passgate.masking import mask

_SHOWN = 100


def first_difference(baseline: Written, candidate: Written, varying: Varying) -> str | None:
    then, now = baseline.digests(varying), candidate.digests(varying)
    names = sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
    if not names:
        return None
    rest = t("Other files that differ: {}.", len(names) - 1) if names[1:] else ""
    name = names[0]
    if name not in now:
        return sentences([t("Only the baseline writes {}.", name), rest])
    if name not in then:
        return sentences([t("Only the candidate writes {}.", name), rest])
    if name in varying.any_order:
        return sentences([t("{} has other lines.", name), rest])
    sides = (side.lines(name, side.names(varying)[name], varying) for side in (baseline, candidate))
    for number, (ours, theirs) in enumerate(zip_longest(*sides, fillvalue=b""), 1):
        if ours != theirs and b"\0" not in ours + theirs:
            ours, theirs = (mask.current().data(line) for line in (ours, theirs))  # whole, before they are cut
            column = next((at for at, pair in enumerate(zip_longest(ours, theirs)) if pair[0] != pair[1]), 0)
            start = max(0, column - _SHOWN // 2)
            was, is_now = (_shown(line, start) for line in (ours, theirs))
            return sentences([t("Line {:,} of {} is {}, where the baseline has {}.", number, name, is_now, was), rest])
        if ours != theirs:
            break
    return sentences([t("{} has other bytes.", name), rest])


def _shown(line: bytes, start: int) -> str:
    return repr(line[start : start + _SHOWN].decode(errors="replace").strip()) if line else t("the end of the file")
