"""Turns an ONNX file into the model that the audit works on, and refuses what is no model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import onnx
import onnx.inliner

from passgate.analysis.models._stored import Store
from passgate.analysis.models.bindings import bind
from passgate.analysis.models.graph import ORIGINAL, Model
from passgate.analysis.models.shapes import Inference, Seen
from passgate.analysis.models.structure import all_nodes
from passgate.errors import InputError
from passgate.language import sentences, t

_PROTOBUF_LIMIT = 2**31
_LFS_POINTER = b"version https://git-lfs"


def read_model(
    path: Path, input_shapes: Mapping[str, Sequence[int]] = {}, dims: Mapping[str, int] = {}, seen: Seen | None = None
) -> Model:
    """`input_shapes` gives whole inputs their shapes, and `dims` gives symbolic dimensions their sizes."""
    return from_proto(_load(path), input_shapes, dims, path, seen)


def read_proto(path: Path) -> onnx.ModelProto:
    """With the nodes that `read_model` gives, in the same order. External data is not loaded."""
    return _prepared(_load(path), str(path))


def from_proto(
    proto: onnx.ModelProto,
    input_shapes: Mapping[str, Sequence[int]] = {},
    dims: Mapping[str, int] = {},
    path: Path | None = None,
    seen: Seen | None = None,
) -> Model:
    """`proto` is left as it is. External data is looked for beside `path`."""
    label = str(path or t("The model"))
    proto = _prepared(proto, label)
    opsets = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in proto.opset_import}
    inputs, symbols, unbound = bind(proto.graph, input_shapes, dims, label)
    store = Store(path, label)
    inference = Inference(opsets, store, symbols, seen or {})
    graph = inference.graph(proto.graph, inputs)
    return Model(path, graph, opsets, unbound, list(store.missing), inference.problems, [], inference.sampled)


def _load(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        why = t("{} is not a file.", path) if path.exists() else t("{} does not exist.", path)
        raise InputError(sentences([why, t("Give the path of an .onnx file.")]))
    if path.stat().st_size >= _PROTOBUF_LIMIT:
        raise InputError(t("{} is over 2 GiB, which no ONNX file can be. Export it with external data.", path))
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. Check its permissions.", path, error.strerror)) from error
    if content.startswith(_LFS_POINTER):
        raise InputError(t("{} is a Git LFS pointer, not an ONNX model. Fetch it with `git lfs pull`.", path))
    refusal = t("{} is not an ONNX model, or is truncated. Copy or export it again.", path)
    try:
        proto = onnx.load_model_from_string(content)
    except Exception as error:  # Its class depends on protobuf's backend.
        raise InputError(refusal) from error
    # The opsets are stored after the graph, so a file that is cut between the two still parses.
    if not proto.HasField("graph") or not proto.opset_import:
        raise InputError(refusal)
    return proto


def _prepared(proto: onnx.ModelProto, label: str) -> onnx.ModelProto:
    """The model with its own functions inlined."""
    if not proto.graph.node:
        raise InputError(t("{} has no nodes. Export it again; a model over 2 GiB needs external data.", label))
    if any(not 0 <= entry.version < 2**31 for entry in proto.opset_import):
        raise InputError(t("{} is damaged: an opset's version is out of range. Export it again.", label))
    for name in _names(proto):
        if isinstance(name, bytes):  # as protobuf gives a string that it cannot decode
            raise InputError(t("{} is damaged: the name {!r} is not UTF-8. Export it again.", label, name))
    if not proto.functions:
        return proto
    try:
        return onnx.inliner.inline_local_functions(_with_defaults(_marked(proto)))
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        why = t("{} has functions that cannot be inlined: {}. Export it without local functions.", label, error)
        raise InputError(why) from error


def _names(proto: onnx.ModelProto) -> Iterator[str | bytes]:
    """Those that the audit looks up: of domains, operators, tensors and dimensions."""
    yield from (entry.domain for entry in proto.opset_import)
    nodes = all_nodes(proto)
    yield from (name for node in nodes for name in (node.domain, node.op_type, *node.input, *node.output))
    for graph in (proto.graph, *(attribute.g for node in nodes for attribute in node.attribute)):
        for value in (*graph.input, *graph.output, *graph.value_info):
            yield from (value.name, *(size.dim_param for size in value.type.tensor_type.shape.dim))


def _marked(original: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which all that may hold a function's constant has a mark of its own."""
    proto = onnx.ModelProto()
    proto.CopyFrom(original)
    holders: list[onnx.AttributeProto | onnx.TensorProto] = [a for f in proto.functions for a in f.attribute_proto]
    holders += [each for node in all_nodes(proto) for a in node.attribute for each in (a, *a.g.initializer)]
    for number, holder in enumerate(holders):
        holder.doc_string = f"{ORIGINAL}{number}"
    return proto


def _with_defaults(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Has each call spell out its function's default attributes, so that inlining keeps them."""
    defaults = {(each.domain, each.name, each.overload): each.attribute_proto for each in proto.functions}
    for node in all_nodes(proto):
        given = {attribute.name for attribute in node.attribute}
        wanted = defaults.get((node.domain, node.op_type, node.overload), ())
        node.attribute.extend(attribute for attribute in wanted if attribute.name not in given)
    return proto
