"""Predict from an ONNX file whether it will convert and fit, and where its time will go."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import cast

from passgate.analysis.models import checks
from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.chips import Chip, find_chip
from passgate.analysis.models.costs import Costs, NodeCost, costs
from passgate.analysis.models.fusion import fusions, traffic_findings
from passgate.analysis.models.graph import Dimension, Model, Value
from passgate.analysis.models.placement import place
from passgate.analysis.models.result import Audit, AuditFinding, Operator, Totals
from passgate.analysis.models.sizes import size, working
from passgate.analysis.models.support import Status, statuses, support_findings
from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError
from passgate.language import listed, phrase, sentences, t

TARGETS = ("generic", "ascend")
_LEVELS = (phrase("fail"), phrase("inconclusive"), phrase("warning"), phrase("info"))


def audit_model(
    model: Model, target: str = "generic", soc: str | None = None, budget: int | None = None, chips: Path | None = None
) -> Audit:
    """`budget` is in bytes, and `chips` a file of further chips."""
    if target not in TARGETS:
        raise InputError(t("'{}' is not a target. Choose generic or ascend.", target))
    if target == "generic" and (soc or chips):
        raise InputError(t("the generic target has no chip. Add --target ascend, or leave out --soc and --chips."))
    ascend = target == "ascend"
    chip = find_chip(soc, chips) if ascend else None
    cost, chances, support = costs(model), fusions(model), statuses(model, ascend)
    pairs = [(each.node, _operator(each, support[each.node.domain, each.node.op])) for each in cost.nodes]
    operators = [operator for _, operator in pairs]
    findings = [
        *checks.structure_findings(model),
        *checks.shape_findings(model, cost),
        *checks.sample_findings(model),
        *checks.memory_findings(cost, chip, budget, cost.peak_node or next((each.node for each in operators), "")),
        *support_findings(model, support, ascend),
        *(place(pairs, chip) if chip else []),
        *checks.constant_findings(model, ascend),
        *traffic_findings(chances, operators),
    ]
    findings.sort(key=lambda finding: _LEVELS.index(finding.level))
    faults = [finding for finding in findings if finding.level != "info"]
    traffic = _total(operator.dram_bytes for operator in operators)
    times = [operator.estimated_microseconds or 0.0 for operator in operators]
    return Audit(
        verdict=cast(Verdict, faults[0].level if faults else "pass"),
        summary=_summary(model, cost, chip, faults),
        reasons=[t("{} at {}: {}", t(f.label), f.where or t("the model"), f.message) for f in faults],
        advice=list(dict.fromkeys(finding.remedy for finding in faults)),
        **{each.name: getattr(cost, each.name) for each in fields(Totals)},
        model=str(model.path) if model.path else None,
        target=target,
        chip=chip,
        opsets=model.opsets,
        inputs={value.name: _shape(value) for value in model.graph.inputs},
        outputs={value.name: _shape(value) for value in model.graph.outputs},
        memory_limit_bytes=checks.memory_limit(chip, budget),
        dram_bytes=traffic,
        estimated_microseconds=sum(times) if chip and traffic is not None else None,
        findings=findings,
        fusions=chances,
        operators=operators,
        caveat=t("This is a prediction from the file, which no NPU has checked. It says nothing of accuracy."),
    )


def _shape(value: Value | None) -> list[Dimension] | None:
    return None if value is None or value.shape is None else list(value.shape)


def _total(counts: Iterable[int | None]) -> int | None:
    known = list(counts)
    return None if None in known else sum(filter(None, known))


def _operator(cost: NodeCost, support: Status) -> Operator:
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
    arithmetic = [working(phrase("MACs: {}"), cost.arithmetic)] if cost.macs != 0 and cost.arithmetic else []
    if traffic:
        arithmetic.append(working(phrase("DRAM: {:,} B read + {:,} B written = {}"), read, written, size(traffic)))
    shape = _shape(next(iter(node.outputs), None))
    return Operator(node.name, node.op, shape, support.state, cost.macs, traffic, arithmetic, runs)


def _summary(model: Model, cost: Costs, chip: Chip | None, faults: list[AuditFinding]) -> str:
    name, target = model.path.name if model.path else t("the model"), chip.name if chip else t("the generic target")
    labels = listed(map(t, dict.fromkeys(finding.label for finding in faults))) or t("no fault found")
    macs, peak = t("unknown") if cost.macs is None else f"{cost.macs:,}", size(cost.peak_activation_bytes)
    figures = t("MACs {}, parameters {:,}, peak activation {}.", macs, cost.parameters, peak)
    return sentences([t("{} on {}: {}.", name, target, labels), figures])
