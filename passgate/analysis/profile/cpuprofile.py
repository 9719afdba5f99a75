"""Reads the files of gperftools' CPU profiler, as a 64-bit little-endian machine writes them.

A profile is 8-byte words and then text: a header (0, 3, 0, period in microseconds, 0), records (count, depth,
addresses with the leaf first), a trailer (0, 1, 0), and the process's memory map. The text holds no NUL, so the
profiles of several processes can be joined in one file.
"""

from __future__ import annotations

import os
import re
import struct
import sys
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.profile.model import TRAIL_LENGTH, Address, Profile, Stack, Trail, percent
from passgate.analysis.profile.origin import PRELOAD, may_hold_project_code
from passgate.analysis.profile.symbols import demangle, functions_at
from passgate.errors import InputError
from passgate.language import sentences, t

MAGIC = struct.pack("<3Q", 0, 3, 0)
EVENT = "cpu-timer"
MAX_DEPTH = 254

_HEADER = struct.Struct("<24xQ8x")
_MAPPING = re.compile(rb"^([0-9a-f]{1,16})-([0-9a-f]{1,16}) ..x. ([0-9a-f]{1,16}) \S+ \d+ +(\S.*)$", re.MULTILINE)
_CPU_TIME = re.compile(rb"^passgate-cpu-ns (\d{1,20})$", re.MULTILINE)
_UNFINISHED = b"passgate-unfinished\n"
_CLOCK_MONOTONIC_COARSE = 6
_ENOUGH_FOR_A_RATE = 10

_Place = tuple[str, int]
"""A file, and an offset in it."""


def tick_seconds() -> float:
    """The kernel looks at CPU timers once a tick, so none fires more often, whatever was asked for."""
    return time.clock_getres(_CLOCK_MONOTONIC_COARSE)


def with_cpu_time(profile: bytes, nanoseconds: int) -> bytes:
    return profile + b"passgate-cpu-ns %d\n" % nanoseconds


def empty(unfinished: bool) -> bytes:
    """A profile without samples, which may stand for a process that never wrote its own."""
    return MAGIC + struct.pack("<5Q", 0, 0, 0, 1, 0) + _UNFINISHED * unfinished


@dataclass(frozen=True)
class _Process:
    period: float
    records: list[tuple[int, memoryview]]
    text: bytes

    @property
    def samples(self) -> int:
        return sum(count for count, _ in self.records)

    def seconds(self) -> float:
        """CPU time as measured, or else as the rate implies."""
        measured = _CPU_TIME.search(self.text)
        if measured and self.samples >= _ENOUGH_FOR_A_RATE:
            return int(measured[1]) / 1e9
        return self.samples * max(self.period, tick_seconds())

    def places(self) -> dict[int, _Place]:
        mappings = sorted(
            (int(start, 16), int(end, 16), int(offset, 16), os.fsdecode(file))
            for start, end, offset, file in _MAPPING.findall(self.text)
        )
        starts = [mapping[0] for mapping in mappings]
        places = {}
        for address in {address for _, frames in self.records for address in _addresses(frames)}:
            start, end, offset, file = mappings[n - 1] if (n := bisect_right(starts, address)) else (0, 0, 0, "")
            places[address] = (file, address - start + offset) if start <= address < end else ("", 0)
        return places


def _addresses(frames: memoryview) -> list[int]:
    """Root first. A return address lies after its call, and so may lie in the next function."""
    # The unwinder may begin in the signal handler, and then comes to the leaf a second time.
    leaf = next((index for index in (2, 1) if index < len(frames) and frames[index] == frames[0]), 0)
    return [*(address - 1 for address in frames[:leaf:-1]), frames[0]]


