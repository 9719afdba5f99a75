"""Finds each tensor's shape in one pass over the nodes, folding small constants on the way.

Inference over the whole model stops at the first shape that is computed, and copies every weight.
A shape that the file declares is believed only after an operator that has no known definition.
"""

from __future__ import annotations

import functools
import math
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy
import onnx
from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto, TypeProto, helper, numpy_helper

from passgate.analysis.models._control import CONTROL, Body, Fact, named
from passgate.analysis.models._folds import fold
from passgate.analysis.models._misfits import check_fit
from passgate.analysis.models._rules import STANDARD_TWINS, evident
from passgate.analysis.models._stored import SMALL, Store
from passgate.analysis.models._types import code_of, element, is_known, shape_of, tensor, with_sizes
from passgate.analysis.models.graph import ORIGINAL, RANDOM, Graph, Node, Value
from passgate.language import mapped, t

_Scope = ChainMap[str, tuple[Value, Fact]]
Seen = Mapping[str, tuple[str, tuple[int, ...]]]
"""The types and shapes that the main graph's tensors had in a run."""
_Problems = list[tuple[str, str]]
_REFUSALS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError, IndexError)
_POOLS = {"AveragePool", "LpPool", "MaxPool"}
_LITERALS = {"value_float": "float32", "value_int": "int64", "value_string": "object"}


@dataclass(frozen=True)
class _Frame:
    """The graph that is being walked."""

    scope: _Scope
    declared: dict[str, TypeProto]
    problems: _Problems


