"""The checks of a whole model that every target has: structure, shapes, memory and constants."""

from __future__ import annotations

import shlex
from collections import defaultdict

from passgate.analysis.models.chips import Chip
from passgate.analysis.models.costs import Costs
from passgate.analysis.models.fp16 import scan_constants
from passgate.analysis.models.graph import Model, Node, Value
from passgate.analysis.models.result import AuditFinding, Level
from passgate.analysis.models.sizes import size

_DATA_DEPENDENT = ("Compress", "NonMaxSuppression", "NonZero", "Unique")


def structure_findings(model: Model) -> list[AuditFinding]:
    remedy = "Check the input shapes. If they are right, fix the node or export the model again."
    findings = [AuditFinding("fail", "Invalid Model", node, problem, remedy) for node, problem in model.problems]
    if model.missing_files:
        nodes = [node.name for node in model.graph.walk() if any(map(_is_unread, node.inputs))]
        message = f"the model's external data is missing: {', '.join(model.missing_files)}."
        findings.append(AuditFinding.of("inconclusive", "Missing Data", nodes, message, "Put it beside the model."))
    return findings


def _is_unread(value: Value | None) -> bool:
    return value is not None and value.constant and value.chunks is None and value.known is None


def shape_findings(model: Model, cost: Costs) -> list[AuditFinding]:
    if model.unbound:
        return [_unbound(model)]
    nodes = list(model.graph.walk(live=True))
    used = {id(value) for node in nodes for value in node.inputs} | set(map(id, model.graph.outputs))
    used |= {id(value) for node in nodes for graph in node.live_graphs for value in graph.outputs}
    unknown = [node for node in nodes if any(_is_unsized(value) and id(value) in used for value in node.outputs)]
    if unknown:
        message, remedy = _why_unknown(unknown[0], model)
        return [AuditFinding.of("inconclusive", "Unknown Shape", [node.name for node in unknown], message, remedy)]
    if cost.peak_activation_bytes is None or any(map(_is_unsized, model.graph.inputs)):
        names = [node.name for node in nodes if any(map(_is_unsized, (*node.inputs, *node.outputs)))]
        message, remedy = "the size of a tensor is unknown, and so is the peak.", "Export with tensors of fixed shape."
        return [AuditFinding.of("inconclusive", "Unknown Shape", names, message, remedy)]
    if cost.uncounted:
        message = "its MACs or its number of rounds cannot be told from the file, so the totals are incomplete."
        remedy = "Export with standard operators and a constant trip count, or measure it."
        return [AuditFinding.of("warning", "Unknown Cost", cost.uncounted, message, remedy)]
    return []


def _is_unsized(value: Value | None) -> bool:
    return value is not None and value.nbytes is None


def missing_bindings(model: Model) -> list[str]:
    """As for --input-shape, with SIZE for the user to fill in."""
    if all(name.isidentifier() for name in model.unbound):
        return [f"{name}=SIZE" for name in model.unbound]
    return [
        f"{value.name}:" + ",".join(str(n) if isinstance(n, int) else "SIZE" for n in value.shape or ["SIZE"])
        for value in model.graph.inputs
        if value.sizes is None
    ]


def _unbound(model: Model) -> AuditFinding:
    ids = {id(value) for value in model.graph.inputs if value.sizes is None}
    nodes = [node.name for node in model.graph.walk() if any(id(value) in ids for value in node.inputs)]
    flags = " ".join(f"--input-shape {shlex.quote(word)}" for word in missing_bindings(model))
    message = f"the inputs have no size for {', '.join(model.unbound)}, so memory cannot be checked."
    return AuditFinding.of(
        "inconclusive", "Unknown Shape", nodes[:1], message, f"Bind the largest you will use: {flags}"
    )


def _why_unknown(node: Node, model: Model) -> tuple[str, str]:
    if node.op in _DATA_DEPENDENT:
        data, bound = next(iter(node.inputs), None), ""
        if node.op == "NonZero" and data and data.sizes and data.elements:
            bound = f" It takes at most {size(8 * len(data.sizes) * data.elements)}."
        message = f"the shape that {node.op} makes is data dependent.{bound}"
        return message, "Use a mask or TopK of fixed size, or cut the model before this node."
    message = f"the shape that this {node.op} makes cannot be worked out."
    if model.problems or model.missing_files:
        return message, "Put the model's other faults right first."
    return message, "Make the inputs that decide its shape constant, or record the shape in the model's value_info."


def memory_limit(chip: Chip | None, budget: int | None) -> int | None:
    return min((limit for limit in (budget, chip.memory if chip else None) if limit is not None), default=None)


def memory_findings(cost: Costs, chip: Chip | None, budget: int | None, peak_node: str) -> list[AuditFinding]:
    limit, peak, weights = memory_limit(chip, budget), cost.peak_activation_bytes, cost.weight_bytes
    findings = []
    if limit is not None and (total := weights + (peak or 0)) > limit:
        owner = f"{chip.name} has" if chip and limit != budget else "the budget is"
        message = (
            f"weights of {size(weights)} and a peak activation of {size(peak)} need {size(total)}, "
            f"and {owner} {size(limit)}: {size(total - limit)} too much."
        )
        remedy = "Lower the batch or input size." if weights < limit else "Quantize the weights, or split the model."
        findings.append(AuditFinding("fail", "Memory Limit Exceeded", peak_node, message, remedy))
    if chip and limit is None:
        message = f"no figure was found for the memory of {chip.name}, so the model's total is not checked."
        remedy = "Give your card's with --budget, or in a flow with budget_mib."
        findings.append(AuditFinding("info", "Memory Unchecked", peak_node, message, remedy))
    if chip and chip.l2 and peak and peak > chip.l2:
        message = f"the peak activation of {size(peak)} is more than the {size(chip.l2)} of L2, so it goes to DRAM."
        findings.append(
            AuditFinding("info", "Cache Spill", peak_node, message, "A smaller batch may be faster per sample.")
        )
    return findings


def constant_findings(model: Model, ascend: bool) -> list[AuditFinding]:
    """ATC casts to fp16 unless it is told not to. Elsewhere the trap waits for a conversion."""
    level: Level = "warning" if ascend else "info"
    when = "which ATC uses by default" if ascend else "should you convert the model"
    groups = defaultdict(list)
    for trap in scan_constants(model):
        groups[trap.kind, f"{trap.value:.5g}"].append(trap)
    findings = []
    for (kind, value), traps in groups.items():
        fate, remedy = (
            ("infinite", "Clamp it to +-65504, or keep this node in float32.")
            if kind == "overflow"
            else ("0", "If it guards a division, a root or a logarithm, raise it to 1e-7 or more.")
        )
        message = f"{traps[0].name} holds {value}, which becomes {fate} in fp16, {when}."
        findings.append(AuditFinding.of(level, "FP16 Range", [trap.node for trap in traps], message, remedy))
    return findings
