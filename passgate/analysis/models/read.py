"""Turns an ONNX file into the model that the audit works on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from passgate.analysis.models._stored import Store
from passgate.analysis.models.bindings import bind
from passgate.analysis.models.graph import Model
from passgate.analysis.models.load import load, prepared
from passgate.analysis.models.shapes import Inference


def read_model(path: Path, input_shapes: Mapping[str, Sequence[int]] = {}, dims: Mapping[str, int] = {}) -> Model:
    """`input_shapes` gives whole inputs their shapes, and `dims` gives symbolic dimensions their sizes."""
    return from_proto(load(path), input_shapes, dims, path=path)


def from_proto(
    proto: onnx.ModelProto,
    input_shapes: Mapping[str, Sequence[int]] = {},
    dims: Mapping[str, int] = {},
    path: Path | None = None,
) -> Model:
    """`proto` is left as it is. External data is looked for beside `path`."""
    label = str(path or "The model")
    proto = prepared(proto, label)
    opsets = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in proto.opset_import}
    bound = bind(proto.graph, input_shapes, dims, label)
    store = Store(path, label)
    inference = Inference(opsets, store, bound.symbols)
    graph = inference.graph(proto.graph, bound.inputs)
    return Model(path, graph, opsets, bound.unbound, list(store.missing), inference.problems)
