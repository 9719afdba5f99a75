"""What a compiler's log says about its Passes, whichever compiler wrote it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from sys import intern
from typing import Literal

from passgate.errors import near_miss
from passgate.language import t

ProblemKind = Literal["empty", "cut", "lost", "failed", "skipped", "unproven", "absent"]


@dataclass(slots=True)  # a frozen one takes five times as long to make, and a log may hold very many
class Execution:
    """One Pass on one function. `start` and `end` are the log's own time stamps: local time, with no zone."""

    name: str
    function: str
    us: int
    pid: int | None = None
    tid: int | None = None
    start: datetime | None = None
    end: datetime | None = None
    cpu_us: int | None = None
    """The Pass's own CPU time, where the reader knows it."""
    calls: int | None = None
    """For a timed function, the outermost calls that this adds up."""
    timer_us: int = 0
    """What timing them added to the process. `us` is without it."""


@dataclass(frozen=True, slots=True)
class StepTimer:
    """One reading of a timer that somebody put inside a Pass."""

    pass_name: str
    step: str
    us: int

    LINE = r"\[([^\[\]\s]+)\] Step (.+?) cost (\d{1,18}(?:\.\d+)?) ?us"

    @classmethod
    def of(cls, line: re.Match[str]) -> StepTimer:
        return cls(intern(line[1]), intern(line[2]), round(float(line[3])))


@dataclass(frozen=True, slots=True)
class Problem:
    """A reason not to trust the figures. The message names the file, the cause and the way on."""

    kind: ProblemKind
    message: str
    pass_name: str | None = None

    def __str__(self) -> str:
        return self.message

    @classmethod
    def cut(cls, where: object, sign: str, pass_name: str | None = None) -> Problem:
        way_on = t("If a time limit stopped the workload, raise it; then run the workload again.")
        return cls("cut", t("{}: the log is cut: {}. {}", where, sign, way_on), pass_name)

    @classmethod
    def lost(cls, where: object, sign: str, way_on: str) -> Problem:
        return cls("lost", t("{}: part of the log is missing: {}. {}", where, sign, way_on))

    @classmethod
    def unproven(cls, where: Path, way_on: str) -> Problem:
        return cls("unproven", t("{}: nothing shows that the compile reached its end. {}", where, way_on))

    @classmethod
    def failed(cls, where: str, line: str) -> Problem:
        return cls("failed", t("{}: the compiler failed ({}). Fix it and run the workload again.", where, line[:200]))


@dataclass(frozen=True, slots=True)
class Ending:
    """What the caller knows about the compile's end, for a log that does not record it."""

    clean_exit: bool = False
    last_pass: str | None = None


@dataclass(frozen=True)
class Timings:
    """`functions` maps a name to its op count. Namesakes of different sizes are told apart as `name #2`."""

    executions: list[Execution] = field(default_factory=list)
    functions: dict[str, int] = field(default_factory=dict)
    steps: list[StepTimer] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    resolution_us: int = 1
    """The step in which the log gives one execution's time. A logged 0 means less than this, and not nothing."""
    unfinished: dict[str, datetime] = field(default_factory=dict)
    """When each Pass started that was still running at the end of the log."""
    whole_us: int | None = None
    """The compiles' own totals, from a log whose Passes may run inside one another."""
    omits_quick_passes: bool = False
    """A Pass that is quick enough has no timing, so its absence does not show that it never ran."""

    @property
    def complete(self) -> bool:
        return not self.problems

    @property
    def names(self) -> list[str]:
        """The Passes that have a timing, in the order in which they first ran."""
        return list(dict.fromkeys(execution.name for execution in self.executions))

    @property
    def skipped(self) -> list[str]:
        """The Passes that the compiler's configuration switched off."""
        return sorted({p.pass_name for p in self.problems if p.kind == "skipped" and p.pass_name})

    def total_us(self, pass_name: str) -> int:
        return sum(execution.us for execution in self.executions if execution.name == pass_name)

    @property
    def logged_us(self) -> int:
        """All the time that the log accounts for, each moment once."""
        return sum(map(attrgetter("us"), self.executions)) if self.whole_us is None else self.whole_us

    def fill_in(self, pass_name: str) -> None:
        """Give a Pass that is known to run a time of 0 in each function where it was too quick to be logged."""
        if self.omits_quick_passes:
            timed = {execution.function for execution in self.executions if execution.name == pass_name}
            functions = dict.fromkeys(execution.function for execution in self.executions)
            self.executions.extend(Execution(pass_name, each, 0) for each in functions if each not in timed)

    def spoilers(self, pass_name: str) -> list[Problem]:
        """The problems that spoil this Pass's figure. Only another Pass being switched off does not."""
        return [p for p in self.problems if p.kind != "skipped" or p.pass_name == pass_name]

    def problems_for(self, pass_name: str) -> list[Problem]:
        """Every reason why there is no sound figure for this Pass: its spoilers, and that it never ran."""
        problems = self.spoilers(pass_name)
        explained = any(p.kind == "empty" or p.pass_name == pass_name for p in problems)
        if not explained and not any(execution.name == pass_name for execution in self.executions):
            hint = near_miss(pass_name, self.names, t("Check its name, and that the workload reaches it."))
            problems.append(Problem("absent", t("The Pass '{}' never ran in this log.", pass_name) + hint, pass_name))
        return problems
