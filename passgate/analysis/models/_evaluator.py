"""Runs a model on the CPU, each node in fp16 or in fp32, and again from where something has changed.

A node in fp16 rounds what it reads and what it writes, and computes in fp32 between the two, as kernels do. So every
float tensor is held as float32. ONNX's reference operators do the computing: onnxruntime's CPU provider does not round
between nodes, and so hides the overflows that are looked for here.
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from passgate.analysis.models._kernels import KERNELS
from passgate.analysis.models._retype import retype
from passgate.analysis.models.graph import RANDOM, Model
from passgate.analysis.models.read import read_proto
from passgate.analysis.models.structure import all_nodes, external_files
from passgate.language import listed, t

MAX_BYTES = 1 << 30
FP16_MAX = 65504.0
Tensors = dict[str, Any]
Narrow = Callable[[str, Any], Any]
"""What a node that is not kept in fp32 makes of a float tensor that it reads or writes."""

# These read a tensor's shape or type, and none of its values.
_BLIND = {"Shape": 0, "Size": 0, "RandomNormalLike": 0, "RandomUniformLike": 0, "EyeLike": 0, "CastLike": 1}


def is_float(value: Any) -> bool:
    return isinstance(value, numpy.ndarray) and value.dtype.kind == "f"


def to_fp16(array: NDArray[Any]) -> NDArray[Any]:
    with numpy.errstate(all="ignore"):
        return array.astype(numpy.float16).astype(numpy.float32)


class Fp16:
    """Rounds each tensor once."""

    def __init__(self, stored: Collection[str], limit: float = FP16_MAX, clamp: bool = False) -> None:
        """A value beyond `limit` overflows, unless the model stores it. With `clamp`, one that it stores never does."""
        self._stored, self._limit, self._clamp = stored, limit, clamp
        self._done: dict[str, tuple[Any, Any]] = {}

    def __call__(self, name: str, array: Any) -> Any:
        source, rounded = self._done.get(name, (None, None))
        if array is not source and array is not rounded:
            stored = name in self._stored
            rounded = to_fp16(numpy.asarray(array.clip(-FP16_MAX, FP16_MAX)) if stored and self._clamp else array)
            if self._limit < FP16_MAX and not stored:
                rounded[abs(rounded) > self._limit] *= numpy.inf
            self._done[name] = array, rounded
        return rounded

    def but(self, limit: float = FP16_MAX, clamp: bool = False) -> Fp16:
        """Another, which shares the rounded weights."""
        other = Fp16(self._stored, limit, clamp)
        weights = {name: pair for name, pair in self._done.items() if name in self._stored}
        other._done = {name: pair for name, pair in weights.items() if numpy.isfinite(pair[1]).all()}
        return other


@dataclass(frozen=True)
class Step:
    name: str
    op: str
    inputs: list[str]
    """With those that its subgraphs take from outside, after its own."""
    outputs: list[str]
    exact: Collection[str]
    """The tensors that it never rounds."""
    wide: Callable[[list[Any]], Any]
    half: Callable[[list[Any]], Any]
    """The same, but its subgraphs round after each of their nodes."""


class Stopped(Exception):
    """A run that did not reach its end, with the tensors that it made."""

    def __init__(self, node: str, cause: str, tensors: Tensors) -> None:
        super().__init__(t("{}: {}", node, cause) if node else cause)
        self.tensors = tensors


class Evaluator:
    def __init__(self, model: Model, feed: Mapping[str, NDArray[Any]]) -> None:
        """Raises Stopped."""
        assert model.path
        if model.missing_files:
            raise Stopped("", t("the model's external data is missing: {}.", listed(model.missing_files)), {})
        if (size := stored_bytes(model)) > MAX_BYTES:
            raise Stopped("", too_large(size), {})
        proto = read_proto(model.path)
        graph, self.steps = proto.graph, list[Step]()
        # Resize's scales decide a shape, and are no data.
        scales = {name for node in graph.node if node.op_type in ("Resize", "Upsample") for name in node.input[1:]}
        try:
            with _quiet():
                onnx.load_external_data_for_model(proto, str(model.path.parent))
                retype(proto, "float32")
                _fix_seeds(proto)
                self._start: Tensors = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
                for node, known in zip(graph.node, model.graph.nodes, strict=True):
                    self.steps.append(_step(node, known.name, model.opsets, scales))
        except Exception as error:  # such as for an operator that the evaluator lacks
            raise Stopped("", _cause(error), {}) from error
        self.stored = {*self._start, *(node.output[0] for node in graph.node if node.op_type == "Constant")}
        self._start |= {name: x.astype("float32") if "float" in x.dtype.name else x for name, x in feed.items()}
        self._start[""] = None
        self.inputs, self.outputs = list(feed), [each.name for each in graph.output]
        self.makers = {name: index for index, step in enumerate(self.steps) for name in step.outputs if name}
        self.readers: defaultdict[str, list[int]] = defaultdict(list)
        for index, step in enumerate(self.steps):
            for name in set(step.inputs).difference(step.exact):
                self.readers[name].append(index)

    def run(
        self,
        narrow: Narrow | None = None,
        keep: Collection[int] = (),
        before: Tensors | None = None,
        redo: Collection[int] = (),
        sound: Callable[[str, Any], bool] | None = None,
    ) -> Tensors:
        """Every tensor. Given those of an earlier run, only the nodes in `redo` and what they change are run.

        Raises Stopped if a node cannot be run, or makes a tensor that is not `sound`.
        """
        tensors, changed = dict(before or self._start), set[str]()
        size = 0
        with _quiet():
            for index, step in enumerate(self.steps):
                if before and index not in redo and changed.isdisjoint(step.inputs):
                    continue
                for name, value in self.compute(step, tensors, None if index in keep else narrow).items():
                    if not before or not _same(value, before[name]):
                        tensors[name] = value
                        changed.add(name)
                        size += getattr(value, "nbytes", 0)
                        if sound and not sound(name, value):
                            raise Stopped(step.name, name, tensors)
                if size > MAX_BYTES:  # the file does not tell the size of a tensor that depends on the data
                    raise Stopped(step.name, too_large(size), tensors)
        return tensors

    def shapes(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """Each tensor's type and shape in fp32. A tensor is dropped after its last use."""
        last = {name: index for index, step in enumerate(self.steps) for name in step.inputs}
        tensors, found = dict(self._start), dict[str, tuple[str, tuple[int, ...]]]()
        with _quiet():
            for index, step in enumerate(self.steps):
                tensors |= (made := self.compute(step, tensors, None))
                found |= {name: (x.dtype.name, x.shape) for name, x in made.items() if isinstance(x, numpy.ndarray)}
                for name in {*step.inputs, *made}:
                    if name and last.get(name, index) == index:
                        del tensors[name]
        return found

    def compute(self, step: Step, tensors: Tensors, narrow: Narrow | None) -> Tensors:
        def seen(name: str, value: Any) -> Any:
            return narrow(name, value) if narrow and is_float(value) and name not in step.exact else value

        run = step.half if isinstance(narrow, Fp16) else step.wide
        try:
            with numpy.errstate(all="ignore"):
                results = run([seen(name, tensors[name]) for name in step.inputs])
                return {name: seen(name, value) for name, value in zip(step.outputs, results, strict=False) if name}
        except Exception as error:  # the evaluator's operators raise whatever numpy does
            raise Stopped(step.name, _cause(error), tensors) from error


