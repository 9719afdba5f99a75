"""compare_flamegraphs.sh: draw and list how each function's share changed between two profiles."""

from __future__ import annotations

import sys
from pathlib import Path

from passgate._util.outputs import Output
from passgate.analysis.profile.flamegraph import differential
from passgate.analysis.profile.hotspots import charged
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.selection import select
from passgate.cli.output import printable, table
from passgate.cli.runbook import _scripts
from passgate.errors import Exit, Inconclusive, InputError

NAME = "compare_flamegraphs.sh"
USAGE = "BEFORE_FOLDED AFTER_FOLDED [OUTPUT_DIR]"
_LISTED = 15


def run(argv: list[str]) -> int:
    if len(argv) > 3:
        raise InputError(f"too many arguments; a pattern may have matched several files.\nusage: {NAME} {USAGE}")
    sides = [(path, select(path)) for path in map(Path, argv[:2])]
    if reasons := [f"{path}: {reason}" for path, side in sides for reason in side.reasons]:
        raise Inconclusive("\n".join(reasons))
    before, after = (side.profile for _, side in sides)
    picture = differential(before, after, "Before and after", " → ".join(p.name for p, _ in sides), by_share=True)
    output, _ = _scripts.claim(Path(argv[2] if argv[2:] else "flamegraphs"), "diff_flamegraph_{}.svg")
    Output(output, "flame graph").write(picture)
    lines = [f"Before: {_size(before)}. After: {_size(after)}.", "", _changes(before, after), ""]
    lines += [f"Warning: {path}: {text}" for path, side in sides for text in side.warnings]
    lines += [f"Wrote {output}", "It compares shares. To compare times: passgate flamegraph AFTER --diff BEFORE"]
    print(printable("\n".join(lines)), flush=True)
    return Exit.OK


def _size(profile: Profile) -> str:
    return f"{profile.samples:,} samples" + (f", {profile.seconds:.2f} s" if profile.seconds else "")


def _changes(before: Profile, after: Profile) -> str:
    old, new = ({spot.name: spot.share_pct for spot in charged(profile)} for profile in (before, after))
    shares = [(old.get(name, 0), new.get(name, 0), name) for name in sorted(old.keys() | new.keys())]
    shares.sort(key=lambda row: -abs(row[1] - row[0]))
    rows = [
        (f"{was:.1f}%", f"{now:.1f}%", f"{now - was:+.1f}", short_name(name)) for was, now, name in shares[:_LISTED]
    ]
    return table([("Before", "After", "Points", "Function, with the library code it calls"), *rows], ">>>")


if __name__ == "__main__":
    sys.exit(_scripts.launch(NAME, USAGE, 2, run))
