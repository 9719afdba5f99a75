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
from passgate.analysis.verdicts import Verdict
from passgate.errors import Inconclusive, InputError, near_miss

MAX_BYTES = 1 << 30
Tensors = Mapping[str, Any]


@dataclass(frozen=True)
class DryRun:
    verdict: Verdict
    summary: str
    reasons: list[str]
    advice: list[str] = field(default_factory=list)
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
        return DryRun("inconclusive", "the model could not be run", [str(error)])
    result = _judge(proto.graph, list(feed), wide, half, tolerance, seeded)
    if result.verdict == "pass" and (zeros := _all_zeros(feed, result)):
        reason = f"Its {zeros} are all zeros, which any precision gets right. Give real inputs."
        return replace(result, verdict="inconclusive", summary=f"the {zeros} are all zeros", reasons=[reason])
    return result


def _all_zeros(feed: Tensors, result: DryRun) -> str | None:
    if feed and not result.seeded and not any(array.any() for array in feed.values()):
        return "inputs"
    # An integer 0, such as a class, is a result like any other.
    return None if any(each.golden_norm or each.discrete for each in result.outputs.values()) else "outputs"


def _check_size(path: Path, model: Model) -> None:
    if model.missing_files:
        raise Inconclusive(f"The weights in {', '.join(model.missing_files)} are missing. Put them beside the model.")
    stored = sum(file.stat().st_size for file in (path, *(path.parent / name for name in external_files(path))))
    made = sum(value.nbytes or 0 for node in model.graph.nodes for value in node.outputs if value)
    if stored + made > MAX_BYTES:
        raise Inconclusive(
            f"A dry run keeps every tensor, and this model's take {(stored + made) / 2**30:.1f} GiB, over the limit of "
            f"{MAX_BYTES >> 30} GiB. Bind smaller shapes, or skip the dry run."
        )


def _feed(model: Model, inputs: Path | None, seed: int) -> tuple[dict[str, NDArray[Any]], list[str]]:
    wanted = {value.name: value for value in model.graph.inputs}
    given = {name: tensor.load() for name, tensor in read_tensors(inputs).items()} if inputs else {}
    if len(given) == len(wanted) == 1:  # a lone tensor is named after its file
        given = dict(zip(wanted, given.values(), strict=True))
    for name, array in given.items():
        if name not in wanted:
            raise InputError(f"{inputs}: the model has no input '{name}'.{near_miss(name, wanted) or ' Remove it.'}")
        if wanted[name].sizes not in (None, array.shape):
            raise InputError(
                f"{inputs}: '{name}' is {list(array.shape)}, and the model takes {list(wanted[name].shape or ())}. "
                "Save it in that shape, or bind its own in input_shapes."
            )
    chance = numpy.random.default_rng(seed)
    seeded = [name for name in wanted if name not in given]
    with numpy.errstate(all="ignore"):
        feed = {name: array.astype(wanted[name].dtype) for name, array in given.items()}
    for name, array in feed.items():
        if array.dtype.kind in "iu" and (array != given[name]).any():
            raise InputError(f"{inputs}: '{name}' has values that the model's {array.dtype} cannot hold. Fix them.")
    return feed | {name: _made_up(model, wanted[name], chance) for name in seeded}, seeded


def _made_up(model: Model, value: Value, chance: numpy.random.Generator) -> NDArray[Any]:
    if value.sizes is None or value.dtype is None:
        raise Inconclusive(f"The input '{value.name}' has no fixed shape. Bind {', '.join(model.unbound) or 'it'}.")
    if "mask" in value.name.lower():
        return numpy.ones(value.sizes, value.dtype)
    if "float" in value.dtype:
        return numpy.asarray(chance.standard_normal(value.sizes), value.dtype)
    # An index must fit each table that it is looked up in. Of any other integer, 0 and 1 are all that is safe.
    lookups = (node for node in model.graph.nodes if node.op == "Gather" and node.inputs[1] is value)
    rows = [
        table.sizes[node.attributes.get("axis", 0)] for node in lookups if (table := node.inputs[0]) and table.sizes
    ]
    return numpy.asarray(chance.integers(0, min(rows, default=2), value.sizes), value.dtype)


def _evaluate(proto: onnx.ModelProto, feed: Tensors, dtype: str) -> Tensors:
    try:
        with numpy.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            typed = {name: each.astype(dtype) if "float" in each.dtype.name else each for name, each in feed.items()}
            results = ReferenceEvaluator(retyped(proto, dtype)).run(None, typed, intermediate=True)
    except Exception as error:  # the evaluator's operators raise whatever numpy does
        cause = " ".join(str(error).split())[:300]
        raise Inconclusive(
            f"ONNX's evaluator cannot run it: {cause} Give other inputs, or skip the dry run."
        ) from error
    assert isinstance(results, dict)
    return {
        name: numpy.asarray(each) for name, each in results.items() if isinstance(each, numpy.ndarray | numpy.generic)
    }


def _spoilt(name: str, wide: Tensors, half: Tensors) -> NDArray[Any]:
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
        reason = "Even in fp32, its outputs are empty, infinite or NaN on these inputs. Give real ones."
        return DryRun("inconclusive", "there is no sound fp32 result to compare with", [reason], seeded=seeded)

    too_large = {f"the input '{name}'": values for name in inputs if (values := _spoilt(name, wide, half)).size}
    spoilt = too_large | {
        node.name or f"{node.op_type}_{index}": values
        for index, node in enumerate(graph.node)
        if (values := numpy.concatenate([_spoilt(name, wide, half) for name in node.output or [""]])).size
    }
    first = next(iter(spoilt), None)
    first_nan = next((node for node, values in spoilt.items() if numpy.isnan(values).any()), None)
    wrong = {name: each for name, each in outputs.items() if not each.matches}
    reasons = [f"The output '{name}' is wrong in fp16: {each.note}." for name, each in wrong.items()]
    worst = max(each.rel_l2 for each in outputs.values())
    summary = f"fp16 agrees with fp32: the largest relative L2 error of an output is {worst:.3g}"
    # Integers such as an argmax may flip on a near-tie, and -inf that does no harm to the outputs is a mask's.
    failed = any(each.golden_dtype.startswith(("float", "bfloat")) for each in wrong.values())
    suspect = first and (wrong or not all(numpy.isneginf(values).all() for values in spoilt.values()))
    if suspect:
        nan = f", and the first NaN is made by {first_nan}" if first_nan else ""
        reasons.insert(0, f"The first value that leaves fp16's range is made by {first}{nan}.")
    verdict: Verdict = "fail" if failed or (wrong and suspect) else "warning" if reasons else "pass"
    advice = _advice(graph, half) if suspect else []
    if suspect and too_large:
        advice = ["Scale the input to within ±65,504 before it reaches the model."]
    if reasons and not advice:
        advice = ["Clamp constants to ±65,504, or keep the sensitive nodes in fp32 with ATC's precision modes."]
    return DryRun(verdict, reasons[0] if reasons else summary, reasons, advice, first, first_nan, outputs, seeded)


def _advice(graph: onnx.GraphProto, half: Tensors) -> list[str]:
    """What the overflow analysis makes of the fp16 run, which is put to it as a dump of statistics."""

    def items(names: Any) -> list[dict[str, Any]]:
        arrays = (half[name] for name in names if name in half and half[name].size and half[name].dtype.kind == "f")
        return [
            {
                "type": "numpy.ndarray",
                "dtype": str(a.dtype),
                "shape": a.shape,
                "Max": float(a.max()),
                "Min": float(a.min()),
            }
            for a in arrays
        ]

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
