"""Running a model on the CPU in true fp16 and in fp32, and holding the one against the other.

ONNX's reference evaluator does the running because it rounds after every node. onnxruntime's CPU provider computes an
fp16 graph in fp32, and so hides the overflows that are looked for here.
"""

from __future__ import annotations

import json
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy
import onnx
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

from passgate.analysis.compare.metrics import Metrics, measure
from passgate.analysis.models._retype import retyped
from passgate.analysis.models.graph import Model, Value
from passgate.analysis.models.structure import external_files
from passgate.analysis.overflow.find import find_overflow
from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.tensors.tensor import Tensor
from passgate.analysis.verdicts import Judgement, Verdict
from passgate.errors import Inconclusive, InputError, near_miss
from passgate.language import listed, phrase, sentences, t

MAX_BYTES = 1 << 30
Tensors = Mapping[str, Any]


@dataclass(frozen=True)
class DryRun(Judgement):
    first: str | None = None
    """The first node whose fp16 result is infinite or NaN where its fp32 result is finite, or an input that is."""
    first_nan: str | None = None
    outputs: dict[str, Metrics] = field(default_factory=dict)
    seeded: list[str] = field(default_factory=list)
    """The inputs that were made up."""


def dry_run(model: Model, inputs: Path | None = None, seed: int = 0, tolerance: float = 0.02) -> DryRun:
    """`tolerance` is the relative L2 error that an output may have."""
    assert model.path
    try:
        _check_size(model.path, model)
        feed, seeded = _feed(model, inputs, seed)
        proto = onnx.load(model.path, format="protobuf")
        wide, half = _evaluate(proto, feed, "float32"), _evaluate(proto, feed, "float16")
    except Inconclusive as error:
        return DryRun("inconclusive", t("the model could not be run"), [str(error)], [])
    result = _judge(proto.graph, list(feed), wide, half, tolerance, seeded)
    if result.verdict == "pass" and (zeros := _all_zeros(feed, result)):
        reason = t("Its {} are all zeros, which any precision gets right. Give real inputs.", zeros)
        return replace(result, verdict="inconclusive", summary=t("the {} are all zeros", zeros), reasons=[reason])
    return result


def _all_zeros(feed: Tensors, result: DryRun) -> str | None:
    if feed and not result.seeded and not any(array.any() for array in feed.values()):
        return t("inputs")
    # An integer 0, such as a class, is a result like any other.
    return None if any(each.golden_norm or each.discrete for each in result.outputs.values()) else t("outputs")


def _check_size(path: Path, model: Model) -> None:
    if model.missing_files:
        raise Inconclusive(t("The weights in {} are missing. Put them beside the model.", listed(model.missing_files)))
    stored = sum(file.stat().st_size for file in (path, *(path.parent / name for name in external_files(path))))
    made = sum(value.nbytes or 0 for node in model.graph.nodes for value in node.outputs if value)
    if stored + made > MAX_BYTES:
        why = phrase("A dry run keeps every tensor, and this model's take {:.1f} GiB, over the limit of {} GiB.")
        way = t("Bind smaller shapes, or skip the dry run.")
        raise Inconclusive(sentences([t(why, (stored + made) / 2**30, MAX_BYTES >> 30), way]))


def _feed(model: Model, inputs: Path | None, seed: int) -> tuple[dict[str, NDArray[Any]], list[str]]:
    wanted = {value.name: value for value in model.graph.inputs}
    given = {name: tensor.load() for name, tensor in read_tensors(inputs).items()} if inputs else {}
    if len(given) == len(wanted) == 1:  # a lone tensor is named after its file
        given = dict(zip(wanted, given.values(), strict=True))
    for name, array in given.items():
        if name not in wanted:
            hint = near_miss(name, wanted, t("Remove it."))
            raise InputError(t("{}: the model has no input '{}'.", inputs, name) + hint)
        if wanted[name].sizes not in (None, array.shape):
            shapes = list(array.shape), list(wanted[name].shape or ())
            why = t("{}: '{}' is {}, and the model takes {}.", inputs, name, *shapes)
            raise InputError(sentences([why, t("Save it in that shape, or bind its own in input_shapes.")]))
    chance = numpy.random.default_rng(seed)
    seeded = [name for name in wanted if name not in given]
    with numpy.errstate(all="ignore"):
        feed = {name: array.astype(wanted[name].dtype) for name, array in given.items()}
    for name, array in feed.items():
        if array.dtype.kind in "iu" and (array != given[name]).any():
            raise InputError(t("{}: '{}' has values that {} cannot hold. Fix them.", inputs, name, array.dtype))
    return feed | {name: _made_up(model, wanted[name], chance) for name in seeded}, seeded


def _made_up(model: Model, value: Value, chance: numpy.random.Generator) -> NDArray[Any]:
    if value.sizes is None or value.dtype is None:
        names = listed(model.unbound or [value.name])
        raise Inconclusive(t("The input '{}' has no fixed shape. Bind {}.", value.name, names))
    if "mask" in value.name.lower():
        return numpy.ones(value.sizes, value.dtype)
    if "float" in value.dtype:
        return numpy.asarray(chance.standard_normal(value.sizes), value.dtype)
    # An index must fit each table that it is looked up in. Of any other integer, 0 and 1 are all that is safe.
    lookups = (node for node in model.graph.nodes if node.op == "Gather" and node.inputs[1] is value)
    tables = ((node.inputs[0], node.attributes.get("axis", 0)) for node in lookups)
    rows = [table.sizes[axis] for table, axis in tables if table and table.sizes]
    return numpy.asarray(chance.integers(0, min(rows, default=2), value.sizes), value.dtype)


