"""Reads valgrind massif's output: the heap's peak, and whose allocations made it up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from passgate.analysis.profile.names import qualified_name
from passgate.analysis.profile.origin import origin
from passgate.errors import Inconclusive, InputError
from passgate.language import t

_NODE = re.compile(r"( *)n\d+: (\d{1,20}) (?:(0x[0-9A-Fa-f]+): )?(.*)")
_ELSEWHERE = "[other]"


@dataclass(frozen=True)
class Heap:
    peak_bytes: int
    sites: list[tuple[str, int]]
    """Bytes by the project's function that asked for them, most first, in the fullest snapshot that has details."""


@dataclass
class _Node:
    """A frame of massif's tree, in which a node's children are its callers."""

    size: int
    address: str | None
    text: str
    callers: list[_Node] = field(default_factory=list)

    def project_function(self) -> str | None:
        # Inlined calls share their host's address, and lack their scope: `allocate` for std::allocator's.
        if not self.address or any(caller.address == self.address for caller in self.callers):
            return None
        name, _, place = self.text.rpartition(" (") if self.text.endswith(")") else (self.text, "", "")
        module = place[:-1].rpartition("/")[2] if place.startswith("in ") else ""
        if name in ("", "???", "(below main)") or origin(name, module) != "project":
            return None
        return qualified_name(name)


def _fullest(lines: Iterable[str]) -> tuple[int | None, _Node | None]:
    peak, best = None, None
    path: list[_Node] = []
    for line in lines:
        if size := re.fullmatch(r"mem_heap_B=(\d{1,20})\s*", line):
            peak = max(peak or 0, int(size[1]))
        elif found := _NODE.match(line):
            node = _Node(int(found[2]), found[3], found[4].strip())
            del path[len(found[1]) :]
            if path:
                path[-1].callers.append(node)
            elif best is None or node.size > best.size:
                best = node
            path.append(node)
    return peak, best


def read_massif(path: Path) -> Heap:
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        peak, tree = _fullest(file)
    if peak is None:
        raise InputError(t("{} holds no massif snapshot. Give the file that `valgrind --tool=massif` wrote.", path))
    if not peak:
        raise Inconclusive(t("{}: massif saw no allocation. Check that the program ran and uses malloc.", path))
    sites: Counter[str] = Counter()
    waiting = [tree] if tree else []
    while waiting:
        node = waiting.pop()
        if function := node.project_function():
            sites[function] += node.size
        else:
            sites[_ELSEWHERE] += node.size - sum(caller.size for caller in node.callers)
            waiting.extend(node.callers)
    return Heap(peak, (+sites).most_common())
