"""The errors that a user is meant to see, split by who failed, and the exit codes that go with them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

from passgate.language import joined, t


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    WAITING = 4
    BUG = 70
    INTERRUPTED = 130


class PassgateError(Exception):
    """An expected failure. Its text names the file, the cause and the way on."""

    exit_code: int = Exit.FAILED


class InputError(PassgateError):
    """A file, setting or argument of the user's is wrong."""

    exit_code: int = Exit.USAGE


class ToolError(PassgateError):
    """An outside program, or the Prefect server, failed."""


class Inconclusive(PassgateError):
    """The input was read, and proves nothing."""

    exit_code = Exit.REFUSED


def near_miss(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence to append, which suggests the closest of the known names; `otherwise` if none is close."""
    import difflib

    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    hint = t("Did you mean '{}'?", by_lower[close[0]]) if close else otherwise
    return hint and joined(["", hint], " ", "")
