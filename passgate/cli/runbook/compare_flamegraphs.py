"""compare_flamegraphs.sh: draw and list how each function's share changed between two profiles."""

from __future__ import annotations

import sys
from pathlib import Path

from passgate._util.columns import table
from passgate._util.outputs import Output
from passgate.analysis.profile.flamegraph import differential
from passgate.analysis.profile.hotspots import share_changes
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.selection import remarks, select
from passgate.cli.output import printable
from passgate.cli.runbook import _scripts
from passgate.errors import Exit, Inconclusive
from passgate.language import phrase, t

_LISTED = 15


def run(argv: list[str]) -> int:
    sides = [(path, select(path)) for path in map(Path, argv[:2])]
    if reasons := [f"{path}: {reason}" for path, side in sides for reason in side.reasons]:
        raise Inconclusive("\n".join(reasons))
    before, after = (side.profile for _, side in sides)
    picture = differential(before, after, t("Before and after"), " → ".join(p.name for p, _ in sides), by_share=True)
    output, _ = _scripts.claim(Path(argv[2] if argv[2:] else "flamegraphs"), "diff_flamegraph_{}.svg")
    Output(output, phrase("flame graph")).write(picture)
    changes = share_changes(before, after)[:_LISTED]
    rows = [(f"{was:.1f}%", f"{now:.1f}%", f"{now - was:+.1f}", short_name(name)) for name, was, now in changes]
    head = t("Before"), t("After"), t("Points"), t("Function, with the library code it calls")
    lines = [t("Before: {}. After: {}.", _size(before), _size(after)), "", table([head, *rows], ">>>"), ""]
    lines += remarks([], [f"{path}: {text}" for path, side in sides for text in side.warnings], [])
    lines += [t("Wrote {}", output), t("It compares shares. To compare times: passgate flamegraph AFTER --diff BEFORE")]
    print(printable("\n".join(lines)), flush=True)
    return Exit.OK


def _size(profile: Profile) -> str:
    return t("{:# sample|# samples}", profile.samples) + (f", {profile.seconds:.2f} s" if profile.seconds else "")


if __name__ == "__main__":
    sys.exit(_scripts.launch("compare_flamegraphs.sh", "BEFORE_FOLDED AFTER_FOLDED [OUTPUT_DIR]", 2, run, most=3))
