"""What the walk knows of a paired operator while it is inside it."""

from __future__ import annotations

from dataclasses import dataclass, field

from passgate.analysis.compare.model import Row
from passgate.analysis.dumps.model import Operator, Value


@dataclass
class Visit:
    """The whole dump has one too, with no chain."""

    chain: list[str]
    start: int = 0  # the rows before it
    inputs: list[Row] = field(default_factory=list)
    inner: list[Row] = field(default_factory=list)  # the sound outputs of its calls
    dtype: str = "bool"  # the coarsest that it or its calls used
    lone_golden: list[Operator] = field(default_factory=list)
    lone_actual: list[Operator] = field(default_factory=list)
    lone_casts: list[Operator] = field(default_factory=list)
    swapped: bool = False  # each side has just one call of its own
    reformed: bool = False  # the two sides make different calls in it, so a pair of them may be a chance
    two_sided: bool = False  # each side has calls of its own
    single: bool = False  # there is only one such call
    spoiled: bool = False  # by something that is reported already
    stray: Row | None = None  # a call's wrong input that no paired call made
    idle: list[tuple[Value, Row]] = field(default_factory=list)  # its parameters that differ, and that no call takes
    unlinked: float = 0.0  # the largest error of a call's input that no dumped call made
    before: Operator | None = None  # the last call on one side only before it
    certain: bool = False  # that the stray is a fault, whatever the module's output
