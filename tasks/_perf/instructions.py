"""Counting the instructions that baseline and candidate execute, which other work on the machine does not change."""

from __future__ import annotations

import math
import shutil
import subprocess
import time
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Literal

from passgate.analysis.profile import callgrind, perf
from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.callgrind import Count
from passgate.analysis.profile.read import read_profile
from passgate.analysis.stats.paired import Verdict, judge
from passgate.analysis.stats.paired_runs import SIDES
from passgate.analysis.timings import false_gains
from passgate.errors import PassgateError
from passgate.language import t
from passgate.task import Context, Fact

from .invoking import Compiled, Job, compile_once
from .timers import frame_of
from .workload import wrong_build
from .workload_sizes import working_size

Tool = Literal["counters", "callgrind"]
_MOST_SIZES_TRIED = 3
_SLOWDOWN = {"counters": 3, "callgrind": 50}
_SAMPLES = 2000


@dataclass(frozen=True)
class Instructions:
    tool: Tool
    scope: Literal["pass", "process"]
    size: int | None
    pairs: int
    before: int
    after: int
    gain: float
    low: float
    high: float
    verdict: Verdict
    moved: str | None


FACT = Fact.of(
    Instructions | None,
    "The instructions that the two builds executed; none if they were not counted.",
    tool="The processor's counters, or valgrind's callgrind.",
    scope="The whole process is counted if no native function of the Pass is found.",
    size="The workload's size in these runs.",
    pairs="How many pairs were counted.",
    before="The baseline's count.",
    after="The candidate's count.",
    gain="The instructions saved, as a fraction of the baseline's.",
    low="The lower bound on that.",
    high="The upper bound.",
    verdict="`faster` stands for fewer instructions.",
    moved="A sentence, if much of the saving turns up outside the Pass.",
)


class NotCounted(Exception):
    """Its text says why."""


@cache
def _has_counters() -> bool:
    if not shutil.which("perf"):
        return False
    asked = ["perf", "stat", "-x,", "-e", "instructions", "true"]
    said = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace").stderr
    return any(line.partition(",")[0].strip("0").isdigit() for line in said.splitlines())


def choose_tool(*, is_metric: bool) -> Tool:
    """The counters are quicker, but only samples say which instructions are the Pass's. A proof needs better."""
    has_valgrind = shutil.which("valgrind")
    if not (is_metric and has_valgrind) and _has_counters():
        return "counters"
    if has_valgrind:
        return "callgrind"
    raise NotCounted(t("perf has no hardware counters here, and valgrind is not installed (apt-get install valgrind)."))


class Counting:
    """`setting` names the time that it may take."""

    def __init__(self, context: Context, key: str, setting: str, *, is_metric: bool) -> None:
        self._context, self._key, self._setting = context, f"{key}/instructions", setting
        self._reference = context.args["timings"].facts
        self._tool = choose_tool(is_metric=is_metric)
        self._deadline = time.monotonic() + context.params[setting]

    def pairs(self, wanted: int, confidence: float) -> Instructions:
        """Like timed pairs, they go into the journal as they are made."""
        context = self._context
        done = context.checkpoints(self._key)
        size = done[0]["size"] if done else self._size(wanted)
        while len(done) < wanted:
            context.progress.say(t("Counting instructions: pair {} of {}.", len(done) + 1, wanted))
            pair = {side: asdict(self._count(side, size)) for side in SIDES} | {"size": size, "tool": self._tool}
            context.checkpoint(self._key, pair)
            done.append(pair)
        part = "inside" if all(pair[side]["inside"] for pair in done for side in SIDES) else "process"
        before, after = ([pair[side][part] for pair in done] for side in SIDES)
        judged = judge(before, after, confidence, context.params["measure.min_gain"])
        saved = [was - now for was, now in zip(before, after, strict=True)]
        in_all = [pair["baseline"]["process"] - pair["candidate"]["process"] for pair in done]
        return Instructions(
            tool=done[0]["tool"],
            scope="pass" if part == "inside" else "process",
            size=size,
            before=round(geometric_mean(before)),
            after=round(geometric_mean(after)),
            moved=false_gains.moved_instructions(saved, in_all, self._reference["pass"]),
            **{key: getattr(judged, key) for key in ("pairs", "gain", "low", "high", "verdict")},
        )

    def _size(self, pairs: int) -> int | None:
        """One at which all runs should take half of the time allowed."""
        full, seconds = working_size(self._context.params), self._reference["average"]["cpu_us"] / 1e6
        allowed = self._context.params[self._setting] / (4 * pairs) / _SLOWDOWN[self._tool]
        size = full
        if full and seconds > allowed:
            size = max(1, int(full * allowed / seconds))
            seconds = self._seconds_at(size)  # starting up may take long at any size
            # A Pass that grows faster than its input has next to no work left there, and its slow loop would not show.
            for _ in range(_MOST_SIZES_TRIED):
                if seconds > allowed / 2 or (middle := math.isqrt(size * full)) == size:
                    break
                if (taken := self._seconds_at(middle)) > allowed:
                    full = middle
                else:
                    size, seconds = middle, taken
        if seconds > 2 * allowed:
            raise self._too_slow()
        return size

    def _seconds_at(self, size: int) -> float:
        plain = self._run("baseline", size, [])
        plain.discard()
        return plain.outcome.cpu_seconds

    def _too_slow(self) -> NotCounted:
        return NotCounted(
            t("It would take longer than {} ({:g} s).", self._setting, self._context.params[self._setting])
        )

    @property
    def _folder(self) -> Path:
        return self._context.out / "counting"

    def _run(self, side: str, size: int | None, under: list[str]) -> Compiled:
        context, left = self._context, self._deadline - time.monotonic()
        if left <= 0:
            raise self._too_slow()
        context.bulk += [] if self._folder.name in context.bulk else [self._folder.name]
        compiled = compile_once(context, context.args[side], Job(size=size), self._folder, limit=left, under=under)
        if compiled.status == "timeout":
            raise self._too_slow()
        if not compiled.ok:
            where = context.repository.shown(self._folder)
            raise NotCounted(t("The workload {} in a run for counting; see {}.", compiled.outcome.describe(), where))
        if wrong := wrong_build(compiled):
            raise NotCounted(wrong)
        return compiled

    def _count(self, side: str, size: int | None) -> Count:
        name, frame = self._reference["pass"], frame_of(self._context.params)
        try:
            if self._tool == "callgrind":
                compiled = self._run(side, size, callgrind.command(self._folder))
                count = callgrind.count(self._folder, name, frame)
            else:
                share = size / (working_size(self._context.params) or size) if size else 1
                frequency = min(4999, int(_SAMPLES * 1e6 / (share * self._reference["average"]["cpu_us"])) + 19)
                data = self._folder / "perf.data"
                compiled = self._run(side, size, perf.record_command(data, "dwarf", frequency, counters=True))
                whole = read_profile(data)
                profiles = whole, focus(whole, name, frame).profile
                count = Count(*(round(each.counters.get("instructions", 0)) for each in profiles))
        except PassgateError as error:
            raise NotCounted(str(error)) from error
        compiled.discard()
        if not count.process:
            raise NotCounted(t("No instruction was recorded."))
        return count
