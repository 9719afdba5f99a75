"""run_with_timeout.sh: run a command under a time limit, and say truly how it ended."""

from __future__ import annotations

import signal
import sys

from passgate.cli.output import say
from passgate.cli.runbook import _scripts
from passgate.errors import Exit
from passgate.language import t

NAME = "run_with_timeout.sh"


def run(argv: list[str]) -> int:
    command = argv[1:]
    outcome = _scripts.run_in_view(command, _scripts.checked_limit(argv[0], command))
    say(f"{NAME}: " + t("{} {} (after {:.1f} s).", command[0], outcome.describe(), outcome.seconds))
    if outcome.ending == "timeout":
        # No failure in the runbook, since a kernel may run for hours after it has compiled.
        say(t("It timed out, so its log may be cut. `passgate passes LOG` says whether the compile had finished."))
        return Exit.OK
    if outcome.exit_code is not None:
        return outcome.exit_code
    name = outcome.signal or ""
    return 128 + (signal.Signals[name] if name.startswith("SIG") else int(name.rpartition(" ")[2]))


if __name__ == "__main__":
    sys.exit(_scripts.launch(NAME, "SECONDS COMMAND...", 2, run))