def _processes(data: bytes, path: Path) -> Iterator[_Process]:
    cause = t("{} is a gperftools profile that is cut short or damaged.", path)
    damaged = InputError(sentences([cause, t("Its process was killed, or the disk was full. Record it again.")]))
    view, at = memoryview(data), 0
    while at < len(data):
        if not data.startswith(MAGIC, at) or at + _HEADER.size > len(data):
            raise damaged
        (microseconds,), records, count = _HEADER.unpack_from(data, at), [], 1
        at += _HEADER.size
        while count:
            count, depth = struct.unpack_from("<QQ", data, at) if at + 16 <= len(data) else (0, 0)
            start, at = at + 16, at + 16 + 8 * depth
            if not depth or at > len(data) or count >> 40:
                raise damaged
            if count:
                records.append((count, view[start:at].cast("Q")))
        end = found if (found := data.find(b"\0", at)) >= 0 else len(data)
        if records and not _MAPPING.search(data[at:end]):
            raise damaged
        yield _Process(microseconds / 1e6, records, data[at:end])
        at = end


def _module(file: str) -> str:
    return file.removesuffix(" (deleted)").rpartition("/")[2]


def _names(places: set[_Place], recorded: float) -> tuple[dict[_Place, str], list[str]]:
    """The function at each place, and notes on the files that could not be trusted to say."""
    offsets: dict[str, list[int]] = {}
    for file, offset in sorted(places):
        offsets.setdefault(file, []).append(offset)
    mangled: dict[_Place, str] = {}
    notes = []
    for file in (file for file in offsets if file.startswith("/") and _module(file) != PRELOAD):
        if (found := functions_at(Path(file), offsets[file])) is None:
            notes.append(t("{} is gone or cannot be read, so its functions have no names.", file))
            continue
        if Path(file).stat().st_mtime > recorded:
            notes.append(t("{} is newer than the profile. If it was rebuilt, its names are wrong: record again.", file))
        mangled |= {(file, offset): name for offset, name in found.items()}
    plain = demangle(set(mangled.values()))
    names = {place: plain.get(mangled.get(place, "")) or _unnamed(place[0]) for place in places}
    return {place: sys.intern(name) for place, name in names.items()}, notes


def _unnamed(file: str) -> str:
    return f"[{_module(file).strip('[]') or 'unknown'}]"


def _caveats(processes: list[_Process]) -> Iterator[str]:
    if lost := sum(_UNFINISHED in process.text for process in processes):
        yield t("Processes that left no samples (SIGKILL, crash or static linking): {}. perf can profile those.", lost)
    if deep := sum(count for process in processes for count, frames in process.records if len(frames) >= MAX_DEPTH - 1):
        share = percent(deep, sum(process.samples for process in processes))
        yield t("{:g}% of stacks reach gperftools' limit of {} frames and lack their outer callers.", share, MAX_DEPTH)
    tick = tick_seconds()
    if asked := [p.period for p in processes if p.records and 0 < p.period < tick and not _CPU_TIME.search(p.text)]:
        rates = round(1 / asked[0]), round(1 / tick)
        yield t("{} samples a second were asked for, but this kernel gives at most {}. Times assume that rate.", *rates)


def read_cpuprofile(data: bytes, path: Path) -> Profile:
    """The programs and libraries that ran must still be in place, since the file holds only addresses."""
    processes = list(_processes(data, path))
    located = [process.places() for process in processes]
    names, notes = _names({place for places in located for place in places.values()}, path.stat().st_mtime)
    stacks: Counter[Stack] = Counter()
    trails: dict[tuple[Stack, Trail], float] = {}
    addresses = {at: Address(name, *at) for at, name in names.items() if may_hold_project_code(_module(at[0]))}
    for process, places in zip(processes, located, strict=True):
        for count, frames in process.records:
            chain = [places[address] for address in _addresses(frames)]
            stack = tuple(map(names.__getitem__, chain))
            stacks[stack] += count
            if trail := tuple(addresses[at] for at in reversed(chain) if at in addresses)[:TRAIL_LENGTH]:
                trails[stack, trail] = trails.get((stack, trail), 0) + count
    return Profile(
        stacks,
        event=EVENT,
        seconds_per_sample=sum(process.seconds() for process in processes) / stacks.total() if stacks else None,
        modules={names[place]: _module(place[0]) for place in sorted(names) if place[0]},
        notes=(*_caveats(processes), *notes),
        trails=trails,
    )