def _same(one: Any, other: Any) -> bool:
    arrays = isinstance(one, numpy.ndarray) and isinstance(other, numpy.ndarray)
    return arrays and numpy.array_equal(one, other)


@contextmanager
def _quiet() -> Iterator[None]:
    with numpy.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def stored_bytes(model: Model) -> int:
    assert model.path
    files = model.path, *(model.path.parent / name for name in external_files(model.path))
    return sum(file.stat().st_size for file in files if file.exists())


def too_large(size: int) -> str:
    return t("its tensors take {:.1f} GiB, over the limit of {} GiB.", size / 2**30, MAX_BYTES >> 30)


def _fix_seeds(proto: onnx.ModelProto) -> None:
    """Every run must draw the same numbers."""
    for number, node in enumerate(all_nodes(proto)):
        if node.op_type in RANDOM and all(each.name != "seed" for each in node.attribute):
            node.attribute.append(helper.make_attribute("seed", float(number)))


class _Rounding(ReferenceEvaluator):
    """ONNX's evaluator makes one of its own class for each subgraph."""

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        for operator in self.rt_nodes_:
            if operator.op_type != "Constant":
                operator.run = _rounding(operator.run, 1 if operator.op_type in ("Resize", "Upsample") else None)


def _rounding(run: Callable[..., Any], data: int | None) -> Callable[..., Any]:
    def rounded(values: tuple[Any, ...], count: int | None = None) -> tuple[Any, ...]:
        first = tuple(to_fp16(value) if is_float(value) else value for value in values[:count])
        return first + values[len(first) :]

    return lambda *inputs, **named: rounded(run(*rounded(inputs, data), **named))


def _captured(node: onnx.NodeProto) -> list[str]:
    names: dict[str, None] = {}
    for graph in (each.g for each in node.attribute if each.HasField("g")):
        own = {"", *(each.name for each in (*graph.input, *graph.initializer))}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in (*inner.input, *_captured(inner))]
        names |= dict.fromkeys(name for name in (*read, *(each.name for each in graph.output)) if name not in own)
    return list(names)


def _step(node: onnx.NodeProto, name: str, opsets: dict[str, int], scales: set[str]) -> Step:
    graph, count, captured = helper.make_graph([node], name, [], []), len(node.input), _captured(node)

    def runner(kind: type[ReferenceEvaluator]) -> Callable[[list[Any]], Any]:
        (operator,) = kind(graph, opsets=opsets, new_ops=KERNELS).rt_nodes_
        if not operator.need_context():
            return lambda values: operator.run(*values)
        return lambda values: operator.run(*values[:count], context=dict(zip(captured, values[count:], strict=True)))

    wide = runner(ReferenceEvaluator)
    half = runner(_Rounding) if any(each.HasField("g") for each in node.attribute) else wide
    exact = scales.intersection([*node.input, *node.output])
    if node.op_type == "Constant":  # as with a weight, it is the reader that rounds
        exact.update(node.output)
    if node.op_type in _BLIND:
        exact.update(node.input[_BLIND[node.op_type] :][:1])
    return Step(name, node.op_type, [*node.input, *captured], list(node.output), exact, wide, half)
