"""Measurements of one Pass, and the series in which they can be compared."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from passgate.language import t

Role = Literal["survey", "baseline", "candidate"]


@dataclass(frozen=True)
class Conditions:
    """Two times are compared only if all of these are the same."""

    workload: str
    workload_digest: str
    """Of its command, arguments, variables and files, and the way its log is read."""
    size: int | None
    build: str
    machine: str | None

    def __str__(self) -> str:
        workload = f"{self.workload} ({self.workload_digest[:6]})"
        sized = t("{} at size {:,}", workload, self.size) if self.size else workload
        build = t("installed build") if self.build == "installed" else t("{} build", self.build)
        return t("{}, {}, on {}", sized, build, self.machine or t("a machine that was not recorded"))


@dataclass(frozen=True)
class Measurement:
    """Runs of the workload on one build, one after another."""

    conditions: Conditions
    run: str
    step: str
    role: Role
    time: float
    times_us: list[float]
    """The Pass's total in each run."""
    executions: int
    code: str
    """The same for two measurements only if they timed the same compiler."""
    source: str | None = None
    commit: str | None = None
    """The commit that holds exactly this source."""
    subject: str = ""
    based_on: str | None = None
    """Without such a commit, the one that the run began on."""

    @property
    def mean_us(self) -> float:
        return geometric_mean(self.times_us)

    @property
    def place(self) -> str | None:
        return self.commit or self.based_on

    @property
    def label(self) -> str:
        if self.commit:
            return self.commit[:8]
        return f"{self.based_on[:8]}+" if self.based_on else t("no commit")


@dataclass(frozen=True)
class Change:
    """As fractions of the earlier time: 0.25 is a quarter more."""

    against: Measurement
    change: float
    threshold: float | None
    """The most that noise explains. None where that is not known, the code is the same, or pairs have judged it."""

    @property
    def is_regression(self) -> bool:
        return self.threshold is not None and self.change > self.threshold


@dataclass(frozen=True)
class Point:
    measurement: Measurement
    change: Change | None
    """On the first measurement of a source, and speaking for them all."""

    @property
    def is_regression(self) -> bool:
        return bool(self.change and self.change.is_regression)


@dataclass(frozen=True)
class Series:
    conditions: Conditions
    sources: list[list[Point]]
    """The measurements of each source."""
    drift_is_known: bool

    @property
    def points(self) -> list[Point]:
        return [point for points in self.sources for point in points]
