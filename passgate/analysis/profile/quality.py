"""Signs that a recording is too poor to use. Each check gives a sentence with the way on, or None."""

from __future__ import annotations

import re
from collections.abc import Iterable, Set

from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.names import is_unknown, qualified_name
from passgate.analysis.profile.origin import is_python, origin
from passgate.language import phrase, sentences, t

NO_SAMPLES = phrase("The profile has no samples. Check that the workload ran under the profiler, and for long enough.")

_ROOT = re.compile(r"main|_start|__libc_start\w+|start_thread|_*clone3?|.*::RunOnFunction")
_SHALLOW = 3
_HOW_TO_RECORD = phrase("Use `perf record --call-graph dwarf`, or build with -fno-omit-frame-pointer and use -g.")


def too_few(samples: int, wanted: int, name: str | None) -> str:
    where = t("inside {}", name) if name else t("in the profile")
    cause = t("Too few samples {} to trust their shares: {}, where {} are needed.", where, samples, wanted)
    return sentences([cause, t("Use a larger workload or a higher sampling frequency.")])


def roots(names: Iterable[str]) -> set[str]:
    """The functions above which a stack holds nothing of interest."""
    return {name for name in names if _ROOT.fullmatch(qualified_name(name))}


def _home(profile: Profile, name: str) -> str:
    """A function's module or, where the profile names none, its outermost namespace."""
    scope, separator, _ = qualified_name(name).partition("::")
    return profile.module(name) or (scope if separator else "")


def flat_stacks(profile: Profile, entries: Set[str] = frozenset()) -> str | None:
    """Whether most stacks end after a few frames, short of their thread's root.

    Given a Pass's entry functions, only stacks that touch their library are judged: a Debug build keeps its frame
    pointers even when the Python that hosts it has none.
    """
    names = set().union(*profile.stacks)
    if len(profile.stacks) > 1 and all(len(stack) == 1 for stack in profile.stacks):
        return t("The samples have no call stacks, so time cannot be traced to callers. {}", t(_HOW_TO_RECORD))
    user = {name for name in names if origin(name, profile.module(name)) not in ("kernel", "unknown")}
    if any(is_python(profile.module(name)) for name in user):  # the interpreter keeps its frames in a list
        return None
    outermost = roots(user)
    homes = {_home(profile, name) for name in entries}
    related = {name for name in user if not homes or _home(profile, name) in homes}
    judged = flat = 0
    for stack, count in profile.stacks.items():
        if not related.isdisjoint(stack):
            judged += count
            rooted = not outermost.isdisjoint(stack) or (len(stack) > 1 and stack[0] in entries)
            if not rooted and sum(map(user.__contains__, stack)) <= _SHALLOW:
                flat += count
    if 2 * flat <= judged:
        return None
    cause = t("The stacks are flat: {:.0%} stop within {} calls, as without frame pointers.", flat / judged, _SHALLOW)
    return sentences([cause, t(_HOW_TO_RECORD)])


def no_symbols(profile: Profile) -> str | None:
    """Whether nearly all samples have unnamed frames and no named one of the project's."""
    names = set().union(*profile.stacks)
    named = {name for name in names if origin(name, profile.module(name)) == "project"}
    unnamed = set(filter(is_unknown, names))
    # stackcollapse-perf.pl puts the process's name first, and that is no symbol.
    blind = sum(
        count
        for stack, count in profile.stacks.items()
        if not unnamed.isdisjoint(stack)
        and named.isdisjoint(stack if profile.module(stack[0]) or "::" in stack[0] else stack[1:])
    )
    if blind <= 0.8 * profile.samples:
        return None
    cause = t("The profile has no symbols: {:.0%} of samples name no function of the program.", blind / profile.samples)
    way_on = t("Profile a build that is not stripped, and read the recording while that build is still in place.")
    return sentences([cause, way_on])
