"""Progress on stderr: one live line on a terminal, and a line now and then in a log."""

from __future__ import annotations

import sys
import time
from pathlib import Path

from passgate._util.durations import clock
from passgate.cli.output import printable, say
from passgate.language import t, translated

_LOG_EVERY_SECONDS = 15


class Terminal:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._step = ""
        self._began = self._shown = time.monotonic()

    def began(self, step: str, title: str) -> None:
        self._step = step
        self._began = self._shown = time.monotonic()
        self._line("> " + t("{}: {}", step, translated(title)) if title else f"> {step}")

    def tick(self, log: Path) -> None:
        import shutil  # not above: a run with nothing to do needs neither

        from passgate.engine.context import tail

        now = time.monotonic()
        if not self._live and now - self._shown < _LOG_EVERY_SECONDS:
            return
        self._shown = now
        line = f"    {clock(now - self._began)}  {tail(log, 1).expandtabs()}".rstrip()
        if self._live:  # with wrapping off, so that a long line cannot scroll
            print(f"\r\x1b[K\x1b[?7l\x1b[2m{printable(line)}\x1b[0m\x1b[?7h", end="", file=sys.stderr, flush=True)
        else:
            say(line[: max(160, shutil.get_terminal_size().columns)])

    def say(self, text: str) -> None:
        self._line(f"    {text}")

    def ended(self, state: str, summary: str) -> None:
        took = t("{} in {}", translated(state), clock(time.monotonic() - self._began))
        self.say(t("{}: {}", took, summary) if summary else took)

    def _line(self, text: str) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr)
        say(text)
