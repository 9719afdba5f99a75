"""Finds the samples that fell inside a Pass, and judges whether the stacks are good enough to say so."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

from passgate.analysis.profile import quality
from passgate.analysis.profile.cut import Cut, Owner, cut_stacks
from passgate.analysis.profile.model import Profile, Stack, Trail
from passgate.analysis.profile.names import class_and_method, qualified_name, short_name
from passgate.analysis.profile.origin import INSTALLED, is_python, origin, user_pattern
from passgate.errors import near_miss
from passgate.language import listed, phrase, sentences, t

_Amount = TypeVar("_Amount", int, float)

_ENTRY = re.compile(r"[Rr]unOn(?:Function|Module|Operation|MachineFunction|Loop|SCC|Region)")
# Base classes and drivers lie on every Pass's stack, and must not be taken for an outer Pass.
_MANAGER = re.compile(r".*Pass(?:Manager|Adaptor).*")
_BASE = re.compile(
    r"(?:I|Base|Abstract|(?:Machine)?Function|Module|Graph|Operation|Compiler|Loop|Region|CallGraphSCC)?Pass"
)
# LLVM's Passes that only run another. A sample is theirs when no Pass lies under them.
_WRAPPER = re.compile(r".*(?:Wrapper|Repeated|Legacy)(?:Pass)?")
# Past this share of a Pass, cut stacks that may or may not be its own could change which function leads.
_MOST_IN_DOUBT = 0.1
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
    total_logging: int = 0
    """Those of `total_samples` that are in logging, if they were counted."""

    def problems(self, min_samples: int = 30, expected_seconds: float | None = None) -> list[str]:
        """Why the profile cannot speak for the Pass, each with the way on. `expected_seconds` is the log's total."""
        if not self.total_samples:
            return [t(quality.NO_SAMPLES)]
        samples, seconds = self.profile.samples, self.profile.seconds
        found = list(self.flaws)
        if 0 < samples < min_samples:
            found.append(quality.too_few(samples, min_samples, self.name))
        if samples and seconds and expected_seconds and seconds < _LEAST_COVERAGE * expected_seconds:
            text = phrase(
                "Samples inside {} add up to {:.3g} s, but the log says that it took {:.3g} s. Either its stacks were "
                "lost (record with `--call-graph dwarf`), or it was waiting for I/O, other threads or a busy machine."
            )
            found.append(t(text, self.name, seconds, expected_seconds))
        return found


def _absent(whole: Profile, name: str, frame: str | None) -> str:
    start = t("None of the {} samples is inside {}.", whole.samples, name)
    if frame:
        return t("{} No function matches '{}'; `passgate hotspots` lists their names.", start, frame)
    if any(_is_method_of(name, function) for function in set().union(*whole.stacks)):
        return t("{} Its code ran only inside other Passes. To count it there, name its function with --frame.", start)
    passes = list(samples_by_pass(whole))
    seen = t("Passes seen: {}.", listed(passes[:8] + ["..."] * (len(passes) > 8))) if passes else ""
    way_on = t("Use a larger workload if the Pass is quick, or give --frame its function if the class name differs.")
    return sentences([start + near_miss(name, passes), seen, way_on])


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", re.split(r"::|\.", name)[-1]).lower().removesuffix("pass")


def _working_class(name: str) -> str:
    """The class that a function is a method of. Making and destroying a Pass lie outside its logged time."""
    scope, method = class_and_method(name)
    return "" if method.lstrip("~") == scope or method in ("__init__", "__del__") else scope


def _is_method_of(pass_name: str, name: str) -> bool:
    scope = _working_class(name)
    return bool(scope) and _key(scope) == _key(pass_name)


def _pass_methods(names: Set[str]) -> dict[str, str]:
    """Each function that is a method of some Pass, with that Pass's class."""
    classes = {name: scope for name in names if (scope := _working_class(name))}
    passes = {
        scope
        for name, scope in classes.items()
        if (scope.endswith("Pass") or _ENTRY.fullmatch(class_and_method(name)[1]))
        and not (_BASE.fullmatch(scope) or _MANAGER.fullmatch(scope))
    }
    return {name: scope for name, scope in classes.items() if scope in passes}


