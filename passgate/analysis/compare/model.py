"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.dumps.model import Operator, Value
from passgate.analysis.replay.dump import Judged
from passgate.analysis.verdicts import Judgement
from passgate.language import phrase, sentences, t

# What judged a tensor: its operator's replay, its arguments, the calls that made it, the golden with a formula for the
# error handed in, the golden with a fixed tolerance, or statistics.
Method = Literal["replay", "arguments", "calls", "formula", "tolerance", "statistics"]
_METHODS = phrase("replay"), phrase("arguments"), phrase("calls")
_GOLDEN_METHODS = phrase("formula"), phrase("tolerance"), phrase("statistics")


@dataclass(frozen=True, kw_only=True)
class Row(Metrics):
    """A pair of tensors. From statistics, the errors are lower bounds and `compared` is 0."""

    name: str
    operator: str | None = None
    role: Literal["output", "input", "parameter"] = "output"
    where: str = ""  # step and rank
    input_error: float = 0.0  # the relative L2 error that its operator was handed
    method: Method = "tolerance"
    own_error: float | None = None  # against its replay, and the most that rounding explains
    own_limit: float | None = None
    paired: bool = True  # if not, the replay stands where the golden does in all its figures
    inherited: bool = False  # wrong because something before it, or inside it, was
    absorbed: bool = False  # it left a type's range, and a later operator such as tanh made that good


@dataclass(frozen=True)
class Divergence:
    """An operator that is wrong, or at which accuracy is lost."""

    name: str
    note: str
    kind: str  # the key of its advice
    where: str = ""
    chain: list[str] = field(default_factory=list)  # from the outermost block down to the operator
    frames: list[str] = field(default_factory=list)
    tensor: Row | None = None


@dataclass(frozen=True)
class Suspect:
    """What a stand-alone test of a blamed operator is made from."""

    entry: Operator
    call: Operator  # the forward call, which for a module may be the only call inside it
    wanted: Value | None = None  # the result that is wrong
    golden: Value | None = None
    judged: Judged | None = None  # a replay that finds it wrong
    limit: float = 0.0  # against the golden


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
    notes: list[str] = field(default_factory=list)  # for the summary of a pass
    suspects: dict[tuple[str, str], Suspect] = field(default_factory=dict)  # by a finding's place and name

    def refuse_nonfinite(self, rows: list[Row]) -> None:
        """A result that is NaN or Inf on both sides proves nothing."""
        if row := next((row for row in rows if row.status == "nonfinite_in_both"), None):
            self.advice.append("nonfinite")
            self.refusals.append(t("{}: {}. Fix the golden first.", row.name, row.note))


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
    methods: dict[str, int]  # how many outputs each judged
    test: str | None  # the stand-alone test that was written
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
