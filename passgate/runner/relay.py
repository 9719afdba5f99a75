"""Copies a step's progress, and a bounded part of its output, into the logs of its Prefect task."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate.engine.context import LOG, Progress
from passgate.engine.store.run import Run
from passgate.language import t, translated

PROGRESS, OUTPUT = "passgate", "passgate.output"
_PIECE_BYTES = 8_000
_PIECES = 20
_EVERY_SECONDS = 60  # rarely, since the server may share its machine with a measurement

_sinks: list[Callable[[str, str], None]] = []


@contextmanager
def into(sink: Callable[[str, str], None]) -> Iterator[None]:
    """Inside this block, `sink` gets the name of a logger and a message."""
    _sinks.append(sink)
    try:
        yield
    finally:
        _sinks.remove(sink)


def _send(logger: str, text: str) -> None:
    for sink in _sinks:
        sink(logger, text)


class Relay:
    """A Progress that passes everything on to another."""

    def __init__(self, progress: Progress, run: Run) -> None:
        self._progress, self._run = progress, run
        self._begin()

    def _begin(self) -> None:
        self._sent: dict[Path, int] = {}
        self._pieces, self._last, self._receipts = 0, time.monotonic(), len(self._run.history.receipts)

    def began(self, step: str, title: str) -> None:
        self._begin()
        self._progress.began(step, title)
        _send(PROGRESS, "> " + t("{}: {}", step, translated(title)) if title else f"> {step}")

    def tick(self, log: Path) -> None:
        self._progress.tick(log)
        if self._pieces < _PIECES and time.monotonic() - self._last > _EVERY_SECONDS:
            self._pieces, self._last = self._pieces + 1, time.monotonic()
            self._send_output(log)

    def say(self, text: str) -> None:
        self._progress.say(text)
        _send(PROGRESS, text)

    def ended(self, state: str, summary: str) -> None:
        self._progress.ended(state, summary)
        for receipt in self._run.history.receipts[self._receipts :][-_PIECES:]:
            if receipt.dir:
                self._send_output(self._run.folder / receipt.dir / LOG)

    def _send_output(self, log: Path) -> None:
        with suppress(OSError), log.open("rb") as file:
            sent = self._sent.get(log, 0)
            start = file.seek(max(sent, log.stat().st_size - _PIECE_BYTES))
            data = file.read(_PIECE_BYTES)
            self._sent[log] = start + len(data)
            if text := uncoloured(data.decode(errors="replace")).strip("\n"):
                _send(OUTPUT, t("({:,} bytes left out; see {})\n{}", start - sent, log, text) if start > sent else text)
