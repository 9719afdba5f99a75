"""Lines of a probe that have found their way into a fix."""

from __future__ import annotations

import re
from collections.abc import Iterable

from passgate.analysis.diffs import FileChange


def _lines(change: FileChange, sign: str) -> set[str]:
    return {" ".join(line[1:].split()) for line in change.text if line[:1] == sign and line[:4] != f"{sign * 3} "}


def _new_lines(change: FileChange) -> set[str]:
    """Not those that were only moved or indented."""
    return {line for line in _lines(change, "+") - _lines(change, "-") if not _is_commonplace(line)}


def _is_commonplace(line: str) -> bool:
    """A fix may well need the same import or `return None` as a probe did."""
    is_import = re.match(r"(?:import|from|using|use|#\s*include)\b", line)
    return bool(is_import) or (len(re.findall(r"\w+", line)) <= 2 and not re.search(r"\w\(", line))


def leftovers(probes: Iterable[FileChange], fix: Iterable[FileChange]) -> list[str]:
    """Each as PATH: LINE."""
    probed = {(change.path, line) for change in probes for line in _new_lines(change)}
    kept = ((change.path, line) for change in fix for line in sorted(_new_lines(change)))
    return [f"{path}: {line[:120]}" for path, line in kept if (path, line) in probed]
