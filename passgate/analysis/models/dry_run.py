"""Running a model on the CPU in true fp16 and in fp32, holding the one against the other, and curing the difference."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy

from passgate.analysis.compare.metrics import Metrics, measure
from passgate.analysis.models import keep_dtype
from passgate.analysis.models._blame import Escape, beyond, find_escape
from passgate.analysis.models._evaluator import (
    FP16_MAX,
    MAX_BYTES,
    Evaluator,
    Fp16,
    Stopped,
    Tensors,
    stored_bytes,
    too_large,
)
from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models._search import OutOfTime, Search
from passgate.analysis.models.chips import Chip
from passgate.analysis.models.graph import Model
from passgate.analysis.models.samples import Arrays, completed, read_inputs
from passgate.analysis.overflow.advice import advice_on
from passgate.analysis.tensors.tensor import Tensor
from passgate.analysis.verdicts import Judgement, Verdict
from passgate.errors import Inconclusive
from passgate.language import phrase, sentences, t

# A list that only just cures the sample would fail on the next input. So the search leaves room, where it can.
HEADROOM, _TOLERANCE_SHARE = 4.0, 0.5
_UNCHANGED = 2.0**-11
"""An output that moves by less than fp16 rounds it has taken no harm."""


@dataclass(frozen=True)
class Cure:
    nodes: list[str]
    """The lines of the keep-dtype file, with those that were given."""
    operators: dict[str, int]
    """How many of each type."""
    model_nodes: int
    rel_l2: float
    """The largest error of an output, in a whole new run with these nodes in fp32."""
    smallest: bool
    """No single node can be left out, at that margin. False if the time ran out first."""
    has_margin: bool
    summary: str


@dataclass(frozen=True)
class DryRun(Judgement):
    first: str | None = None
    """The first node or input whose value leaves fp16's range and does harm. For a warning, it may do none."""
    first_nan: str | None = None
    outputs: dict[str, Metrics] = field(default_factory=dict)
    seeded: list[str] = field(default_factory=list)
    """The inputs that were made up."""
    kept: list[str] = field(default_factory=list)
    """The nodes that were given to keep in fp32."""
    cure: Cure | None = None


def dry_run(
    model: Model,
    inputs: Path | None = None,
    seed: int = 0,
    tolerance: float = 0.02,
    keep: Sequence[str] = (),
    search_seconds: float = 600,
    headroom: float = HEADROOM,
    chip: Chip | None = None,
) -> DryRun:
    """`tolerance` is the relative L2 error that an output may have, and `keep` the lines of a keep-dtype file.

    A cure leaves in fp16 only values that could grow `headroom` times.
    """
    given = read_inputs(model, inputs) if inputs else {}
    try:
        feed = completed(model, given, seed)
        runs = _Runs(model, feed, tolerance)
    except (Inconclusive, Stopped) as error:
        why = t("ONNX's evaluator cannot run it: {} Give other inputs, or skip the dry run.", error)
        reason = why if isinstance(error, Stopped) else str(error)
        return DryRun("inconclusive", t("the model could not be run"), [reason], [])
    seeded, exact = [name for name in feed if name not in given], runs.measure(runs.wide, tolerance).values()
    if not any(each.elements for each in exact) or any(each.golden_bad for each in exact):
        reason = t("Even in fp32, its outputs are empty, infinite or NaN on these inputs. Give real ones.")
        return DryRun("inconclusive", t("there is no sound fp32 result to compare with"), [reason], [], seeded=seeded)
    result = replace(runs.judge(keep), seeded=seeded, kept=list(keep))
    if result.verdict == "pass" and (zeros := _all_zeros(feed, result)):
        reason = t("Its {} are all zeros, which any precision gets right. Give real inputs.", zeros)
        return replace(result, verdict="inconclusive", summary=t("the {} are all zeros", zeros), reasons=[reason])
    if search_seconds and (result.verdict == "fail" or result.first):
        result = _with_cure(result, runs, headroom, time.monotonic() + search_seconds)
    listed = keep_dtype.nodes_named(model, result.cure.nodes if result.cure else keep)
    matrix = sorted({op for index in listed if (op := model.graph.nodes[index].op) in knowledge().cube})
    if matrix and chip and "float32" not in chip.cube_types:
        why = t("The list has {}, and the Cube of {} has no fp32. Check the result on the chip.", matrix[0], chip.name)
        verdict = "warning" if result.verdict == "pass" else result.verdict
        return replace(result, verdict=verdict, reasons=[*result.reasons, why])
    return result


