"""What an audit says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.models.chips import Chip
from passgate.analysis.verdicts import Judgement
from passgate.language import phrase, some

Level = Literal["info", "warning", "fail", "inconclusive"]
Support = Literal["supported", "no evidence", "refused"]  # not a message
OVER_LIMIT = phrase("Memory Limit Exceeded")


@dataclass(frozen=True)
class AuditFinding:
    level: Level
    label: str
    """In English, since scripts look for it. It is translated where it is shown."""
    node: str
    message: str
    remedy: str
    others: list[str] = field(default_factory=list)
    """Further nodes of which the same is true."""

    @staticmethod
    def of(level: Level, label: str, nodes: Sequence[str], message: str, remedy: str) -> AuditFinding:
        first, *others = list(dict.fromkeys(nodes)) or [""]
        return AuditFinding(level, label, first, message, remedy, others)

    @property
    def where(self) -> str:
        return some([self.node, *self.others], 1)


@dataclass(frozen=True)
class Need:
    """Bytes of one core's buffer."""

    buffer: str
    least: int
    """For the smallest tile."""
    whole: int
    """To do without tiling."""
    available: int


@dataclass
class Operator:
    node: str
    op: str
    shape: list[int | str | None] | None
    """Of its first output."""
    support: Support
    macs: int | None
    dram_bytes: int | None
    arithmetic: list[str]
    runs: int = 1
    """How often the loops around it run it. MACs, traffic and time are of all runs."""
    unit: str | None = None
    """Cube, Vector, SIMT or AI CPU. None on the generic target, and for views and control flow."""
    needs: list[Need] = field(default_factory=list)
    estimated_microseconds: float | None = None
    bound: str | None = None
    """What limits the estimate: compute or memory."""
    row_band_bytes: int | None = None
    window_bytes: int | None = None
    row_bytes: int | None = None


@dataclass(frozen=True)
class Fusion:
    pattern: str
    nodes: list[str]
    """The first node of each occurrence."""
    saved_bytes: int


@dataclass(frozen=True)
class Totals:
    macs: int | None
    """The most that a run can take. None if a part of it is unknown."""
    macs_least: int
    """With the cheapest branches, the fewest trips and nothing for what is unknown."""
    macs_by_op: dict[str, int]
    """What is known of the costliest run; likewise `bias_adds`."""
    bias_adds: int
    parameters: int
    weight_bytes: int
    weight_types: dict[str, int]
    """Parameters by their stored type."""
    peak_activation_bytes: int | None
    peak_node: str | None
    live_bytes: list[int]
    """At each top-level node."""


@dataclass(frozen=True)
class Audit(Totals, Judgement):
    model: str | None
    target: str
    chip: Chip | None
    opsets: dict[str, int]
    inputs: dict[str, list[int | str | None] | None]
    outputs: dict[str, list[int | str | None] | None]
    memory_limit_bytes: int | None
    dram_bytes: int | None
    estimated_microseconds: float | None
    """The sum over the operators that have an estimate; None where shapes are unknown."""
    findings: list[AuditFinding]
    fusions: list[Fusion]
    operators: list[Operator]
    caveat: str