class Inference:
    def __init__(self, opsets: dict[str, int], store: Store, symbols: dict[str, int], seen: Seen) -> None:
        self._opsets = opsets
        self._imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
        self._store = store
        self._symbols = symbols
        self._seen = seen
        self.problems: _Problems = []
        self.sampled: list[str] = []

    def graph(self, proto: GraphProto, inputs: Mapping[str, TypeProto]) -> Graph:
        body = self._walk(proto, {name: Fact(kind) for name, kind in inputs.items()}, ChainMap(), "")
        self.problems += body.problems
        return body.graph

    def _walk(self, proto: GraphProto, inputs: dict[str, Fact], outer: _Scope, prefix: str) -> Body:
        scope = outer.new_child({name: (named(name, fact), fact) for name, fact in inputs.items()})
        real_inputs = [scope[name][0] for name in inputs]
        stored: dict[str, TensorProto | SparseTensorProto] = {each.name: each for each in proto.initializer}
        stored |= {each.values.name: each for each in proto.sparse_initializer}
        scope.update({name: self._stored(name, each, getattr(each, "doc_string", "")) for name, each in stored.items()})
        declared = {each.name: each.type for each in (*proto.value_info, *proto.output)}
        problems: _Problems = []
        frame = _Frame(scope, declared, problems)
        nodes = [self._node(n, str(n.name) or f"{prefix}{n.op_type}_{at}", frame) for at, n in enumerate(proto.node)]
        outputs = [_find(scope, each.name, str(proto.name) or "graph", problems) for each in proto.output]
        graph = Graph(nodes, real_inputs, [value for value, _ in outputs], [scope[name][0] for name in stored])
        return Body(graph, [fact for _, fact in outputs], problems)

    def _stored(self, name: str, proto: TensorProto | SparseTensorProto, mark: str) -> tuple[Value, Fact]:
        value = self._store.value(name, proto)
        if str(mark).startswith(ORIGINAL):
            value = replace(value, original=mark)
        code = proto.data_type if isinstance(proto, TensorProto) else proto.values.data_type
        return value, Fact(tensor(code, value.shape), True, value.known)

    def _node(self, proto: NodeProto, name: str, frame: _Frame) -> Node:
        scope, problems = frame.scope, frame.problems
        found = [_find(scope, each, name, problems) if each else None for each in proto.input]
        graphs = {each.name: each.g for each in proto.attribute if each.type == AttributeProto.GRAPH}
        attributes = {each.name: self._attribute(name, each) for each in proto.attribute if each.name not in graphs}
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        call = Node(name, proto.op_type, domain, tuple(each[0] if each else None for each in found), (), attributes)
        inputs = [each[1] if each else None for each in found]
        bodies: dict[str, Body] = {}
        if (domain, call.op) == ("", "Constant") and (content := _constant(proto)) is not None:
            made = [self._stored(proto.output[0], content, proto.attribute[0].doc_string)]
        else:
            if graphs:
                facts, bodies = self._nested(proto, call, inputs, graphs, frame)
            else:
                facts = _facts(call, inputs, self._types(proto, call, inputs, frame))
            facts = facts + [Fact(TypeProto())] * (len(proto.output) - len(facts))
            if len(scope.maps) == 2:  # the main graph's, and the empty one around it
                facts = [self._as_seen(name, each, fact) for each, fact in zip(proto.output, facts, strict=False)]
            made = [(named(each, fact), fact) for each, fact in zip(proto.output, facts, strict=False)]
        for value, fact in made:
            if value.name in scope.maps[0]:
                problems.append((name, t("'{}' is made twice", value.name)))
            if value.name:
                scope[value.name] = value, fact
        problems.extend(problem for body in bodies.values() for problem in body.problems)
        outputs = tuple(value if value.name else None for value, _ in made)
        nested = {role: body.graph for role, body in bodies.items()}
        return Node(name, call.op, domain, call.inputs, outputs, attributes, nested, not proto.name)

    def _as_seen(self, node: str, name: str, fact: Fact) -> Fact:
        if name not in self._seen or named(name, fact).nbytes is not None:
            return fact
        dtype, shape = self._seen[name]
        self.sampled.append(node)
        code = code_of(fact.kind) or helper.np_dtype_to_tensor_dtype(numpy.dtype(dtype))
        return Fact(tensor(code, shape), fact.constant)

    def _attribute(self, node: str, proto: AttributeProto) -> Any:
        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return [plain(each) for each in value]
            if isinstance(value, TensorProto | SparseTensorProto):
                return self._store.value(node, value).known
            return value.decode(errors="replace") if isinstance(value, bytes) else value

        return None if proto.ref_attr_name else plain(helper.get_attribute_value(proto))

    def _nested(
        self, proto: NodeProto, call: Node, inputs: list[Fact | None], graphs: dict[str, GraphProto], frame: _Frame
    ) -> tuple[list[Fact], dict[str, Body]]:
        def enter(graph: GraphProto, facts: list[Fact]) -> Body:
            role = next(name for name, each in graphs.items() if each is graph)
            given = dict(zip((each.name for each in graph.input), facts, strict=True))
            return self._walk(graph, given, frame.scope, f"{call.name}/{role}/")

        batched_scan = call.op == "Scan" and self._opsets.get("", 0) < 9
        kinds: list[TypeProto] = []
        if call.domain or call.op not in CONTROL or batched_scan:
            # onnx is not shown the values that the body captures, so its complaints would be false.
            kinds = self._types(proto, call, inputs, replace(frame, problems=[]))
        else:
            try:
                return CONTROL[call.op](inputs, call.attributes, graphs, enter)
            except (LookupError, TypeError, ValueError):
                frame.problems.append((call.name, t("its inputs, attributes and subgraphs make no valid {}", call.op)))
        bodies = {role: enter(graph, [Fact(each.type) for each in graph.input]) for role, graph in graphs.items()}
        return [Fact(kind) for kind in kinds], bodies

    def _types(self, proto: NodeProto, call: Node, inputs: list[Fact | None], frame: _Frame) -> list[TypeProto]:
        version = self._opsets.get(call.domain, 0)
        if call.op in _POOLS and call.attributes.get("ceil_mode"):
            # Runtimes drop a last window that starts in the padding. onnx's inference does so only from opset 22.
            version = max(version, 22)
        schema = _schema(call.op, version, call.domain)
        if call.domain == "com.microsoft" and call.op in STANDARD_TWINS:
            proto, schema = _twin(proto)
        inferred: dict[str, TypeProto] = {}
        if schema and all(is_known(fact.kind) for fact in inputs if fact):
            try:
                inferred = self._infer(schema, _as_run(proto, call), _as_onnx_wants(call, inputs))
                check_fit(schema.name, call, [named(name, Fact(kind)) for name, kind in inferred.items()])
                _check_sizes(inferred)
            except _REFUSALS as error:
                frame.problems.append((call.name, mapped(str(error), lambda text: " ".join(text.split()))))
                return []
        ruled = evident(call.domain, call.op, [fact.kind if fact else TypeProto() for fact in inputs], call.attributes)
        kinds = []
        for position, name in enumerate(proto.output):
            options = [inferred.get(name, TypeProto()), *ruled[position : position + 1]]
            if not (schema and schema.has_type_and_shape_inference_function) and name in frame.declared:
                shape = with_sizes(shape_of(kind := frame.declared[name]), self._symbols)
                options.append(kind if shape is None else tensor(code_of(kind), shape))
            best = max(options, key=_certainty)
            code = code_of(options[0])
            kinds.append(tensor(code, shape_of(best)) if code else best)
        return kinds

    def _infer(self, schema: onnx.defs.OpSchema, proto: NodeProto, inputs: list[Fact | None]) -> dict[str, TypeProto]:
        if proto.domain == "ai.onnx":
            proto = NodeProto(op_type=proto.op_type, input=proto.input, output=proto.output, attribute=proto.attribute)
        facts = {name: fact for name, fact in zip(proto.input, inputs, strict=False) if fact}
        data = {name: numpy_helper.from_array(fact.known) for name, fact in facts.items() if fact.known is not None}
        kinds = {name: fact.kind for name, fact in facts.items()}
        return onnx.shape_inference.infer_node_outputs(schema, proto, kinds, data, opset_imports=self._imports)


