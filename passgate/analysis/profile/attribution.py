"""Finds the samples that fell inside a Pass, and judges whether the stacks are good enough to say so."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Focus:
    profile: Profile
    """The samples inside the Pass, each stack beginning at the Pass's outermost frame."""
    whole: Profile
    name: str
    frame: str | None = None

    @property
    def total_samples(self) -> int:
        return self.whole.samples

    @property
    def counters(self) -> dict[str, float]:
        return self.profile.counters

    def problems(self, min_samples: int = 30, expected_seconds: float | None = None) -> list[str]:
        """Why the profile cannot speak for the Pass, each with the way on. `expected_seconds` is the log's total."""
        if not self.total_samples:
            return [quality.NO_SAMPLES]
        samples, seconds = self.profile.samples, self.profile.seconds
        entries = {stack[0] for stack in self.profile.stacks}
        found = [quality.flat_stacks(self.whole, entries), quality.no_symbols(self.profile if samples else self.whole)]
        if not samples:
            found.append(self._absent())
        elif samples < min_samples:
            found.append(quality.too_few(samples, min_samples, f"inside {self.name}"))
        if samples and seconds and expected_seconds and seconds < _LEAST_COVERAGE * expected_seconds:
            found.append(
                f"Samples inside {self.name} add up to {seconds:.3g} s, but the log says that it took "
                f"{expected_seconds:.3g} s. Either its stacks were lost (record with `--call-graph dwarf`), or it "
                "spent the time waiting for I/O, other threads or a busy machine."
            )
        return [problem for problem in found if problem]

    def _absent(self) -> str:
        start = f"None of the {self.total_samples} samples is inside {self.name}."
        if self.frame is not None:
            return f"{start} No function matches '{self.frame}'; `passgate hotspots` lists their names."
        passes = samples_by_pass(self.whole)
        if any(_is_method_of(self.name, name) for name in set().union(*self.whole.stacks)):
            return f"{start} Its code ran only inside other Passes. To count it there, name its function with --frame."
        seen = f" Passes seen: {', '.join(list(passes)[:8])}{', ...' if len(passes) > 8 else ''}." if passes else ""
        return (
            f"{start}{near_miss(self.name, passes)}{seen} Use a larger workload if the Pass is quick, "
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


def _cut(stacks: dict[Stack, int], decide: Callable[[str], bool | None]) -> dict[Stack, int]:
    """Each stack from its first frame that is decided, if that is decided to be inside."""
    kept: Counter[Stack] = Counter()
    for stack, count in stacks.items():
        for depth, name in enumerate(stack):
            if (inside := decide(name)) is not None:
                if inside:
                    kept[stack[depth:]] += count
                break
    return kept


def focus(profile: Profile, pass_name: str, frame: str | None = None) -> Focus:
    """Keep the samples inside a Pass: under a method of its class, or under a function that matches `frame`."""
    pattern = user_pattern(frame, "frame") if frame else None
    others = {} if pattern else _pass_methods(profile)

    @functools.cache
    def decide(name: str) -> bool | None:
        if pattern:
            # Not the whole name at once: std::sort<Pass::Compare> names the Pass without being part of it.
            found = pattern.search(qualified_name(name)) or pattern.match(name)
            return True if found else None
        if _is_method_of(pass_name, name):
            return True
        return False if name in others else None

    inside = replace(
        profile,
        stacks=_cut(profile.stacks, decide),
        counter_stacks={event: _cut(stacks, decide) for event, stacks in profile.counter_stacks.items()},
    )
    return Focus(inside, profile, pass_name, frame or None)
