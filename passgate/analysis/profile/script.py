"""Reads the text of `perf script`, one line at a time.

A sample is a header and then its frames, leaf first. Which fields the header has depends on perf's version and
options, and frames need not be indented. Without call chains, the only frame ends the header's own line.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from passgate.analysis.profile.model import TRAIL_LENGTH, Address, Profile, Stack, Trail
from passgate.analysis.profile.origin import is_kernel, may_hold_project_code
from passgate.errors import InputError, near_miss
from passgate.language import joined, listed, t

COUNTERS = ("cycles", "instructions", "cache-misses")
_CLOCKS = ("cpu-clock", "task-clock")
_TIMED = re.compile(r"\s\d+\.\d+:(?:\s++(?P<period>\d{1,20})(?=\s++\S+:(?:\s|$)|\s*$))?(?:\s++(?P<event>\S+):)?(?!\S)")
_UNTIMED = re.compile(r"\S\s++-?\d+(?:/-?\d+)?(?:\s++\[\d+\])?(?:\s++(?P<period>\d{1,20}))?\s++(?P<event>\S+):(?!\S)")
_FRAME = re.compile(r"\s*+([0-9a-fA-F]++) +(\S.*)")
_OFFSET = re.compile(r"\+0x[0-9a-fA-F]+$")
_ON_ONE_KIND_OF_CORE = re.compile(r"(?:cpu_(?:core|atom|lowpower)|armv\d_\w+|apple_\w+_pmu)/([^/]+)/:?(\w*)")
_HEADER_WIDTH = 200
_CACHED_LINES = 50_000


class _Header(NamedTuple):
    event: str
    period: int | None
    rest: str


def _header(line: str) -> _Header | None:
    found = _TIMED.search(line, 0, _HEADER_WIDTH) or _UNTIMED.search(line, 0, _HEADER_WIDTH)
    if not found:
        return None
    return _Header(found["event"] or "", int(found["period"]) if found["period"] else None, line[found.end() :])


def is_sample_header(line: str) -> bool:
    return _header(line) is not None


def _plain_event(event: str) -> str:
    """`cycles` for `cycles:ppp`, `cpu-cycles` or `cpu_core/cycles/u`."""
    name = re.sub(r":[ukhpPGHIS]+$", "", event)
    name = re.sub(r"^\w+/([\w-]+)(?::\w+)?/\w*$", r"\1", name).partition("/")[0]
    return "cycles" if name == "cpu-cycles" else name


def _on_any_core(event: str) -> str:
    """`cycles:u` for `cpu_atom/cycles/u`: a hybrid CPU records one event under a name for each kind of core."""
    found = _ON_ONE_KIND_OF_CORE.fullmatch(event)
    return ":".join(filter(None, found.groups())) if found else event


def _symbol_and_module(text: str) -> tuple[str, str, str]:
    """With the module's path."""
    symbol, path = text, ""
    if text.endswith(")"):
        # Symbols and paths may both hold parentheses, so look for the way that a path begins.
        start = max(text.rfind(" (/"), text.rfind(" (["))
        start = start if start >= 0 else text.rfind(" (")
        if start >= 0:
            symbol, path = text[:start], text[start + 2 : -1]
    module = path.removesuffix(" (deleted)").rpartition("/")[2]
    symbol = _OFFSET.sub("", symbol)
    if symbol == "[unknown]" and module:
        symbol = f"[{module.strip('[]')}]"
    return sys.intern(symbol), "" if module in ("inlined", "[unknown]") else module, path


@dataclass
class _Event:
    stacks: Counter[Stack] = field(default_factory=Counter)
    weights: Counter[Stack] = field(default_factory=Counter)
    """Summed periods."""
    periods: set[int] = field(default_factory=set)
    """Enough of them to tell whether they vary."""
    trails: Counter[tuple[Stack, Trail]] = field(default_factory=Counter)
    """Summed periods, or counts where there are none."""

    def worth(self) -> dict[Stack, float]:
        if len(self.periods) < 2 or 0 in self.periods:
            return {}
        mean = self.weights.total() / self.stacks.total()
        return {stack: weight / mean for stack, weight in self.weights.items()}

    def trail_worth(self) -> dict[tuple[Stack, Trail], float]:
        mean = self.weights.total() / self.stacks.total() or 1
        return {key: weight / mean for key, weight in self.trails.items()}