def _evaluate(proto: onnx.ModelProto, feed: Tensors, dtype: str) -> Tensors:
    try:
        with numpy.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            typed = {name: each.astype(dtype) if "float" in each.dtype.name else each for name, each in feed.items()}
            results = ReferenceEvaluator(retyped(proto, dtype)).run(None, typed, intermediate=True)
    except Exception as error:  # the evaluator's operators raise whatever numpy does
        cause = " ".join(str(error).split())[:300]
        why = t("ONNX's evaluator cannot run it: {} Give other inputs, or skip the dry run.", cause)
        raise Inconclusive(why) from error
    assert isinstance(results, dict)
    return {name: numpy.asarray(x) for name, x in results.items() if isinstance(x, numpy.ndarray | numpy.generic)}


def _out_of_range(name: str, wide: Tensors, half: Tensors) -> NDArray[Any]:
    """The fp16 values that are infinite or NaN where fp32's are finite."""
    if name not in half or name not in wide or half[name].dtype.kind != "f" or half[name].shape != wide[name].shape:
        return numpy.empty(0)
    return numpy.atleast_1d(half[name][~numpy.isfinite(half[name]) & numpy.isfinite(wide[name])])


def _judge(
    graph: onnx.GraphProto, inputs: list[str], wide: Tensors, half: Tensors, tolerance: float, seeded: list[str]
) -> DryRun:
    names = [output.name for output in graph.output if output.name in wide and output.name in half]
    outputs = {name: measure(Tensor.of(wide[name]), Tensor.of(half[name]), tolerance) for name in names}
    if not any(each.elements for each in outputs.values()) or any(each.golden_bad for each in outputs.values()):
        reason = t("Even in fp32, its outputs are empty, infinite or NaN on these inputs. Give real ones.")
        return DryRun("inconclusive", t("there is no sound fp32 result to compare with"), [reason], [], seeded=seeded)

    too_large = {f"the input '{n}'": x for n in inputs if (x := _out_of_range(n, wide, half)).size}  # not a message
    bad = too_large | {
        node.name or f"{node.op_type}_{index}": values
        for index, node in enumerate(graph.node)
        if (values := numpy.concatenate([_out_of_range(name, wide, half) for name in node.output or [""]])).size
    }
    first = next(iter(bad), None)
    first_nan = next((node for node, values in bad.items() if numpy.isnan(values).any()), None)
    wrong = {name: each for name, each in outputs.items() if not each.matches}
    reasons = [t("The output '{}' is wrong in fp16: {}.", name, each.note) for name, each in wrong.items()]
    worst = max(each.rel_l2 for each in outputs.values())
    summary = t("fp16 agrees with fp32: the largest relative L2 error of an output is {:.3g}", worst)
    # Integers such as an argmax may flip on a near-tie, and -inf that does no harm to the outputs is a mask's.
    failed = any(each.golden_dtype.startswith(("float", "bfloat")) for each in wrong.values())
    suspect = first and (wrong or not all(numpy.isneginf(values).all() for values in bad.values()))
    if suspect:
        given = [t("the input '{}'", name) for name in inputs if _out_of_range(name, wide, half).size]
        nan = t("The first NaN is made by {}.", first_nan) if first_nan else ""
        why = t("The first value that leaves fp16's range is made by {}.", given[0] if given else first)
        reasons.insert(0, sentences([why, nan]))
    verdict: Verdict = "fail" if failed or (wrong and suspect) else "warning" if reasons else "pass"
    advice = _advice(graph, half) if suspect else []
    if suspect and too_large:
        advice = [t("Scale the input to within ±65,504 before it reaches the model.")]
    if reasons and not advice:
        advice = [t("Clamp constants to ±65,504, or keep the sensitive nodes in fp32 with ATC's precision modes.")]
    return DryRun(verdict, reasons[0] if reasons else summary, reasons, advice, first, first_nan, outputs, seeded)


def _advice(graph: onnx.GraphProto, half: Tensors) -> list[str]:
    """What the overflow analysis makes of the fp16 run, which is put to it as a dump of statistics."""

    def item(array: NDArray[Any]) -> dict[str, Any]:
        ends = {"Max": float(array.max()), "Min": float(array.min())}
        return {"type": "numpy.ndarray", "dtype": str(array.dtype), "shape": array.shape, **ends}

    def items(names: Any) -> list[dict[str, Any]]:
        return [item(half[name]) for name in names if name in half and half[name].size and half[name].dtype.kind == "f"]

    data = {
        f"Onnx.{node.op_type.lower()}.{index}.forward": {"input_args": items(node.input), "output": items(node.output)}
        for index, node in enumerate(graph.node)
        if node.op_type != "Constant"
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "dump.json").write_text(json.dumps({"task": "statistics", "level": "L1", "data": data}))
        found = find_overflow(Path(folder))
    made_by_a_node = found.findings and found.findings[0].kind in ("nan", "inf")
    return found.advice if made_by_a_node else []
