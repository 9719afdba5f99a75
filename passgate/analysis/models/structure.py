"""Whether a file is a well-formed ONNX model, and which other files belong to it."""

from __future__ import annotations

from pathlib import Path

import onnx

from passgate.analysis.models._knowledge import knowledge


def all_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Those of its functions and subgraphs too."""
    nodes = [node for part in (model.graph, *model.functions) for node in part.node]
    for node in nodes:  # it grows meanwhile
        nodes += [inner for each in node.attribute for graph in (each.g, *each.graphs) for inner in graph.node]
    return nodes


def _locations(model: onnx.ModelProto) -> list[onnx.StringStringEntryProto]:
    """Where the stored tensors say that their external data is."""
    attributes = [attribute for node in all_nodes(model) for attribute in node.attribute]
    graphs = [model.graph, *(graph for each in attributes for graph in (each.g, *each.graphs))]
    tensors = [tensor for each in attributes for tensor in (each.t, *each.tensors)]
    tensors += [tensor for graph in graphs for tensor in graph.initializer]
    return [entry for tensor in tensors for entry in tensor.external_data if entry.key == "location"]


def external_files(path: Path) -> list[str]:
    """Relative to the model's folder. The model must have been read once, which checks that they lie in it."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    return sorted({entry.value for entry in _locations(model)})


def malformation(path: Path) -> str | None:
    """What ONNX's own checker objects to, other than ATC's own operators."""
    try:
        onnx.checker.check_model(_checkable(path))
    except onnx.checker.ValidationError as error:
        return " ".join(str(error).split())
    return None


def _checkable(path: Path) -> onnx.ModelProto | Path:
    """ATC wants its own operators in the standard domain, and the checker takes them only in another."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    vendor = {op for op in knowledge().vendor if not onnx.defs.has(op)}
    own = [node for node in all_nodes(model) if node.op_type in vendor and not node.domain]
    if not own:
        return path
    for node in own:
        node.domain = "passgate.atc"
    for opsets in (model.opset_import, *(function.opset_import for function in model.functions)):
        opsets.add(domain="passgate.atc", version=1)
    for entry in _locations(model):  # with no path, the checker looks in the current folder for all but these
        entry.value = "#elsewhere"
    return model
