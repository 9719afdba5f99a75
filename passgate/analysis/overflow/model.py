"""What a search for overflow reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.verdicts import Judgement

Kind = Literal["nan", "inf", "saturation", "undumped_cast", "arrived"]
Cause = Literal["algorithm", "device", "none", "not_replayed"]


@dataclass(frozen=True)
class Operand:
    name: str
    dtype: str | None
    shape: tuple[int, ...] | None
    min: float | None
    max: float | None


@dataclass(frozen=True)
class Replay:
    cause: Cause
    """`none` means that a value at the type's limit is the right answer."""
    detail: str
    by: Literal["built-in", "command"] | None = None
    own: float | None = None
    """The CPU's result at the first bad position, in the operator's own type."""
    float64: float | None = None


@dataclass(frozen=True)
class OverflowOrigin:
    """A place where a bad value begins. Operators that only pass one on are not findings."""

    operator: str
    kind: Kind
    certain: bool
    description: str
    step: int | None
    rank: int | None
    direction: str
    module: str | None
    unit: Literal["matrix", "vector"] | None
    """Judged by the kind of operator: a dump records no core."""
    call_site: str | None
    tensor: Operand
    inputs: list[Operand]
    after: str | None = None
    """For an undumped cast, the operator that last had the values in range."""
    position: list[int] | None = None
    value: float | None = None
    count: int | None = None
    replay: Replay | None = None


@dataclass(frozen=True)
class Overflow(Judgement):
    first: str | None = None
    """The lead's key in the dump. For an undumped cast, that of the first operator to be given its result."""
    findings: list[OverflowOrigin] = field(default_factory=list)
    """The lead, then a bounded number of others."""
    origins: int = 0
    operators: int = 0
    dumps: int = 0
    masks: int = 0
    """Operators whose infinities or limits were taken for a mask's."""
    discarded: list[str] = field(default_factory=list)
    """Operators whose Inf or NaN a later `where` or mask discards."""
