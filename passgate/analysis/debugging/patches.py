"""What a fix must not do: keep lines of a probe, or remove checks, so that a command passes with the fault there."""

from __future__ import annotations

import re
from collections.abc import Iterable

from passgate.analysis.diffs import FileChange

_ASSERTION = re.compile(
    r"(?:[\w:]+\.)*(?:assert(?:_\w+|[A-Z]\w*)?\b|(?:[A-Z]+_)*(?:ASSERT|EXPECT|CHECK|REQUIRE|ENFORCE)\w*\s*\()"
)
_ENDING = re.compile(r"raise\b|throw\b|(?:sys\.|std::)?(?:exit|abort)\s*\(|exit [1-9$]|.*(?:\|\||&&) exit [1-9$]")


def _lines(change: FileChange, sign: str) -> list[str]:
    return [" ".join(line[1:].split()) for line in change.text if line[:1] == sign and line[:4] != f"{sign * 3} "]


def _new_lines(change: FileChange) -> set[str]:
    """Not those that were only moved or indented."""
    return {line for line in {*_lines(change, "+")} - {*_lines(change, "-")} if not _is_commonplace(line)}


def _is_commonplace(line: str) -> bool:
    """A fix may well need the same import or `return None` as a probe did."""
    is_import = re.match(r"(?:import|from|using|use|#\s*include)\b", line)
    return bool(is_import) or (len(re.findall(r"\w+", line)) <= 2 and not re.search(r"\w\(", line))


def leftovers(probes: Iterable[FileChange], fix: Iterable[FileChange]) -> list[str]:
    """Each as PATH: LINE."""
    probed = {(change.path, line) for change in probes for line in _new_lines(change)}
    kept = ((change.path, line) for change in fix for line in sorted(_new_lines(change)))
    return [f"{path}: {line[:120]}" for path, line in kept if (path, line) in probed]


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
    lost = (line for line in gone if fewer or (_ASSERTION.match(line) and _is_quoted(line, failure)))
    return [f"{change.path}: {line[:120]}" for line in lost]
