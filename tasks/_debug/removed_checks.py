"""Checks that a fix takes away. Without them a command may pass while the fault is still there."""

from __future__ import annotations

import re

from passgate.analysis.diffs import FileChange

_ASSERTION = re.compile(
    r"(?:[\w:]+\.)*(?:assert(?:_\w+|[A-Z]\w*)?\b|(?:[A-Z]+_)*(?:ASSERT|EXPECT|CHECK|REQUIRE|ENFORCE)\w*\s*\()"
)
_ENDING = re.compile(r"raise\b|throw\b|(?:sys\.|std::)?(?:exit|abort)\s*\(|exit [1-9$]|.*(?:\|\||&&) exit [1-9$]")


def _lines(change: FileChange, sign: str) -> list[str]:
    return [" ".join(line[1:].split()) for line in change.text if line[:1] == sign and line[:4] != f"{sign * 3} "]


def _is_check(line: str) -> bool:
    return bool(_ASSERTION.match(line) or _ENDING.match(line))


def _is_quoted(line: str, failure: str) -> bool:
    """Python's reports quote the whole line, and C's the condition alone."""
    condition = line.partition("(")[2].rpartition(")")[0].strip()
    return f"[{line}]" in failure or f"`{condition}'" in failure


def lost_checks(change: FileChange, failure: str, *, judges: bool) -> list[str]:
    """The assertion that failed, if it is gone or rewritten; and, of a test or script, any if it now has fewer."""
    added, removed = _lines(change, "+"), _lines(change, "-")
    fewer = judges and sum(map(_is_check, added)) < sum(map(_is_check, removed))
    gone = (line for line in dict.fromkeys(removed) if _is_check(line) and line not in added)
    failure = " ".join(failure.split())
    return [
        f"{change.path}: {line[:120]}"
        for line in gone
        if fewer or (_ASSERTION.match(line) and _is_quoted(line, failure))
    ]
