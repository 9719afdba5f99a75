"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.verdicts import Judgement
from passgate.language import sentences, t


@dataclass(frozen=True, kw_only=True)
class Row(Metrics):
    """A pair of tensors. From statistics, the errors are lower bounds and `compared` is 0."""

    name: str
    operator: str | None = None
    role: Literal["output", "input", "parameter"] = "output"
    where: str = ""  # step and rank
    input_error: float = 0.0  # the relative L2 error that its operator was handed
    inherited: bool = False  # wrong because something before it, or inside it, was
    absorbed: bool = False  # it left a type's range, and a later operator such as tanh made that good


@dataclass(frozen=True)
class Divergence:
    """An operator whose inputs agree and whose outputs do not."""

    name: str
    note: str
    kind: str  # the key of its advice
    where: str = ""
    chain: list[str] = field(default_factory=list)  # from the outermost block down to the operator
    frames: list[str] = field(default_factory=list)
    tensor: Row | None = None


@dataclass
class Evidence:
    """What a comparison gathers on its way. Refusals make it inconclusive."""

    rows: list[Row] = field(default_factory=list)
    findings: list[Divergence] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # keys
    only_in_golden: list[str] = field(default_factory=list)
    only_in_actual: list[str] = field(default_factory=list)
    final: str | None = None


@dataclass(frozen=True)
class Comparison(Judgement):
    """Every list is bounded but `tensors`."""

    first: str | None
    first_module: str | None  # the innermost module of the chain
    chain: list[str]
    findings: list[Divergence]  # the lead comes first
    only_in_golden: list[str]
    only_in_actual: list[str]
    final: str | None
    tensor_count: int
    mismatches: int
    elements_compared: int
    shown: list[Row]  # the first wrong tensors, or else the furthest off
    tensors: list[Row]


def kind_of(row: Row) -> str:
    """The key of the advice that fits a wrong tensor."""
    if row.layout:
        return "layout"
    if row.nonfinite_differ or row.saturated:
        return "nonfinite"
    if row.estimated:
        return "statistics"
    return "element" if row.compared and row.max_abs > 10 * row.p99 else "mismatch"


def other_inputs(row: Row, way: str = "") -> str:
    """The refusal for an input that is not the same on both sides."""
    why = t("The two sides' inputs differ by more than rounding, at {}: {}.", row.name, row.note)
    return sentences([why, way or t("Give both the same inputs.")])
