"""Ranks a profile's functions: as sampled, and with library time charged to the code that asked for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from passgate.analysis.profile.advice import advice_for, advice_text
from passgate.analysis.profile.model import Profile, Stack, percent
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.origin import is_python, may_hold_project_code, project_functions

_LISTED = 5
_WORTH_ADVICE = 0.15


@dataclass(frozen=True)
class Function:
    name: str
    module: str
    self: int
    total: int
    """Samples with the function anywhere on the stack; recursion counts once."""
    self_pct: float
    total_pct: float
    """Shares go by period, where samples differ in theirs."""


@dataclass(frozen=True)
class Hotspot(Function):
    short: str
    charged: int
    """Its own samples, and those of the library code that it called."""
    share_pct: float
    callers: list[tuple[str, float]]
    """The nearest callers in the project, by short name, as shares of the charged samples."""
    leaves: list[tuple[str, float]]
    """The library functions that were running, by short name, as shares of the charged samples."""
    advice: list[str]
    cause: str
    """The first advice's cause."""


def _tally() -> defaultdict[str, float]:
    return defaultdict(float)


def _ranked(tally: Mapping[str, float], most: int) -> list[tuple[str, float]]:
    return sorted(tally.items(), key=lambda item: -item[1])[:most]


def _own_and_total(stacks: Mapping[Stack, float]) -> tuple[dict[str, float], dict[str, float]]:
    own, total = _tally(), _tally()
    for stack, amount in stacks.items():
        own[stack[-1]] += amount
        for name in set(stack):
            total[name] += amount
    return own, total


def functions(profile: Profile) -> list[Function]:
    """Every function, by its own share and then by its total."""
    own_count, total_count = _own_and_total(profile.stacks)
    own, total = _own_and_total(profile.weights) if profile.weights else (own_count, total_count)
    whole = profile.total_worth
    found = []
    for name in sorted(total, key=lambda name: (-own[name], -total[name], name)):
        shares = percent(own[name], whole), percent(total[name], whole)
        found.append(Function(name, profile.module(name), round(own_count[name]), round(total_count[name]), *shares))
    return found


def share_changes(before: Profile, after: Profile) -> list[tuple[str, float, float]]:
    """Each function's charged share in both, the largest change first."""
    import pandas

    shares = pandas.DataFrame([{spot.name: spot.share_pct for spot in charged(side)} for side in (before, after)])
    both = shares.T.fillna(0).sort_index()
    return sorted(both.itertuples(name=None), key=lambda row: -abs(row[2] - row[1]))


def charged_depth(stack: Stack, project: Set[str]) -> int | None:
    """The index of the innermost frame of the project's."""
    return next((depth for depth in reversed(range(len(stack))) if stack[depth] in project), None)


def advice_at(profile: Profile, stack: Stack, depth: int | None) -> str:
    """The advice for a sample that is charged to the frame at `depth`."""
    below = stack if depth is None else stack[depth + 1 :]
    if is_python(profile.module(stack[-1 if depth is None else depth])):
        return advice_for(tuple(f"{profile.module(name)}:{short_name(name)}" for name in below), python=True)
    return advice_for(below)


def in_libraries_pct(profile: Profile) -> float:
    """The share of the samples that fell in the C and C++ runtime, or in the kernel."""
    inside = (worth for stack, worth in profile.worth.items() if not may_hold_project_code(profile.module(stack[-1])))
    return percent(sum(inside), profile.total_worth)


@dataclass
class _Account:
    samples: int = 0
    charged: float = 0
    """What those samples are worth; likewise the rest."""
    recursive: float = 0
    callers: defaultdict[str, float] = field(default_factory=_tally)
    leaves: defaultdict[str, float] = field(default_factory=_tally)
    advice: defaultdict[str, float] = field(default_factory=_tally)

    def advice_ids(self) -> list[str]:
        ranked = _ranked(self.advice, 3)
        ids = [id for id, count in ranked if count >= _WORTH_ADVICE * self.charged] or [ranked[0][0]]
        if sum(count >= _WORTH_ADVICE * self.charged for count in self.callers.values()) >= 3:
            ids.append("many-callers")
        if 2 * self.recursive > self.charged:
            ids.append("recursion")
        return ids

    def shares(self, counts: Mapping[str, float]) -> list[tuple[str, float]]:
        by_short = _tally()
        for name, count in sorted(counts.items()):
            by_short[short_name(name)] += count
        return [(name, percent(count, self.charged)) for name, count in _ranked(by_short, _LISTED)]


def _accounts(profile: Profile, project: Set[str]) -> dict[str, _Account]:
    accounts: defaultdict[str, _Account] = defaultdict(_Account)
    shorts = {name: short_name(name) for name in project}
    for stack, count in profile.worth.items():
        found = charged_depth(stack, project)
        depth = len(stack) - 1 if found is None else found  # with nobody to charge, the leaf keeps its time
        name, above = stack[depth], stack[:depth]
        account = accounts[name]
        account.samples += profile.stacks[stack]
        account.charged += count
        account.advice[advice_at(profile, stack, found)] += count
        if name != stack[-1]:
            account.leaves[stack[-1]] += count
        if name in project and name in above:
            account.recursive += count
        if caller := next((f for f in reversed(above) if f in project and shorts[f] != shorts.get(name)), None):
            account.callers[caller] += count
    return accounts


def charged(profile: Profile, library: Sequence[str] = ()) -> list[Hotspot]:
    """Functions by charged samples, which add up to the profile's.

    Time in the standard library, the allocator, libc, the kernel and unnamed frames goes to the nearest caller in the
    project. `library` adds regular expressions for the names or modules of other libraries.
    """
    accounts = _accounts(profile, project_functions(profile, library))
    whole, hotspots = profile.total_worth, []
    for function in functions(profile):
        if account := accounts.get(function.name):
            advice = account.advice_ids()
            hotspot = Hotspot(
                **vars(function),
                short=short_name(function.name),
                charged=account.samples,
                share_pct=percent(account.charged, whole),
                callers=account.shares(account.callers),
                leaves=account.shares(account.leaves),
                advice=advice,
                cause=advice_text(advice[0])[0],
            )
            hotspots.append(hotspot)
    return sorted(hotspots, key=lambda hotspot: -accounts[hotspot.name].charged)
