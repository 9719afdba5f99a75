"""Opens an ONNX file without its external weights, and refuses what is no model."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx.inliner

from passgate.errors import InputError

_PROTOBUF_LIMIT = 2**31
ORIGINAL = "passgate-original-"
"""With a number, the doc_string by which the copies of a stored tensor are known after inlining."""
_LFS_POINTER = b"version https://git-lfs"


def load(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of an .onnx file.")
    if path.stat().st_size >= _PROTOBUF_LIMIT:
        raise InputError(f"{path} is over 2 GiB, which no ONNX file can be. Export the model with external data.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
    if content.startswith(_LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, not an ONNX model. Fetch the model with `git lfs pull`.")
    refusal = f"{path} is not an ONNX model, or is truncated. Copy or export it again."
    try:
        proto = onnx.load_model_from_string(content)
    except Exception as error:  # Its class depends on protobuf's backend.
        raise InputError(refusal) from error
    # The opsets are stored after the graph, so a file that is cut between the two still parses.
    if not proto.HasField("graph") or not proto.opset_import:
        raise InputError(refusal)
    return proto


def prepared(proto: onnx.ModelProto, label: str) -> onnx.ModelProto:
    """The model with its own functions inlined."""
    if not proto.graph.node:
        raise InputError(f"{label} has a graph with no nodes. Export it again; a model over 2 GiB needs external data.")
    if any(not 0 <= entry.version < 2**31 for entry in proto.opset_import):
        raise InputError(f"{label} is damaged: an opset's version is out of range. Copy or export it again.")
    for name in _names(proto):
        if isinstance(name, bytes):  # as protobuf gives a string that it cannot decode
            raise InputError(f"{label} is damaged: the name {name!r} is not UTF-8. Copy or export it again.")
    if not proto.functions:
        return proto
    try:
        return onnx.inliner.inline_local_functions(_with_defaults(_marked(proto)))
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(
            f"{label} has functions that cannot be inlined: {error}. Export it without local functions."
        ) from error


def _names(proto: onnx.ModelProto) -> Iterator[str | bytes]:
    """Those that the audit looks up: of domains, operators, tensors and dimensions."""
    yield from (entry.domain for entry in proto.opset_import)
    parts: list[onnx.GraphProto | onnx.FunctionProto] = [proto.graph, *proto.functions]
    while parts:
        part = parts.pop()
        for node in part.node:
            yield from (node.domain, node.op_type, *node.input, *node.output)
            parts.extend(attribute.g for attribute in node.attribute if attribute.HasField("g"))
        if isinstance(part, onnx.GraphProto):
            for value in (*part.input, *part.output, *part.value_info):
                yield from (value.name, *(size.dim_param for size in value.type.tensor_type.shape.dim))


def _marked(original: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which all that may hold a function's constant has a mark of its own."""
    proto = onnx.ModelProto()
    proto.CopyFrom(original)
    holders: list[onnx.AttributeProto | onnx.TensorProto] = [a for f in proto.functions for a in f.attribute_proto]
    nodes = [*proto.graph.node, *(node for function in proto.functions for node in function.node)]
    while nodes:
        for attribute in nodes.pop().attribute:
            holders += [attribute, *attribute.g.initializer]
            nodes.extend(attribute.g.node)
    for number, holder in enumerate(holders):
        holder.doc_string = f"{ORIGINAL}{number}"
    return proto


def _with_defaults(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Has each call spell out its function's default attributes, so that inlining keeps them."""
    defaults = {(each.domain, each.name, each.overload): each.attribute_proto for each in proto.functions}
    nodes = [*proto.graph.node, *(node for function in proto.functions for node in function.node)]
    while nodes:
        node = nodes.pop()
        nodes.extend(inner for attribute in node.attribute for inner in attribute.g.node)
        given = {attribute.name for attribute in node.attribute}
        wanted = defaults.get((node.domain, node.op_type, node.overload), ())
        node.attribute.extend(attribute for attribute in wanted if attribute.name not in given)
    return proto