def _find(scope: _Scope, name: str, reader: str, problems: _Problems) -> tuple[Value, Fact]:
    if name in scope:
        return scope[name]
    problems.append((reader, t("it needs '{}', which no input, weight or earlier node provides", name)))
    return named(name, Fact(TypeProto())), Fact(TypeProto())


@functools.cache
def _schema(op: str, version: int, domain: str) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op, version, domain)
    except onnx.defs.SchemaError:
        return None


def _twin(proto: NodeProto) -> tuple[NodeProto, onnx.defs.OpSchema]:
    op, inputs = STANDARD_TWINS[proto.op_type]
    schema = onnx.defs.get_schema(op)
    attributes = [each for each in proto.attribute if each.name in schema.attributes]
    return NodeProto(op_type=op, input=proto.input[:inputs], output=proto.output, attribute=attributes), schema


def _constant(proto: NodeProto) -> TensorProto | SparseTensorProto | None:
    if len(proto.attribute) != 1 or len(proto.output) != 1 or proto.attribute[0].ref_attr_name:
        return None
    content = helper.get_attribute_value(proto.attribute[0])
    if isinstance(content, TensorProto | SparseTensorProto):
        return content
    dtype = _LITERALS.get(proto.attribute[0].name.removesuffix("s"))
    return numpy_helper.from_array(numpy.array(content, dtype)) if dtype else None


def _as_run(proto: NodeProto, call: Node) -> NodeProto:
    """Restates a node that onnx's inference would take otherwise than runtimes do."""
    if call.op == "Einsum":  # one tensor may be two operands, each stretched in its own way
        names = [f"operand_{index}" for index in range(len(proto.input))]
        return NodeProto(op_type=proto.op_type, input=names, output=proto.output, attribute=proto.attribute)
    # With SAME padding, runtimes take output_padding out of the pads. onnx's inference adds it to the output.
    same = call.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")
    if call.op != "ConvTranspose" or not same or "output_shape" in call.attributes:
        return proto
    kernel = call.inputs[1].sizes if call.inputs[1] else None
    extra = call.attributes.get("output_padding")
    if not extra or not kernel:
        return proto
    ones = [1] * len(extra)
    axes = zip(kernel[2:], *(call.attributes.get(key) or ones for key in ("strides", "dilations")), extra, strict=True)
    # Pads are never negative, so a kernel that is shorter than its stride keeps as much as fills the gap.
    kept = [min(more, max(0, stride - (side - 1) * dilation - 1)) for side, stride, dilation, more in axes]
    attributes = [each for each in proto.attribute if each.name != "output_padding"]
    attributes.append(helper.make_attribute("output_padding", kept))
    return NodeProto(op_type=proto.op_type, input=proto.input, output=proto.output, attribute=attributes)


def _as_onnx_wants(call: Node, inputs: list[Fact | None]) -> list[Fact | None]:
    """Restates inputs that runtimes accept and onnx's inference refuses, or takes otherwise."""
    if call.op in ("Resize", "Upsample"):
        return [_as_multiplied(call, fact) if at == min(len(inputs) - 1, 2) else fact for at, fact in enumerate(inputs)]
    if call.op == "Einsum":
        return _as_broadcast(call, inputs)
    if call.op == "Range":
        return [
            Fact(tensor(code_of(fact.kind), ()), fact.constant, None if fact.known is None else fact.known.reshape(()))
            if fact and shape_of(fact.kind) == (1,)
            else fact
            for fact in inputs
        ]
    if call.op == "Pad" and len(inputs) == 4 and (axes := inputs[3]) and axes.known is not None:
        return [*inputs[:3], Fact(tensor(TensorProto.INT64, axes.known.shape), True, axes.known.astype(numpy.int64))]
    return inputs


