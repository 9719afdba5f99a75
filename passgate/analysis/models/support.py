"""Whether the target has each operator, at the model's opset."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import onnx.defs

from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.graph import Model, Node
from passgate.analysis.models.result import AuditFinding, Support

_REPLACE = "Rewrite it with other operators, or give ATC a custom one. `atc --mode=3` is ATC's own check."


class Status(NamedTuple):
    state: Support
    message: str = ""
    remedy: str = ""


def status(model: Model, node: Node, ascend: bool) -> Status:
    opset = model.opsets.get(node.domain)
    return _on_ascend(node, opset) if ascend else _in_standard(node, opset)


def _in_standard(node: Node, opset: int | None) -> Status:
    if onnx.defs.has(node.op, opset or 0, node.domain):
        return Status("supported")
    name = f"{node.domain}::{node.op}" if node.domain else node.op
    if onnx.defs.has(node.op, node.domain):
        message = f"{name} is not in the ONNX standard at the model's opset, which is {opset or 'not stated'}."
        return Status("no evidence", message, "Check that your runtime has it, or export at a later opset.")
    return Status(
        "no evidence",
        f"{name} is not in the ONNX standard, as far as onnx {onnx.__version__} knows it.",
        "Check that your runtime has it, or export with standard operators.",
    )


def _on_ascend(node: Node, opset: int | None) -> Status:
    known = knowledge()
    (first, last), (promised, _) = known.parsed_opsets, known.promised_opsets
    absent = f"no parser known for {node.domain or 'ai.onnx'}::{opset}::{node.op}"
    remedy = known.remedies.get(node.op, _REPLACE)
    if not node.domain:
        if opset is None or not first <= opset <= last:
            return Status("refused", f"{absent}.", f"Export again at an opset from {promised} to {last}.")
        if opset not in (opsets := known.parsers.get(node.op, [opset])):
            listed = ", ".join(map(str, opsets))
            return Status("refused", f"{absent}; it has one at {listed}.", f"Export again at opset {opsets[-1]}.")
        if node.op in known.seen_refused:
            return Status("refused", f"{absent}, and a user has reported that ATC refuses it.", remedy)
        if node.op in known.parsers or node.op in known.in_manual or node.op in known.vendor:
            return Status("supported")
    return Status("no evidence", f"{absent}. Not all parsers are public, so ATC may still take it.", remedy)


def support_findings(model: Model, ascend: bool) -> list[AuditFinding]:
    """Nodes that fold into constants count too, since ATC parses before it folds."""
    groups: defaultdict[Status, list[str]] = defaultdict(list)
    for node in model.graph.walk():
        groups[status(model, node, ascend)].append(node.name)
    findings = [
        AuditFinding.of("fail" if state == "refused" else "warning", "Unsupported Op", nodes, message, remedy)
        for (state, message, remedy), nodes in groups.items()
        if state != "supported"
    ]
    return _opset_findings(model) + findings if ascend else findings


def _opset_findings(model: Model) -> list[AuditFinding]:
    (low, high), (lowest, _) = knowledge().promised_opsets, knowledge().parsed_opsets
    opset, nodes = model.opsets.get(""), [node.name for node in model.graph.walk() if not node.domain]
    if opset is None or low <= opset <= high or not nodes:
        return []
    parsed = lowest <= opset < low
    message = f"the model has opset {opset}, and ATC's manual promises {low} to {high}."
    message += f" Most of its parsers do register {opset}." * parsed
    remedy = f"Export again at an opset from {low} to {high}."
    return [AuditFinding.of("warning" if parsed else "fail", "Opset Range", nodes[:1], message, remedy)]