class _Reader:
    def __init__(self, trails: bool) -> None:
        self.modules: dict[str, str] = {}
        self.periods: dict[str, int] = {}
        self.frequencies: dict[str, int] = {}
        self.skipped = 0
        self._addresses: dict[str, tuple[Address, Address]] = {}
        """By a frame's line: the instruction, and the one before it, which is the call if this is a return address."""
        self._in_kernel: set[str] = set()
        self._is_here = functools.cache(lambda path: trails and os.path.isfile(path))  # noqa: PTH113

    def samples(self, lines: Iterable[str]) -> Iterator[tuple[_Header, Stack, Trail]]:
        header: _Header | None = None
        frames: list[str] = []
        trail: list[Address] = []
        addresses = self._addresses
        seen: dict[str, str] = {}  # the same few addresses make up most of a file
        for line in lines:
            if not (name := seen.get(line)):
                if line.isspace():
                    continue
                if line.startswith("#"):
                    self._comment(line)
                    continue
                if not line.startswith("\t") and (following := _header(line)):
                    if header:
                        yield header, self._stack(header, frames), tuple(trail)
                    header, frames, trail = None if "PERF_RECORD_" in line else following, [], []
                    continue
                if len(seen) > _CACHED_LINES:
                    seen.clear()
                    addresses.clear()
                if not (name := self._frame(line, in_chain=True)):
                    self.skipped += 1
                    continue
                seen[line] = name
            if addresses and len(trail) < TRAIL_LENGTH and (both := addresses.get(line)):
                trail.append(both[bool(frames) and frames[-1] not in self._in_kernel])
            frames.append(name)
        if header:
            yield header, self._stack(header, frames), tuple(trail)

    def _stack(self, header: _Header, frames: list[str]) -> Stack:
        return tuple(reversed(frames)) or (self._frame(header.rest) or "[unknown]",)

    def _frame(self, line: str, in_chain: bool = False) -> str | None:
        """Only in a call chain does perf give an address as an offset in its file."""
        if not (found := _FRAME.match(line)):
            return None
        name, module, path = _symbol_and_module(found[2].rstrip())
        if is_kernel(module):
            self._in_kernel.add(name)
        elif in_chain and self._is_here(path) and may_hold_project_code(module):
            offset, path = int(found[1], 16), sys.intern(path)
            self._addresses[line] = Address(name, path, offset), Address(name, path, offset - 1)
        # A name such as `schedule` may be both the kernel's and the user's; theirs must not pass for the kernel's.
        if module and (name not in self.modules or is_kernel(self.modules[name])):
            self.modules[name] = module
        return name

    def _comment(self, line: str) -> None:
        if found := re.match(r"# event : name = ([^,]+),.*?sample_freq \} = ([1-9]\d{0,19})\b", line):
            if ", freq = 1" in line:
                self.frequencies[found[1]] = self.frequencies[_on_any_core(found[1])] = int(found[2])
            else:
                self.periods[found[1]] = int(found[2])


def _choose(events: dict[str, _Event], wanted: str | None, source: Path) -> str:
    if wanted is None:
        order = {name: rank for rank, name in enumerate((*_CLOCKS, "cycles"))}
        return min(events, key=lambda name: (order.get(_plain_event(name), len(order)), -events[name].stacks.total()))
    for name in sorted(events, key=lambda name: name != wanted):
        if wanted in (name, _plain_event(name)):
            return name
    cause = t("{} has no samples of the event '{}'.", source, wanted) + near_miss(wanted, events)
    raise InputError(t("{} Choose from: {}.", cause, listed(name or t("(unnamed)") for name in events)))


def _seconds_per_sample(name: str, event: _Event, reader: _Reader) -> float | None:
    if _plain_event(name) in _CLOCKS and event.weights:
        return event.weights.total() / event.stacks.total() / 1e9
    if _plain_event(name) in (*_CLOCKS, "cycles") and name in reader.frequencies:
        return 1 / reader.frequencies[name]
    return None


def read_script(lines: Iterable[str], source: Path, event: str | None = None, trails: bool = False) -> Profile:
    reader = _Reader(trails)
    events: dict[str, _Event] = {}
    names: dict[str, str] = {}
    for header, stack, trail in reader.samples(lines):
        if header.event not in names:
            names[header.event] = header.event if header.event == event else _on_any_core(header.event)
            events.setdefault(names[header.event], _Event())
        tally = events[names[header.event]]
        period = header.period or reader.periods.get(header.event, 0)
        tally.stacks[stack] += 1
        if trail:
            tally.trails[stack, trail] += period or 1
        if period:
            tally.weights[stack] += period
        if len(tally.periods) < 2 or not period:
            tally.periods.add(period)
    if not events:
        return Profile({})

    chosen = _choose(events, event, source)
    counter_stacks: dict[str, Counter[Stack]] = {}
    for name, tally in events.items():
        if _plain_event(name) in COUNTERS and tally.weights:
            counter_stacks.setdefault(_plain_event(name), Counter()).update(tally.weights)
    weights = events[chosen].worth()
    notes = [t("Samples differ in their periods, so shares go by period and not by count.")] if weights else []
    if len(kinds := [name for name, merged in names.items() if merged == chosen]) > 1:
        notes.append(t("Samples of {} are counted together. --event selects one.", joined(kinds, " and ", " 和 ")))
    if others := [name for name in events if name != chosen]:
        notes.append(t("Only samples of {} are counted. --event selects another: {}.", chosen, listed(others)))
    if reader.skipped:
        notes.append(t("Lines left out as neither a sample's header nor a frame: {}.", reader.skipped))
    return Profile(
        stacks=events[chosen].stacks,
        event=chosen or None,
        seconds_per_sample=_seconds_per_sample(chosen, events[chosen], reader),
        modules=reader.modules,
        counter_stacks=dict(counter_stacks),
        notes=tuple(notes),
        weights=weights,
        trails=events[chosen].trail_worth(),
    )
