"""Whether a file is a well-formed ONNX model, and which other files belong to it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import onnx


def stored_tensors(nodes_of: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.TensorProto]:
    yield from getattr(nodes_of, "initializer", ())
    for attribute in (attribute for node in nodes_of.node for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors) if attribute.HasField("t") else attribute.tensors
        for graph in (attribute.g, *attribute.graphs):
            yield from stored_tensors(graph)


def external_files(path: Path) -> list[str]:
    """Relative to the model's folder. The model must have been read once, which checks that they lie in it."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    tensors = (tensor for part in (model.graph, *model.functions) for tensor in stored_tensors(part))
    return sorted({entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"})


def malformation(path: Path) -> str | None:
    """What ONNX's own checker objects to."""
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError as error:
        return " ".join(str(error).split())
    return None
