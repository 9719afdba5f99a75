"""Proposing a gtest filter with which the other selected tests get past those that stop the run."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import reduce

_SHORTEST_SHARED = 4


def command(selection: str) -> str:
    return f"passgate run --set {shlex.quote(f'tests.filter={selection}')}"


def without(selection: str, tests: Collection[str]) -> str:
    """For gtest itself, where all that follows the first dash is left out."""
    return selection + (":" if "-" in selection else "-") + ":".join(sorted(tests))


def for_split_runner(selection: str, failed: Collection[str], crashed: Collection[str], passed: Collection[str]) -> str:
    """For a runner that cuts the filter at each colon, so that a part can leave out only one pattern.

    Where that is not enough, a single part selects them all: one process goes on after a failure, though not after
    a crash. Empty if no filter will do.
    """
    parts = [part.partition("-")[::2] for part in selection.replace(",", ":").split(":") if part]
    kept = []
    for wanted, unwanted in parts:
        bad = [test for test in failed if _selects(wanted, unwanted, test)]
        others = wanted == "*" or any(_selects(wanted, unwanted, test) for test in passed)
        if not bad:
            kept.append(f"{wanted}-{unwanted}".rstrip("-"))
        elif bad == [wanted] or not (others or set(bad) & set(crashed)):
            continue  # nothing would be left of this part, which the runner takes for a failure too
        elif len(bad) == 1 and not unwanted:
            kept.append(f"{wanted}-{bad[0]}")
        else:
            whole = _covering([wanted for wanted, _ in parts])
            if not crashed:
                return f"{whole}-{unwanted}".rstrip("-")
            return f"{whole}-{min(crashed)}" if len(crashed) == 1 and (len(parts) > 1 or not unwanted) else ""
    return ":".join(kept)


def _selects(wanted: str, unwanted: str, test: str) -> bool:
    return fnmatchcase(test, wanted or "*") and not fnmatchcase(test, unwanted)


def _covering(patterns: list[str]) -> str:
    shared = reduce(_shared, patterns).strip("*")
    return f"*{shared}*" if len(shared) >= _SHORTEST_SHARED else "*.*"  # a lone * gets a process for each test


def _shared(one: str, other: str) -> str:
    start, _, size = SequenceMatcher(None, one, other, autojunk=False).find_longest_match()
    return one[start : start + size]