def _all_zeros(feed: Arrays, result: DryRun) -> str | None:
    if feed and not result.seeded and not any(array.any() for array in feed.values()):
        return t("inputs")
    # An integer 0, such as a class, is a result like any other.
    return None if any(each.golden_norm or each.discrete for each in result.outputs.values()) else t("outputs")


def _worst(outputs: dict[str, Metrics]) -> float:
    return max(each.rel_l2 for each in outputs.values())


def _agree(outputs: dict[str, Metrics]) -> bool:
    """Integers such as an argmax may flip on a near-tie."""
    return all(each.matches or each.discrete for each in outputs.values())


class _Runs:
    """One model's runs on one set of inputs."""

    def __init__(self, model: Model, feed: Arrays, tolerance: float) -> None:
        made = sum(value.nbytes or 0 for node in model.graph.nodes for value in node.outputs if value)
        if (size := stored_bytes(model) + made) > MAX_BYTES:
            way = t("Bind smaller shapes, or skip the dry run.")
            raise Inconclusive(sentences([t("A dry run keeps every tensor, and {}", too_large(size)), way]))
        self.model, self.tolerance = model, tolerance
        self.evaluator = Evaluator(model, feed)
        self.wide = self.evaluator.run()
        self.rounding = Fp16(self.evaluator.stored)

    def measure(self, tensors: Tensors, tolerance: float) -> dict[str, Metrics]:
        names = [name for name in self.evaluator.outputs if isinstance(self.wide.get(name), numpy.ndarray)]
        return {name: measure(Tensor.of(self.wide[name]), Tensor.of(tensors[name]), tolerance) for name in names}

    def escape(self, half: Tensors, rounding: Fp16, keep: Collection[int]) -> Escape | None:
        def unchanged(tensors: Tensors) -> bool:
            same = all(tensors[name] is self.wide[name] for name in self.evaluator.outputs)
            return same or all(each.matches for each in self.measure(tensors, _UNCHANGED).values())

        return find_escape(self.evaluator, self.wide, half, rounding, keep, unchanged)

    def judge(self, names: Sequence[str]) -> DryRun:
        keep, steps = keep_dtype.nodes_named(self.model, names), self.evaluator.steps
        try:
            half = self.evaluator.run(self.rounding, keep)
            outputs = self.measure(half, self.tolerance)
            wrong = {name: each.note for name, each in outputs.items() if not each.matches}
            reasons = [t("The output '{}' is wrong in fp16: {}.", name, note) for name, note in wrong.items()]
        except Stopped as error:
            half, outputs, reasons = error.tensors, {}, [t("It runs in fp32, but in fp16 it stops at {}", error)]
        escape = self.escape(half, self.rounding, keep)
        failed = not outputs or not _agree(outputs) or bool(reasons and escape and escape.harmful)
        if escape and not escape.harmful and reasons:
            escape = None  # it would take the blame for an error that it has no part in
        first, first_nan, advice = None, None, list[str]()
        if escape:
            first, shown, advice = self._blamed(escape, keep)
            first_nan = None if escape.first_nan is None else steps[escape.first_nan].name
            why = phrase("The first value that leaves fp16's range and does harm is made by {}.")
            if not escape.harmful:
                why = phrase("A value made by {} leaves fp16's range, but does no harm on these inputs.")
            nan = t("The first NaN is made by {}.", first_nan) if first_nan else ""
            reasons.insert(0, sentences([t(why, shown), nan]))
        elif failed and not any(each.nan or each.inf for each in outputs.values()):
            reasons.append(t("No overflow in the main graph causes this: look for accuracy that rounding loses."))
        verdict: Verdict = "fail" if failed else "warning" if reasons else "pass"
        if reasons:
            return DryRun(verdict, reasons[0], reasons, advice, first, first_nan, outputs)
        summary = t("fp16 agrees with fp32: the largest relative L2 error of an output is {:.3g}", _worst(outputs))
        summary = t("with {:# node|# nodes} kept in fp32, {}", len(keep), summary) if keep else summary
        return DryRun(verdict, summary, [], [], outputs=outputs)

    def _blamed(self, escape: Escape, keep: Collection[int]) -> tuple[str, str, list[str]]:
        """Its name for scripts and for people, and the advice."""
        step = self.evaluator.steps[escape.step]
        if escape.tensor in self.evaluator.inputs:
            advice = [t("Scale the input to within ±65,504 before it reaches the model.")]
            return f"the input '{escape.tensor}'", t("the input '{}'", escape.tensor), advice  # not a message
        if escape.tensor in self.evaluator.stored:
            return step.name, step.name, [self._on_clamping(escape.tensor, keep)]
        plain = t("Keep this part in fp32, or scale its values to within ±65,504.")
        return step.name, step.name, advice_on(step.op.removeprefix("Reduce")) or [plain]

    def _on_clamping(self, constant: str, keep: Collection[int]) -> str:
        """It is the usual advice for a mask's constant, so a run shows what it would do."""
        rounding = self.rounding.but(clamp=True)
        with suppress(Stopped):
            half = self.evaluator.run(rounding, keep)
            if _agree(self.measure(half, self.tolerance)):
                return t("Clamp '{}' and constants like it to ±65,504: a run shows that this is enough.", constant)
            if (escape := self.escape(half, rounding, keep)) and escape.harmful:
                node = self.evaluator.steps[escape.step].name
                return t("Clamping '{}' to ±65,504 is not enough: {} then leaves fp16's range.", constant, node)
        return t("Clamping '{}' to ±65,504 is not enough.", constant)


