"""The checks of a whole model that every target has: structure, shapes, memory and constants."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator

from passgate.analysis.models.chips import Chip
from passgate.analysis.models.costs import Costs
from passgate.analysis.models.fp16 import scan_constants
from passgate.analysis.models.graph import Model, Node, Value
from passgate.analysis.models.result import OVER_LIMIT, AuditFinding, Level
from passgate.analysis.models.sizes import size
from passgate.language import listed, phrase, sentences, t

_DATA_DEPENDENT = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_UNKNOWN_SHAPE = phrase("Unknown Shape")


def structure_findings(model: Model) -> Iterator[AuditFinding]:
    remedy = t("Check the input shapes. If they are right, fix the node or export the model again.")
    for name, problem in model.problems:
        yield AuditFinding("fail", phrase("Invalid Model"), name, problem, remedy)
    if model.missing_files:
        nodes = [node.name for node in model.graph.walk() if any(map(_is_unread, node.inputs))]
        message = t("the model's external data is missing: {}.", listed(model.missing_files))
        yield AuditFinding.of("inconclusive", phrase("Missing Data"), nodes, message, t("Put it beside the model."))


def _is_unread(value: Value | None) -> bool:
    return value is not None and value.constant and value.chunks is None and value.known is None


def unsized_nodes(model: Model) -> list[Node]:
    """Those that make a tensor which is used, and whose size is unknown."""
    nodes = list(model.graph.walk(live=True))
    used = {id(value) for node in nodes for value in node.inputs} | set(map(id, model.graph.outputs))
    used |= {id(value) for node in nodes for graph in node.live_graphs for value in graph.outputs}
    return [node for node in nodes if any(_is_unsized(value) and id(value) in used for value in node.outputs)]


def sample_findings(model: Model) -> Iterator[AuditFinding]:
    label = phrase("Sampled Shape")
    if model.sampled_sizes:
        message = t("the sizes of {} are those of the sample inputs.", listed(model.sampled_sizes))
        yield AuditFinding("warning", label, "", message, t("Bind the largest that you will use."))
    if model.sampled_nodes:
        message = t("the file does not tell its shape, so the figures are those of a run on the sample inputs.")
        remedy = t("Other data may need more, so give the largest sample that you expect. ATC needs dynamic shapes.")
        yield AuditFinding.of("warning", label, model.sampled_nodes, message, remedy)


def shape_findings(model: Model, cost: Costs) -> list[AuditFinding]:
    if model.unbound:
        return [_unbound(model)]
    nodes = list(model.graph.walk(live=True))
    if unknown := unsized_nodes(model):
        message, remedy = _why_unknown(unknown[0], model)
        if unknown[0] in model.graph.nodes and not (model.problems or model.missing_files):
            sample = t("Or give sample inputs to take it from: --inputs, or in a flow dry_run.inputs.")
            remedy = sentences([remedy, model.unsampled or sample])
        return [AuditFinding.of("inconclusive", _UNKNOWN_SHAPE, [node.name for node in unknown], message, remedy)]
    if cost.peak_activation_bytes is None or any(map(_is_unsized, model.graph.inputs)):
        names = [node.name for node in nodes if any(map(_is_unsized, (*node.inputs, *node.outputs)))]
        message, remedy = t("the size of a tensor is unknown, and so is the peak."), t("Export with fixed shapes.")
        return [AuditFinding.of("inconclusive", _UNKNOWN_SHAPE, names, message, remedy)]
    if cost.uncounted:
        message = t("its MACs or its number of rounds cannot be told from the file, so the totals are incomplete.")
        remedy = t("Export with standard operators and a constant trip count, or measure it.")
        return [AuditFinding.of("warning", phrase("Unknown Cost"), cost.uncounted, message, remedy)]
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
    message = t("the inputs have no size for {}, so memory cannot be checked.", listed(model.unbound))
    remedy = t("Bind the largest you will use: {}", flags)
    return AuditFinding.of("inconclusive", _UNKNOWN_SHAPE, nodes[:1], message, remedy)


def _why_unknown(node: Node, model: Model) -> tuple[str, str]:
    if node.op in _DATA_DEPENDENT:
        data, bound = node.operand(0), ""
        if node.op == "NonZero" and data and data.sizes and data.elements:
            bound = t("It takes at most {}.", size(8 * len(data.sizes) * data.elements))
        message = sentences([t("the shape that {} makes is data dependent.", node.op), bound])
        return message, t("Use a mask or TopK of fixed size, or cut the model before this node.")
    message = t("the shape that this {} makes cannot be worked out.", node.op)
    if model.problems or model.missing_files:
        return message, t("Fix the model's other faults first.")
    return message, t("Make the inputs that decide its shape constant, or record the shape in value_info.")


def memory_limit(chip: Chip | None, budget: int | None) -> int | None:
    return min((limit for limit in (budget, chip.memory if chip else None) if limit is not None), default=None)


def memory_findings(cost: Costs, chip: Chip | None, budget: int | None, peak_node: str) -> Iterator[AuditFinding]:
    limit, peak, weights = memory_limit(chip, budget), cost.peak_activation_bytes, cost.weight_bytes
    if limit is not None and (total := weights + (peak or 0)) > limit:
        need = t("weights of {} and a peak activation of {} need {}", size(weights), size(peak), size(total))
        has = t("the budget is {}", size(limit))
        if chip and limit != budget:
            has = t("{} has only {}", chip.name, size(limit))
        message = t("{}, and {}: {} too much.", need, has, size(total - limit))
        way = t("Lower the batch or input size.") if weights < limit else t("Quantize the weights, or split the model.")
        yield AuditFinding("fail", OVER_LIMIT, peak_node, message, way)
    if chip and limit is None:
        message = t("no figure was found for the memory of {}, so the model's total is not checked.", chip.name)
        way = t("Give your card's with --budget, or in a flow with budget_mib.")
        yield AuditFinding("info", phrase("Memory Unchecked"), peak_node, message, way)
    if chip and chip.l2 and peak and peak > chip.l2:
        message = t("the peak activation of {} is over the {} of L2, so it goes to DRAM.", size(peak), size(chip.l2))
        way = t("A smaller batch may be faster per sample.")
        yield AuditFinding("info", phrase("Cache Spill"), peak_node, message, way)


def constant_findings(model: Model, ascend: bool) -> Iterator[AuditFinding]:
    """ATC casts to fp16 unless it is told not to. Elsewhere the trap waits for a conversion."""
    level: Level = "warning" if ascend else "info"
    when = t("which ATC uses by default") if ascend else t("if you convert the model")
    groups = defaultdict(list)
    for trap in scan_constants(model):
        groups[trap.kind, f"{trap.value:.5g}"].append(trap)
    for (kind, value), traps in groups.items():
        fate, remedy = "0", t("If it guards a division, a root or a logarithm, raise it to 1e-7 or more.")
        if kind == "overflow":
            fate, remedy = t("infinite"), t("Clamp it to +-65504, or keep this node in float32.")
        message = t("{} holds {}, which becomes {} in fp16, {}.", traps[0].name, value, fate, when)
        yield AuditFinding.of(level, phrase("FP16 Range"), [trap.node for trap in traps], message, remedy)
