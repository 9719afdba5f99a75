"""Counts the instructions inside a Pass from callgrind's call graph.

callgrind's own `--toggle-collect` will not do: a Pass's method that calls another of its methods, or a lambda of its
own, would switch the count off again.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.model import Profile


@dataclass(frozen=True)
class Count:
    process: int
    inside: int
    """0 if no function of the Pass was called."""


def command(folder: Path) -> list[str]:
    """The words to put before a command."""
    out_file = str(folder).replace("%", "%%") + "/callgrind.%p"
    options = "--trace-children=yes", "--dump-line=no", "--vgdb=no", f"--callgrind-out-file={out_file}"
    return ["valgrind", "-q", "--tool=callgrind", *options]


def count(folder: Path, pass_name: str, frame: str | None = None) -> Count:
    """Over all the processes that left a file there."""
    process = inside = 0
    for path in folder.glob("callgrind.*"):
        with path.open(encoding="utf-8", errors="replace") as lines:
            total, calls = _read(lines)
        process, inside = process + total, inside + _inside(calls, pass_name, frame)
    return Count(process, inside)


def _read(lines: Iterable[str]) -> tuple[int, dict[str, Counter[str]]]:
    """All instructions; and by caller and callee, those within the calls."""
    names: dict[str, str] = {}
    calls: dict[str, Counter[str]] = defaultdict(Counter)
    current = {"fn": "", "cfn": ""}
    total, is_call = 0, False
    for line in lines:
        key, _, value = line.partition("=")
        if is_call:
            calls[current["fn"]][current["cfn"]] += sum(map(int, line.split()[1:2]))
        elif key in current:
            number, _, name = value.strip().partition(" ")
            current[key] = names.setdefault(number, name)
        elif line.startswith("totals:"):
            total += int(line.split()[1])
        is_call = key == "calls"
    return total, dict(calls)


def _inside(calls: dict[str, Counter[str]], pass_name: str, frame: str | None) -> int:
    """The calls that enter the Pass from code that the Pass does not itself lead to.

    callgrind names a function that is on the stack already `name'2`, so an inner call is never taken for an outer.
    """
    called = {name: name.removesuffix("'2") for callees in calls.values() for name in callees}
    alone = Profile({(name,): 1 for name in called.values()})
    own = {stack[0] for stack in focus(alone, pass_name, frame).profile.stacks}
    within = {name for name, plain in called.items() if plain in own}
    entries, todo = set(within), list(within)
    while todo:
        further = calls.get(todo.pop(), Counter()).keys() - within
        within |= further
        todo += further
    outer = (callees for caller, callees in calls.items() if caller not in within)
    return sum(cost for callees in outer for name, cost in callees.items() if name in entries)
