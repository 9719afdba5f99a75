"""run_with_timeout.sh: run a command under a time limit, and say truly how it ended."""

from __future__ import annotations

import signal
import sys

from passgate.cli.output import say
from passgate.cli.runbook import _scripts
from passgate.errors import Exit

NAME = "run_with_timeout.sh"


def run(argv: list[str]) -> int:
    limit, command = _scripts.seconds(argv[0]), argv[1:]
    _scripts.require(command[0])
    outcome = _scripts.run_in_view(command, limit)
    say(f"{NAME}: {command[0]} {outcome.describe()} (after {outcome.seconds:.1f} s).")
    if outcome.ending == "timeout":
        # No failure in the runbook, since a kernel may run for hours after it has compiled.
        say("It timed out, so its log may be cut short. `passgate passes LOG` says whether the compile had finished.")
        return Exit.OK
    if outcome.exit_code is not None:
        return outcome.exit_code
    name = outcome.signal or ""
    return 128 + (signal.Signals[name] if name.startswith("SIG") else int(name.rpartition(" ")[2]))


if __name__ == "__main__":
    sys.exit(_scripts.launch(NAME, "SECONDS COMMAND...", 2, run))
