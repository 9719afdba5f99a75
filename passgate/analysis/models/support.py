"""Whether the target has each operator, at the model's opset."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import onnx.defs

from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.graph import Model, Node
from passgate.analysis.models.result import AuditFinding, Support
from passgate.language import listed, phrase, sentences, t, translated

_UNKNOWN: Support = "no evidence"  # not a message


class Status(NamedTuple):
    state: Support
    message: str = ""
    remedy: str = ""


def statuses(model: Model, ascend: bool) -> dict[tuple[str, str], Status]:
    """By domain and operator."""
    nodes = {(node.domain, node.op): node for node in model.graph.walk()}
    status = _on_ascend if ascend else _in_standard
    return {key: status(node, model.opsets.get(node.domain)) for key, node in nodes.items()}


def _in_standard(node: Node, opset: int | None) -> Status:
    if onnx.defs.has(node.op, opset or 0, node.domain):
        return Status("supported")
    name = f"{node.domain}::{node.op}" if node.domain else node.op
    if onnx.defs.has(node.op, node.domain):
        message = t("{} is not in the ONNX standard at the model's opset, which is {}.", name, opset or t("not stated"))
        return Status(_UNKNOWN, message, t("Check that your runtime has it, or export at a later opset."))
    message = t("{} is not in the ONNX standard, as far as onnx {} knows it.", name, onnx.__version__)
    return Status(_UNKNOWN, message, t("Check that your runtime has it, or export with standard operators."))


def _on_ascend(node: Node, opset: int | None) -> Status:
    known = knowledge()
    (first, last), (promised, _) = known.parsed_opsets, known.promised_opsets
    absent = t("no parser known for {}::{}::{}", node.domain or "ai.onnx", opset, node.op)
    rewrite = t("Rewrite it with other operators, or give ATC a custom one. `atc --mode=3` is ATC's own check.")
    remedy = translated(known.remedies.get(node.op, rewrite))
    if not node.domain:
        if opset is None or not first <= opset <= last:
            return Status("refused", t("{}.", absent), t("Export again at an opset from {} to {}.", promised, last))
        if opset not in (opsets := known.parsers.get(node.op, [opset])):
            message = t("{}; it has one at {}.", absent, listed(opsets))
            return Status("refused", message, t("Export again at opset {}.", opsets[-1]))
        if node.op in known.seen_refused:
            return Status("refused", t("{}, and a user has reported that ATC refuses it.", absent), remedy)
        if node.op in known.parsers or node.op in known.in_manual or node.op in known.vendor:
            return Status("supported")
    return Status(_UNKNOWN, t("{}. Not all parsers are public, so ATC may still take it.", absent), remedy)


def support_findings(model: Model, support: dict[tuple[str, str], Status], ascend: bool) -> list[AuditFinding]:
    """Nodes that fold into constants count too, since ATC parses before it folds."""
    groups: defaultdict[Status, list[str]] = defaultdict(list)
    of_opset = _opset_findings(model) if ascend else []
    refused = any(finding.level == "fail" for finding in of_opset)  # and with it, every standard operator
    for node in model.graph.walk():
        if node.domain or not refused:
            groups[support[node.domain, node.op]].append(node.name)
    findings = [
        AuditFinding.of("fail" if state == "refused" else "warning", phrase("Unsupported Op"), nodes, message, remedy)
        for (state, message, remedy), nodes in groups.items()
        if state != "supported"
    ]
    return of_opset + findings


def _opset_findings(model: Model) -> list[AuditFinding]:
    (low, high), (lowest, _) = knowledge().promised_opsets, knowledge().parsed_opsets
    opset, first = model.opsets.get(""), next((node.name for node in model.graph.walk() if not node.domain), None)
    if low <= (opset or 0) <= high or not first:
        return []
    parsed = lowest <= (opset or 0) < low
    why = t("the model has opset {}, and ATC's manual promises {} to {}.", opset or t("not stated"), low, high)
    message = sentences([why, t("Most of its parsers do register {}.", opset) if parsed else ""])
    remedy = t("Export again at an opset from {} to {}.", low, high)
    return [AuditFinding("warning" if parsed else "fail", phrase("Opset Range"), first, message, remedy)]