def _runs_passes(name: str) -> bool:
    scope, method = class_and_method(name)
    return bool(_MANAGER.fullmatch(scope)) and method.lower().startswith("run")


def _owner(methods: Mapping[str, str], names: Set[str], wanted: str | None = None) -> Owner:
    """A stack belongs to its outermost Pass, unless that is a wrapper or runs the next one through a pass manager.

    The `wanted` Pass keeps all that it runs.
    """
    wrappers = {scope for scope in methods.values() if _WRAPPER.fullmatch(scope)}
    marks = {**dict.fromkeys(filter(_runs_passes, names), ""), **methods}

    def owner(stack: Stack) -> tuple[str, int] | None:
        found, is_open, at = None, True, -1
        for name in filter(marks.__contains__, stack):
            at = stack.index(name, at + 1)
            if not (scope := marks[name]):
                is_open = True
            elif is_open:
                found, is_open = (scope, at), scope in wrappers
                if scope == wanted:
                    break
        return found

    return owner


def samples_by_pass(profile: Profile) -> dict[str, int]:
    """Samples by the class of the Pass that they belong to, most first."""
    names = set().union(*profile.stacks)
    if not (methods := _pass_methods(names)):
        return {}
    owner = _owner(methods, names)
    cuts = cut_stacks(profile, owner)
    counts: Counter[str] = Counter()
    for stack, count in profile.stacks.items():
        if name := cuts[stack].owner if stack in cuts else (owner(stack) or ("",))[0]:
            counts[name] += count
    return dict(counts.most_common())


def _functions_of(profile: Profile, names: Set[str], pass_name: str, frame: str | None) -> dict[str, str]:
    """The Pass's own functions, marked with its name, and those of the other Passes that could hold it."""
    if frame:
        pattern = user_pattern(frame, "frame")
        # Not the whole name at once: std::sort<Pass::Compare> names the Pass without being part of it.
        return {
            name: pass_name
            for name in names
            if pattern.search(qualified_name(name))
            or pattern.match(name)
            or (is_python(module := profile.module(name)) and pattern.match(f"{qualified_name(name)} ({module})"))
        }
    others = _pass_methods(names)
    if methods := {name: pass_name for name in names if _is_method_of(pass_name, name)}:
        return others | methods
    plain = {
        name: pass_name
        for name in names - others.keys()
        if _is_function(pass_name, name) and origin(name, profile.module(name).removeprefix(INSTALLED)) == "project"
    }
    return plain or others


def _is_function(pass_name: str, name: str) -> bool:
    scope, function = class_and_method(name)
    return function.lstrip("~") != scope and _key(function) == _key(pass_name)


def _narrowed(stacks: dict[Stack, _Amount], inside: Callable[[Stack], Stack], drain: bool) -> dict[Stack, _Amount]:
    kept: dict[Stack, _Amount] = {}
    for stack, count in (stacks.popitem() for _ in range(len(stacks))) if drain else stacks.items():
        if part := inside(stack):
            kept[part] = kept.get(part, 0) + count
    if drain:
        stacks.clear()  # an emptied dict keeps its table
    return kept


def _narrowed_trails(profile: Profile, inside: Callable[[Stack], Stack]) -> dict[tuple[Stack, Trail], float]:
    kept: dict[tuple[Stack, Trail], float] = {}
    for (stack, trail), worth in profile.trails.items():
        if part := inside(stack):
            outside = set(stack).difference(part)
            key = part, tuple(place for place in trail if place.function not in outside)
            kept[key] = kept.get(key, 0) + worth
    return kept


def _with_own_package(profile: Profile, entries: Set[str]) -> dict[str, str]:
    """The modules, where a compiler that is itself in site-packages counts as the project."""
    homes = {"/".join(module.split("/")[:2]) for entry in entries if (module := profile.module(entry))}
    if not homes or not all(home.startswith(INSTALLED) for home in homes):
        return profile.modules
    return {
        name: module.removeprefix(INSTALLED) if "/".join(module.split("/")[:2]) in homes else module
        for name, module in profile.modules.items()
    }