def _as_broadcast(call: Node, inputs: list[Fact | None]) -> list[Fact | None]:
    """Runtimes stretch a named axis of size 1. onnx's inference takes the first size that it meets."""
    terms = re.sub(r"\s", "", call.attributes.get("equation", "")).partition("->")[0].split(",")
    if len(terms) != len(inputs):
        return inputs
    operands = []
    for term, fact in zip(terms, inputs, strict=True):
        shape = shape_of(fact.kind) if fact else None
        letters = term.replace("...", "." * (len(shape or ()) - len(term) + 3))
        if not fact or shape is None or len(letters) != len(shape):
            return inputs
        operands.append((fact, list(zip(letters, shape, strict=True))))
    sizes: dict[str, int | str | None] = {}
    for letter, size in (axis for _, axes in operands for axis in axes if axis[0] != "." and axis[1] != 1):
        if not isinstance(known := sizes.get(letter), int):
            sizes[letter] = size
        elif isinstance(size, int) and size != known:
            raise ValueError(t("its axis '{}' has the sizes {} and {}", letter, known, size))
    return [
        Fact(tensor(code_of(fact.kind), [sizes.get(letter, size) for letter, size in axes])) for fact, axes in operands
    ]


def _as_multiplied(call: Node, scales: Fact | None) -> Fact | None:
    """Runtimes multiply in float32, where 10 x 0.7 is 7. onnx's inference does so in float64, and gets 6."""
    sizes = call.inputs[0].sizes if call.inputs[0] else None
    if not sizes or not scales or scales.known is None:
        return scales
    scaled = numpy.array([sizes[axis] for axis in call.attributes.get("axes") or range(len(sizes))])
    if (scales.known.shape, scales.known.dtype) != (scaled.shape, numpy.float32):
        return scales
    with numpy.errstate(all="ignore"):
        short = numpy.floor(scaled * scales.known.astype(float)) < numpy.floor(scaled.astype("float32") * scales.known)
        raised = numpy.nextafter(scales.known, numpy.float32("inf"))
    return Fact(scales.kind, True, numpy.where(short, raised, scales.known))


def _certainty(kind: TypeProto) -> tuple[bool, int, bool]:
    shape = shape_of(kind)
    return shape is not None, sum(isinstance(size, int) for size in shape or ()), is_known(kind)


def _check_sizes(inferred: dict[str, TypeProto]) -> None:
    for name, kind in inferred.items():
        if any(size.dim_value < 0 for size in kind.tensor_type.shape.dim):
            raise ValueError(t("its input is too small: '{}' would have a negative size", name))


def _facts(call: Node, inputs: list[Fact | None], kinds: list[TypeProto]) -> list[Fact]:
    """Adds to the outputs' types whether they are constant, and the content of small ones."""
    if (call.domain, call.op) == ("", "CastLike"):  # it takes only a type from its second input
        inputs = inputs[:1]
    given = [fact for fact in inputs if fact]
    if not call.domain and call.op in ("Shape", "Size") and kinds and call.inputs and call.inputs[0]:
        return [_measured(call, call.inputs[0], kinds[0])]
    if not given or call.op in RANDOM or not all(fact.constant for fact in given):
        return [Fact(kind) for kind in kinds]
    facts = []
    start = 0
    for kind in kinds:
        sizes, dtype = named("", Fact(kind)).sizes, element(code_of(kind))[0]
        known = None
        if not call.domain and dtype and sizes is not None and math.prod(sizes) <= SMALL:
            if call.op != "Split":
                known = fold(call.op, call.attributes, list(call.inputs[: len(inputs)]), dtype, sizes)
            elif given[0].known is not None:
                axis = call.attributes.get("axis", 0)
                known = given[0].known.take(range(start, start + sizes[axis]), axis)
                start += sizes[axis]
        facts.append(Fact(kind, True, known))
    return facts


def _measured(call: Node, value: Value, kind: TypeProto) -> Fact:
    content: Any = value.elements
    if call.op == "Shape" and value.shape is not None:
        part = value.shape[call.attributes.get("start") : call.attributes.get("end")]
        content = part if all(isinstance(size, int) for size in part) else None
    if content is None or (call.op == "Size" and content >= 2**63):
        return Fact(kind)
    known = numpy.array(content, numpy.int64)
    return Fact(tensor(TensorProto.INT64, known.shape), True, known)
