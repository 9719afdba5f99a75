"""Where two outputs first differ, in words."""

from __future__ import annotations

from itertools import zip_longest

from passgate.analysis.outputs.written import Varying, Written
from passgate.masking import mask

_SHOWN = 100


def first_difference(baseline: Written, candidate: Written, varying: Varying) -> str | None:
    then, now = baseline.digests(varying), candidate.digests(varying)
    names = sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
    if not names:
        return None
    name, rest = names[0], f" Other files that differ: {len(names) - 1}." * (len(names) > 1)
    if name not in then or name not in now:
        return f"Only the {'baseline' if name in then else 'candidate'} writes {name}.{rest}"
    if name in varying.any_order:
        return f"{name} has other lines.{rest}"
    sides = (side.lines(name, side.names(varying)[name], varying) for side in (baseline, candidate))
    for number, (ours, theirs) in enumerate(zip_longest(*sides, fillvalue=b""), 1):
        if ours != theirs and b"\0" not in ours + theirs:
            ours, theirs = (mask.current().data(line) for line in (ours, theirs))  # whole, before they are cut
            column = next((at for at, pair in enumerate(zip_longest(ours, theirs)) if pair[0] != pair[1]), 0)
            start = max(0, column - _SHOWN // 2)
            was, is_now = (_shown(line, start) for line in (ours, theirs))
            return f"Line {number:,} of {name} is {is_now}, where the baseline has {was}.{rest}"
        if ours != theirs:
            break
    return f"{name} has other bytes.{rest}"


def _shown(line: bytes, start: int) -> str:
    return repr(line[start : start + _SHOWN].decode(errors="replace").strip()) if line else "the end of the file"