def _in_doubt(
    profile: Profile, cuts: Mapping[Stack, Cut], name: str, entries: Set[str], named_by_user: bool
) -> dict[str, float]:
    """What the cut stacks that may be the Pass's are worth, by the function at which they were cut."""
    modules = {profile.module(entry) for entry in entries}
    doubts: dict[str, float] = {}
    for stack, cut in cuts.items():
        if cut.owners:
            share = 0 if cut.owner == name else cut.owners.get(name, 0)
        else:
            # Not the interpreter that hosts the compiler, which recurses too.
            module = profile.module(cut.function)
            near = not entries or (module in modules if module else not cut.seen_in)
            share = name in cut.seen_in or (cut.recursive and near and not named_by_user)
        if share:
            doubts[cut.function] = doubts.get(cut.function, 0) + share * profile.worth[stack]
    return doubts


def _too_deep(doubts: Mapping[str, float], known: float, name: str, entries: Set[str], frame: str | None) -> str | None:
    if (doubt := sum(doubts.values())) <= _MOST_IN_DOUBT * (known + doubt):
        return None
    deep = [short_name(each) for each in sorted(doubts, key=lambda each: (-doubts[each], each))[:5]]
    own = frame or "|".join(sorted({re.escape(short_name(entry)) for entry in entries})[:5])
    both = "|".join(filter(None, [own, *map(re.escape, deep)]))
    cause = t("About {:,.0f} samples may be inside {}, but their stacks were cut at {}.", doubt, name, listed(deep))
    if_so = t("If they are the Pass's, count them by giving --frame the pattern '{}'.", both)
    if_not = t("If they are not, give it '{}'.", own) if own and not frame else ""
    if_shared = t(
        "If other code calls those functions too, use an input that recurses less, or record with "
        "`--call-graph dwarf,65528` or a higher kernel.perf_event_max_stack."
    )
    return sentences([cause, if_so, if_not, if_shared])


def focus(profile: Profile, pass_name: str, frame: str | None = None, *, drain: bool = False) -> Focus:
    """Keep the samples inside a Pass: under a method of its class, or under a function that matches `frame`.

    Where no class has the Pass's name, a function of that name is the Pass.
    `drain` empties `profile` on the way, so that a large one is never in memory twice.
    """
    names = set().union(*profile.stacks, *chain.from_iterable(profile.counter_stacks.values()))
    owner = _owner(_functions_of(profile, names, pass_name, frame), names, pass_name)
    cuts = cut_stacks(profile, owner)

    def inside(stack: Stack) -> Stack:
        if found := owner(stack):
            return stack[found[1] :] if found[0] == pass_name else ()
        cut = cuts.get(stack)
        return cut.callers + stack[cut.start :] if cut and cut.owner == pass_name else ()

    entries = {part[0] for stack in profile.stacks if (part := inside(stack))}
    total, flaws = profile.samples, [quality.flat_stacks(profile, entries)]
    if not entries:
        flaws = [*flaws, quality.no_symbols(profile)] if total >= _A_MOMENT else []
        flaws.append(_absent(profile, pass_name, frame))
    doubts = _in_doubt(profile, cuts, pass_name, entries, bool(frame))
    notes = list(profile.notes)
    if added := sum(profile.stacks[stack] for stack, cut in cuts.items() if cut.owner == pass_name):
        notes.append(t("{:,} samples with cut stacks are counted: only {} leads to their frames.", added, pass_name))
    narrowed = replace(
        profile,
        stacks=_narrowed(profile.stacks, inside, drain),
        weights=_narrowed(profile.weights, inside, drain),
        counter_stacks={event: _narrowed(stacks, inside, drain) for event, stacks in profile.counter_stacks.items()},
        notes=tuple(notes),
        trails=_narrowed_trails(profile, inside),
        modules=_with_own_package(profile, entries),
    )
    flaws += [_too_deep(doubts, narrowed.total_worth, pass_name, entries, frame), quality.no_symbols(narrowed)]
    return Focus(narrowed, pass_name, total, tuple(filter(None, flaws)))
