"""A log's lines, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate.errors import InputError
from passgate.language import t

PIECE = 1 << 16
_OVERLAP = 1 << 10


def lines(log: Path) -> Iterator[tuple[int, str]]:
    """Each line without its colours and its end, numbered as `grep -n` would.

    What a progress bar redraws after a carriage return comes apart, under the same number. So does a very long line,
    in pieces that overlap, so that no phrase is lost at a cut.
    """
    number, carried = 1, ""
    try:
        with log.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            while piece := file.readline(PIECE):
                text = carried + piece
                yield number, uncoloured(text).rstrip("\r\n").replace("\xa0", " ")
                number += piece[-1] == "\n"
                carried = "" if piece[-1] in "\r\n" else piece[-_OVERLAP:]
    except OSError as error:
        raise InputError(t("{}: {}. Name a file that holds the command's output.", log, error.strerror)) from error
