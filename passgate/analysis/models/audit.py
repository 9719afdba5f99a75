"""Predict from an ONNX file whether it will convert and fit, and where its time will go."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from passgate.analysis.models import checks
from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.bindings import parse_input_shapes
from passgate.analysis.models.chips import Chip, find_chip
from passgate.analysis.models.costs import Costs, NodeCost, costs
from passgate.analysis.models.fusion import fusions, traffic_findings
from passgate.analysis.models.graph import Dimension, Model, Value
from passgate.analysis.models.placement import place
from passgate.analysis.models.read import read_model
from passgate.analysis.models.result import Audit, AuditFinding, Operator
from passgate.analysis.models.sizes import size
from passgate.analysis.models.support import status, support_findings
from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError

__all__ = ["TARGETS", "Audit", "AuditFinding", "audit", "audit_model"]

TARGETS = ("generic", "ascend")
_LEVELS = ("fail", "inconclusive", "warning", "info")
_CAVEAT = "This is a prediction from the file, which no NPU has checked. It says nothing of accuracy."


def audit(
    path: Path,
    target: str = "generic",
    soc: str | None = None,
    input_shapes: Sequence[str] = (),
    budget_bytes: int | None = None,
    chips_file: Path | None = None,
) -> Audit:
    """`input_shapes` are written as for --input-shape."""
    chip = _chip(target, soc, chips_file)
    return _audit(read_model(path, *parse_input_shapes(input_shapes)), chip, budget_bytes)


def audit_model(
    model: Model,
    target: str = "generic",
    soc: str | None = None,
    budget_bytes: int | None = None,
    chips_file: Path | None = None,
) -> Audit:
    """The same of a model that has been read."""
    return _audit(model, _chip(target, soc, chips_file), budget_bytes)


def _chip(target: str, soc: str | None, chips_file: Path | None) -> Chip | None:
    if target not in TARGETS:
        raise InputError(f"'{target}' is not a target. Choose generic or ascend.")
    if target == "generic" and (soc or chips_file):
        raise InputError("the generic target has no chip. Add --target ascend, or leave out --soc and --chips.")
    return find_chip(soc, chips_file) if target == "ascend" else None


def _audit(model: Model, chip: Chip | None, budget: int | None) -> Audit:
    cost, chances, ascend = costs(model), fusions(model), chip is not None
    pairs = [(each.node, _operator(model, each, ascend)) for each in cost.nodes]
    operators = [operator for _, operator in pairs]
    peak_node = cost.peak_node
    findings = [
        *checks.structure_findings(model),
        *checks.shape_findings(model, cost),
        *checks.memory_findings(cost, chip, budget, peak_node or next((each.node for each in operators), "")),
        *support_findings(model, ascend),
        *(place(pairs, chip) if chip else []),
        *checks.constant_findings(model, ascend),
        *traffic_findings(chances, operators),
    ]
    findings.sort(key=lambda finding: _LEVELS.index(finding.level))
    faults = [finding for finding in findings if finding.level != "info"]
    traffic = _total(operator.dram_bytes for operator in operators)
    times = [operator.estimated_microseconds or 0.0 for operator in operators]
    return Audit(
        verdict=_verdict(findings),
        summary=_summary(model, cost, chip, faults),
        reasons=[f"{finding.label} at {finding.where or 'the model'}: {finding.message}" for finding in faults],
        advice=list(dict.fromkeys(finding.remedy for finding in faults)),
        model=str(model.path) if model.path else None,
        target="ascend" if chip else "generic",
        chip=chip,
        opsets=model.opsets,
        inputs={value.name: _shape(value) for value in model.graph.inputs},
        outputs={value.name: _shape(value) for value in model.graph.outputs},
        macs=cost.macs,
        macs_least=cost.macs_least,
        macs_by_op=cost.macs_by_op,
        bias_adds=cost.bias_adds,
        parameters=cost.parameters,
        weight_bytes=cost.weight_bytes,
        weight_types=cost.weight_types,
        peak_activation_bytes=cost.peak_activation_bytes,
        peak_node=peak_node,
        live_bytes=cost.live_bytes,
        memory_limit_bytes=checks.memory_limit(chip, budget),
        dram_bytes=traffic,
        estimated_microseconds=sum(times) if chip and traffic is not None else None,
        findings=findings,
        fusions=chances,
        operators=operators,
        caveat=_CAVEAT,
    )


def _shape(value: Value | None) -> list[Dimension] | None:
    return None if value is None or value.shape is None else list(value.shape)


def _total(counts: Iterable[int | None]) -> int | None:
    listed = list(counts)
    return None if None in listed else sum(filter(None, listed))


def _operator(model: Model, cost: NodeCost, ascend: bool) -> Operator:
    node = cost.node
    once = sum(value.nbytes or 0 for value in node.outputs if value)
    runs = max(cost.written_bytes // once, 1) if once else 1
    read: int | None = cost.read_bytes
    written: int | None = cost.written_bytes
    if node.graphs or node.op in knowledge().views:
        read = written = 0  # a view moves nothing, and a subgraph's nodes are listed themselves
    elif any(value.nbytes is None for value in (*node.inputs, *node.outputs[:1]) if value):
        read = written = None
    traffic = _total([read, written])
    arithmetic = [f"MACs: {cost.arithmetic}"] if cost.macs != 0 and cost.arithmetic else []
    if traffic:
        arithmetic.append(f"DRAM: {read:,} B read + {written:,} B written = {size(traffic)}")
    shape = _shape(next(iter(node.outputs), None))
    return Operator(node.name, node.op, shape, status(model, node, ascend).state, cost.macs, traffic, arithmetic, runs)


def _verdict(findings: list[AuditFinding]) -> Verdict:
    level = findings[0].level if findings else "info"
    return "pass" if level == "info" else level


def _summary(model: Model, cost: Costs, chip: Chip | None, faults: list[AuditFinding]) -> str:
    subject = f"{model.path.name if model.path else 'the model'} on {chip.name if chip else 'the generic target'}"
    macs = "unknown" if cost.macs is None else f"{cost.macs:,}"
    labels = ", ".join(dict.fromkeys(finding.label for finding in faults)) or "no fault found"
    return (
        f"{subject}: {labels}. MACs {macs}, parameters {cost.parameters:,}, "
        f"peak activation {size(cost.peak_activation_bytes)}."
    )
