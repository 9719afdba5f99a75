"""Cutting an input down to the lines that a difference needs."""

from __future__ import annotations

from collections.abc import Callable


def shrink(text: str, shows: Callable[[str], bool], may_go_on: Callable[[], bool]) -> str:
    """Runs of lines are dropped from the end, so that a use goes before its definition.

    Halving alone, as for test pollution, would not do: most halves of a program are no program.
    """
    lines = text.splitlines(keepends=True)
    length = max(1, len(lines) // 2)
    while may_go_on():
        before, end = len(lines), len(lines)
        while end > 0 and may_go_on():
            start = max(0, end - length)
            fewer = lines[:start] + lines[end:]
            if fewer and shows("".join(fewer)):
                lines = fewer
            end = start
        if length == 1 and len(lines) == before:
            break
        length = max(1, length // 2)
    return "".join(lines)
