"""Stacks that lost their outer callers, and what the other stacks say of them.

A profiler keeps only the innermost frames: perf 127 of them, or what fits in its copy of the stack, and gperftools 254.
So the deep samples of a recursive Pass do not show the Pass. Its less deep samples show who leads to the function at
which such a stack was cut. They count as evidence only if they are at least half as deep in that function, since a
Pass that merely calls it need not be the one that recurses.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from passgate.analysis.profile.model import Profile, Stack
from passgate.analysis.profile.origin import is_python, project_functions
from passgate.analysis.profile.quality import roots

PERF_DEPTH = 127

Owner = Callable[[Stack], tuple[str, int] | None]
"""The Pass that a stack is inside, and the index of its first frame. None where the stack shows no Pass."""


@dataclass(frozen=True)
class Cut:
    function: str
    """The outermost of the project's that is left."""
    start: int
    """Its index."""
    recursive: bool
    owners: dict[str, float]
    """Each Pass's share of the evidence, with "" for code outside any. Empty if there is none."""
    seen_in: frozenset[str]
    """The Passes that call the function, however shallow."""
    callers: Stack
    """The most usual way from a Pass's first frame to the function."""

    @property
    def owner(self) -> str | None:
        """The Pass, if all the evidence agrees."""
        return next(iter(self.owners)) if len(self.owners) == 1 else None


def _start(profile: Profile, stack: Stack, project: set[str]) -> int | None:
    """Where the project's frames begin, if a stack with no root shows a sign of having been cut."""
    # stackcollapse-perf.pl puts the process's name first.
    named = not profile.module(stack[0]) and "::" not in stack[0] and stack.count(stack[0]) == 1
    at_limit = len(stack) >= PERF_DEPTH or "[unknown]" in stack[: 1 + named]  # perf's mark for the end of its copy
    start = next((at for at in range(named and at_limit, len(stack)) if stack[at] in project), None)
    if start is None or stack[:start].count("[unknown]") > 1:  # a chain of bad frame pointers may be as long as any
        return None
    return start if at_limit or stack.count(stack[start]) > 1 else None


def cut_stacks(profile: Profile, owner: Owner) -> dict[Stack, Cut]:
    """The stacks that were cut and show no Pass."""
    project = {name for name in project_functions(profile) if not is_python(profile.module(name))}  # never cut
    rooted = roots(set().union(*profile.stacks))
    starts = {
        stack: start
        for stack in profile.stacks
        if rooted.isdisjoint(stack) and (start := _start(profile, stack, project)) is not None and not owner(stack)
    }
    functions = {stack[start] for stack, start in starts.items()}
    seen: defaultdict[str, Counter[tuple[str, int, Stack]]] = defaultdict(Counter)
    for stack, count in profile.stacks.items() if starts else ():
        if stack not in starts and (shared := functions.intersection(stack)):
            name, entry = owner(stack) or ("", len(stack))
            for function in shared:
                first = stack.index(function)
                seen[function][name if first >= entry else "", stack.count(function), stack[entry:first]] += count

    judged: dict[tuple[str, int, int], Cut] = {}
    cuts = {}
    for stack, start in starts.items():
        key = stack[start], start, stack.count(stack[start])
        cuts[stack] = judged[key] = judged.get(key) or _judge(*key, seen[stack[start]])
    return cuts


def _judge(function: str, start: int, depth: int, seen: Counter[tuple[str, int, Stack]]) -> Cut:
    owners: Counter[str] = Counter()
    ways: Counter[Stack] = Counter()
    for (name, reached, callers), count in seen.items():
        if 2 * reached >= depth:
            owners[name] += count
            ways[callers] += count
    shares = {name: count / owners.total() for name, count in owners.items()}
    usual = max(sorted(ways), key=ways.__getitem__, default=())
    return Cut(function, start, depth > 1, shares, frozenset(name for name, _, _ in seen), usual)
