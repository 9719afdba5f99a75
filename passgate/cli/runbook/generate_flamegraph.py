"""generate_flamegraph.sh: profile a command for at most so many seconds, and draw it."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from passgate._util.outputs import Output
from passgate.analysis.profile.flamegraph import flamegraph
from passgate.analysis.profile.folded import save_folded
from passgate.analysis.profile.profilers import choose
from passgate.analysis.profile.selection import remarks, select
from passgate.cli.output import printable, say
from passgate.cli.runbook import _scripts
from passgate.errors import Exit
from passgate.language import phrase, t

NAME = "generate_flamegraph.sh"
_FREQUENCY = 99


def run(argv: list[str]) -> int:
    limit, folder, command = _scripts.checked_limit(argv[0], argv[2:]), Path(argv[1]), argv[2:]
    profiler = choose(os.environ.get("PASSGATE_PROFILE_TOOL") or "auto")
    say(profiler.description)
    data, stamp = _scripts.claim(folder, "perf_{}.data")
    with profiler.recording(data, "dwarf", _FREQUENCY) as under:
        outcome = _scripts.run_in_view([*under, *command], limit)
    say(f"{NAME}: " + t("{} {}.", command[0], outcome.describe()))

    chosen = select(data)
    written = [data]
    if chosen.profile.samples:
        folded, picture = folder / f"folded_{stamp}.txt", folder / f"flamegraph_{stamp}.svg"
        save_folded(chosen.profile, folded)
        Output(picture, phrase("flame graph")).write(flamegraph(chosen.profile, Path(command[0]).name, profiler.name))
        written += [folded, picture]
    lines = [t("Wrote {}", path) for path in written] + remarks(chosen.profile.notes, chosen.warnings, chosen.reasons)
    print(printable("\n".join(lines)), flush=True)
    # Here the limit is how long to sample, so reaching it is no failure.
    if not outcome.ok and outcome.ending != "timeout":
        return Exit.FAILED
    return Exit.REFUSED if chosen.reasons else Exit.OK


if __name__ == "__main__":
    sys.exit(_scripts.launch(NAME, "SECONDS OUTPUT_DIR COMMAND...", 3, run))
