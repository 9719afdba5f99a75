"""Ranks a profile's functions: as sampled, and with library time charged to the code that asked for it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from passgate.analysis.profile.advice import advice_for, advice_text
from passgate.analysis.profile.model import Profile, Stack, percent
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.origin import project_functions

_LISTED = 5
_WORTH_ADVICE = 0.15


@dataclass(frozen=True)
class Function:
    name: str
    module: str
    self: int
    total: int
    """Samples with the function anywhere on the stack; recursion counts once."""


@dataclass(frozen=True)
class Hotspot:
    name: str
    short: str
    module: str
    self: int
    charged: int
    """Its own samples, and those of the library code that it called."""
    total: int
    share_pct: float
    self_pct: float
    total_pct: float
    callers: list[tuple[str, float]]
    """The nearest callers in the project, by short name, as shares of the charged samples."""
    leaves: list[tuple[str, float]]
    """The library functions that were running, by short name, as shares of the charged samples."""
    advice: list[str]
    cause: str
    """The first advice's cause, in English."""


def functions(profile: Profile) -> list[Function]:
    """Every function, by its own samples and then by its total."""
    own: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for stack, count in profile.stacks.items():
        own[stack[-1]] += count
        for name in set(stack):
            total[name] += count
    ranked = sorted(total, key=lambda name: (-own[name], -total[name], name))
    return [Function(name, profile.module(name), own[name], total[name]) for name in ranked]


def charged_depth(stack: Stack, project: Set[str]) -> int | None:
    """The index of the innermost frame of the project's."""
    return next((depth for depth in reversed(range(len(stack))) if stack[depth] in project), None)


@dataclass
class _Account:
    charged: int = 0
    recursive: int = 0
    callers: Counter[str] = field(default_factory=Counter)
    leaves: Counter[str] = field(default_factory=Counter)
    advice: Counter[str] = field(default_factory=Counter)

    def advice_ids(self) -> list[str]:
        ranked = self.advice.most_common(3)
        ids = [id for id, count in ranked if count >= _WORTH_ADVICE * self.charged] or [ranked[0][0]]
        if sum(count >= _WORTH_ADVICE * self.charged for count in self.callers.values()) >= 3:
            ids.append("many-callers")
        if 2 * self.recursive > self.charged:
            ids.append("recursion")
        return ids

    def shares(self, counts: Counter[str]) -> list[tuple[str, float]]:
        by_short: Counter[str] = Counter()
        for name, count in sorted(counts.items()):
            by_short[short_name(name)] += count
        return [(name, percent(count, self.charged)) for name, count in by_short.most_common(_LISTED)]


def _accounts(profile: Profile, project: Set[str]) -> dict[str, _Account]:
    accounts: defaultdict[str, _Account] = defaultdict(_Account)
    shorts = {name: short_name(name) for name in project}
    for stack, count in profile.stacks.items():
        found = charged_depth(stack, project)
        depth = len(stack) - 1 if found is None else found  # with nobody to charge, the leaf keeps its time
        name, above = stack[depth], stack[:depth]
        account = accounts[name]
        account.charged += count
        account.advice[advice_for(stack if found is None else stack[depth + 1 :])] += count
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
    samples = profile.samples
    hotspots = [
        _hotspot(function, accounts[function.name], samples)
        for function in functions(profile)
        if function.name in accounts
    ]
    return sorted(hotspots, key=lambda hotspot: -hotspot.charged)


def _hotspot(function: Function, account: _Account, samples: int) -> Hotspot:
    advice = account.advice_ids()
    return Hotspot(
        name=function.name,
        short=short_name(function.name),
        module=function.module,
        self=function.self,
        charged=account.charged,
        total=function.total,
        share_pct=percent(account.charged, samples),
        self_pct=percent(function.self, samples),
        total_pct=percent(function.total, samples),
        callers=account.shares(account.callers),
        leaves=account.shares(account.leaves),
        advice=advice,
        cause=advice_text(advice[0])[0],
    )
