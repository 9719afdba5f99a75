"""Finds the samples that fell inside a Pass, and judges whether the stacks are good enough to say so."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

from passgate.analysis.profile import quality
from passgate.analysis.profile.model import Profile, Stack
from passgate.analysis.profile.names import class_and_method, qualified_name
from passgate.analysis.profile.origin import user_pattern
from passgate.errors import near_miss

_ENTRY = re.compile(r"[Rr]unOn(?:Function|Module|Operation)")
# Base classes and drivers lie on every Pass's stack, and must not be taken for an outer Pass.
_FRAMEWORK = re.compile(
    r"(?:I|Base|Abstract|Function|Module|Graph|Operation|Compiler)?Pass|.*Pass(?:Manager|Adaptor).*"
)
# Sampling misses waits and lost stacks, and CPU time trails the log's wall time on a busy machine.
_LEAST_COVERAGE = 0.2
# Fewer samples than this may all be from the loader, whose stacks are flat in any build.
_A_MOMENT = 10


@dataclass(frozen=True)
class Focus:
    profile: Profile
    """The samples inside the Pass, each stack beginning at the Pass's outermost frame."""
    name: str
    total_samples: int
    flaws: tuple[str, ...]
    """What is wrong with the recording, however many samples are asked for."""

    @property
    def counters(self) -> dict[str, float]:
        return self.profile.counters

    def problems(self, min_samples: int = 30, expected_seconds: float | None = None) -> list[str]:
        """Why the profile cannot speak for the Pass, each with the way on. `expected_seconds` is the log's total."""
        if not self.total_samples:
            return [quality.NO_SAMPLES]
        samples, seconds = self.profile.samples, self.profile.seconds
        found = list(self.flaws)
        if 0 < samples < min_samples:
            found.append(quality.too_few(samples, min_samples, f"inside {self.name}"))
        if samples and seconds and expected_seconds and seconds < _LEAST_COVERAGE * expected_seconds:
            found.append(
                f"Samples inside {self.name} add up to {seconds:.3g} s, but the log says that it took "
                f"{expected_seconds:.3g} s. Either its stacks were lost (record with `--call-graph dwarf`), or it "
                "spent the time waiting for I/O, other threads or a busy machine."
            )
        return found


def _absent(whole: Profile, name: str, frame: str | None) -> str:
    start = f"None of the {whole.samples} samples is inside {name}."
    if frame:
        return f"{start} No function matches '{frame}'; `passgate hotspots` lists their names."
    passes = samples_by_pass(whole)
    if any(_is_method_of(name, function) for function in set().union(*whole.stacks)):
        return f"{start} Its code ran only inside other Passes. To count it there, name its function with --frame."
    seen = f" Passes seen: {', '.join(list(passes)[:8])}{', ...' if len(passes) > 8 else ''}." if passes else ""
    return (
        f"{start}{near_miss(name, passes)}{seen} Use a larger workload if the Pass is quick, "
        "or name its function with --frame if its class is called something else."
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.rpartition("::")[2]).lower().removesuffix("pass")


def _working_class(name: str) -> str:
    """The class that a function is a method of. Making and destroying a Pass lie outside its logged time."""
    scope, method = class_and_method(name)
    return "" if method.lstrip("~") == scope else scope


def _is_method_of(pass_name: str, name: str) -> bool:
    scope = _working_class(name)
    return bool(scope) and _key(scope) == _key(pass_name)


def _pass_methods(profile: Profile) -> dict[str, str]:
    """Each function that is a method of some Pass, with that Pass's class."""
    classes = {name: scope for name in set().union(*profile.stacks) if (scope := _working_class(name))}
    passes = {
        scope
        for name, scope in classes.items()
        if (scope.endswith("Pass") or _ENTRY.fullmatch(class_and_method(name)[1])) and not _FRAMEWORK.fullmatch(scope)
    }
    return {name: scope for name, scope in classes.items() if scope in passes}


def samples_by_pass(profile: Profile) -> dict[str, int]:
    """Samples by the class of the outermost Pass on their stack, most first."""
    methods = _pass_methods(profile)
    counts: Counter[str] = Counter()
    for stack, count in profile.stacks.items():
        if owner := next(filter(None, map(methods.get, stack)), None):
            counts[owner] += count
    return dict(counts.most_common())


def _entry(stack: Stack, decided: Mapping[str, bool]) -> str | None:
    """The stack's first frame that is decided, if that is decided to be inside."""
    first = next(filter(decided.__contains__, stack), None)
    return first if first and decided[first] else None


def _cut(stacks: dict[Stack, int], decided: Mapping[str, bool], drain: bool = False) -> dict[Stack, int]:
    kept: dict[Stack, int] = {}
    for stack, count in (stacks.popitem() for _ in range(len(stacks))) if drain else stacks.items():
        if entry := _entry(stack, decided):
            inside = stack[stack.index(entry) :]
            kept[inside] = kept.get(inside, 0) + count
    if drain:
        stacks.clear()  # an emptied dict keeps its table
    return kept


def focus(profile: Profile, pass_name: str, frame: str | None = None, *, drain: bool = False) -> Focus:
    """Keep the samples inside a Pass: under a method of its class, or under a function that matches `frame`.

    `drain` empties `profile` on the way, so that a large one is never in memory twice.
    """
    pattern = user_pattern(frame, "frame") if frame else None
    others = {} if pattern else _pass_methods(profile)

    def decide(name: str) -> bool | None:
        if pattern:
            # Not the whole name at once: std::sort<Pass::Compare> names the Pass without being part of it.
            found = pattern.search(qualified_name(name)) or pattern.match(name)
            return True if found else None
        if _is_method_of(pass_name, name):
            return True
        return False if name in others else None

    names = set().union(*profile.stacks, *chain.from_iterable(profile.counter_stacks.values()))
    decided = {name: verdict for name in names if (verdict := decide(name)) is not None}
    entries = {entry for stack in profile.stacks if (entry := _entry(stack, decided))}
    total, flaws = profile.samples, [quality.flat_stacks(profile, entries)]
    if not entries:
        flaws = [*flaws, quality.no_symbols(profile)] if total >= _A_MOMENT else []
        flaws.append(_absent(profile, pass_name, frame))
    inside = replace(
        profile,
        stacks=_cut(profile.stacks, decided, drain),
        counter_stacks={event: _cut(stacks, decided, drain) for event, stacks in profile.counter_stacks.items()},
    )
    return Focus(inside, pass_name, total, tuple(filter(None, [*flaws, quality.no_symbols(inside)])))