def _search(runs: _Runs, given: Collection[int], margin: float | None, deadline: float) -> Search:
    """With a `margin`, a cure leaves that headroom, no overflow but a mask's, and half the tolerance unused."""
    rounding = runs.rounding.but(limit=FP16_MAX / margin) if margin else runs.rounding

    def sound(name: str, value: Any) -> bool:
        places = beyond(runs.wide[name], value)
        return places is None or bool(numpy.isneginf(value[places]).all())

    def cures(half: Tensors, keep: Collection[int]) -> bool:
        outputs = runs.measure(half, runs.tolerance * (_TOLERANCE_SHARE if margin else 1))
        if not margin:
            return all(each.matches for each in outputs.values())
        return _agree(outputs) and not runs.escape(half, rounding, keep)

    return Search(runs.evaluator, rounding, given, cures, sound if margin else None, deadline)


def _with_cure(result: DryRun, runs: _Runs, headroom: float, deadline: float) -> DryRun:
    model, names = runs.model, keep_dtype.atc_names(runs.model)
    given = keep_dtype.nodes_named(model, result.kept)
    candidates, smallest = set(keep_dtype.keepable(model)) - given, True
    for margin in (headroom, None) if result.verdict == "fail" else (headroom,):
        search = _search(runs, given, margin, deadline)
        try:
            search.find(runs.wide, candidates)
        except OutOfTime:
            smallest = False
        if not search.best:
            continue
        chosen = {*result.kept, *(names[index] for index in search.best)}
        lines = [name for name in dict.fromkeys(names) if name in chosen]
        # The search reuses tensors, and narrows the range. The proof is a plain run, from the file's own lines.
        if (proof := runs.judge(lines)).verdict != "fail":
            return replace(result, cure=_cure(model, lines, _worst(proof.outputs), smallest, bool(margin)))
    why = t("No list of nodes to keep in fp32 cures this. If the model is stored in fp16, export it in fp32.")
    late = t("The time ran out before a cure was found. Raise dry_run.search_time.")
    return replace(result, advice=[*result.advice, why if smallest else late])


def _cure(model: Model, lines: list[str], error: float, smallest: bool, margin: bool) -> Cure:
    operators = Counter(model.graph.nodes[index].op for index in sorted(keep_dtype.nodes_named(model, lines)))
    count, total = operators.total(), len(model.graph.nodes)
    cures = phrase("Keeping {:,} of {:,} nodes ({:.1%}) in fp32 cures it: a run then has a relative L2 of {:.3g}.")
    notes = [
        t(cures, count, total, count / total, error),
        "" if smallest else t("The list may be longer than it need be. Raise dry_run.search_time."),
        t("Other inputs may need more nodes.") if margin else t("It leaves no margin, so try it on other inputs."),
    ]
    return Cure(lines, dict(operators.most_common()), total, error, smallest, margin, sentences(notes))
