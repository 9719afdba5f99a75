"""A profile: how often each distinct call stack was seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from passgate.language import t

Stack = tuple[str, ...]
"""Function names, root first. Readers intern them, so a stack costs one pointer per frame."""


class Address(NamedTuple):
    """An instruction, by its offset in a program or library."""

    function: str
    file: str
    offset: int


class Line(NamedTuple):
    function: str
    file: str
    line: int
    source: str | None = None
    """Its text, once it is known to be a line of the project's."""


Trail = tuple[Address | Line, ...]
"""Where in its functions a sample was, innermost first. It leaves out frames that cannot be the project's."""
TRAIL_LENGTH = 32
"""The most addresses that a reader keeps. Unoptimised library code puts up to about 20 under the project's line."""


@dataclass(frozen=True)
class Profile:
    stacks: dict[Stack, int]
    event: str | None = None
    seconds_per_sample: float | None = None
    modules: dict[str, str] = field(default_factory=dict)
    """The file name of each function's library or program, where known."""
    counter_stacks: dict[str, dict[Stack, int]] = field(default_factory=dict)
    """For each hardware counter, how many of its events fell in each stack."""
    notes: tuple[str, ...] = ()
    """What the reader assumed or left out."""
    weights: dict[Stack, float] = field(default_factory=dict)
    """Where samples differ in their periods: what each stack's are worth, in samples of the mean period."""
    trails: dict[tuple[Stack, Trail], float] = field(default_factory=dict)
    """What the samples of each stack are worth, by their trail. `lines.py` makes hot lines of these."""

    @property
    def worth(self) -> Mapping[Stack, float]:
        """What shares and times go by."""
        return self.weights or self.stacks

    @property
    def total_worth(self) -> float:
        return sum(self.worth.values())

    @property
    def samples(self) -> int:
        return sum(self.stacks.values())

    @property
    def seconds(self) -> float | None:
        """CPU time, if the source says what a sample is worth."""
        return None if self.seconds_per_sample is None else self.total_worth * self.seconds_per_sample

    @property
    def counters(self) -> dict[str, float]:
        """Totals of cycles, instructions and cache-misses, for those that were recorded."""
        return {event: sum(stacks.values()) for event, stacks in self.counter_stacks.items()}

    def module(self, name: str) -> str:
        return self.modules.get(name, "")


def pooled(runs: Sequence[Profile]) -> Profile:
    """The samples of several runs of one workload. Their times and counters add up to one mean run."""
    if len(runs) == 1:
        return runs[0]
    stacks: Counter[Stack] = Counter()
    counters: dict[str, Counter[Stack]] = {}
    trails: dict[tuple[Stack, Trail], float] = {}
    for run in runs:
        stacks.update(run.stacks)
        trails |= {key: trails.get(key, 0) + worth for key, worth in run.trails.items()}
        for event, counts in run.counter_stacks.items():
            counters.setdefault(event, Counter()).update(counts)
    weights: dict[Stack, float] = {}
    for run in runs if any(run.weights for run in runs) else ():
        weights |= {stack: weights.get(stack, 0) + worth for stack, worth in run.worth.items()}
    seconds = sum(run.seconds or 0 for run in runs) / len(runs)
    return Profile(
        stacks,
        event=runs[0].event,
        seconds_per_sample=seconds / sum(run.total_worth for run in runs) if seconds else None,
        modules={name: module for run in runs for name, module in run.modules.items()},
        counter_stacks={
            event: {stack: count // len(runs) for stack, count in counts.items()} for event, counts in counters.items()
        },
        notes=(t("The samples are from {} runs; times are those of one.", len(runs)), *runs[-1].notes),
        weights=weights,
        trails=trails,
    )


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2) if whole else 0.0
