"""Whether a file is a well-formed ONNX model, and which other files belong to it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import onnx

from passgate.analysis.models._knowledge import knowledge


def stored_tensors(nodes_of: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.TensorProto]:
    yield from getattr(nodes_of, "initializer", ())
    for attribute in (attribute for node in nodes_of.node for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors) if attribute.HasField("t") else attribute.tensors
        for graph in (attribute.g, *attribute.graphs):
            yield from stored_tensors(graph)


def _nodes(part: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in part.node:
        yield node
        for graph in (graph for attribute in node.attribute for graph in (attribute.g, *attribute.graphs)):
            yield from _nodes(graph)


def external_files(path: Path) -> list[str]:
    """Relative to the model's folder. The model must have been read once, which checks that they lie in it."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    tensors = (tensor for part in (model.graph, *model.functions) for tensor in stored_tensors(part))
    return sorted({entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"})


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
    parts: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
    vendor = {op for op in knowledge().vendor if not onnx.defs.has(op)}
    own = [node for part in parts for node in _nodes(part) if node.op_type in vendor and not node.domain]
    if not own:
        return path
    for node in own:
        node.domain = "passgate.atc"
    for opsets in (model.opset_import, *(function.opset_import for function in model.functions)):
        opsets.add(domain="passgate.atc", version=1)
    for entry in (entry for part in parts for tensor in stored_tensors(part) for entry in tensor.external_data):
        if entry.key == "location":  # with no path, the checker looks in the current folder for all but these
            entry.value = "#elsewhere"
    return model
