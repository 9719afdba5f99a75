"""Where accuracy is lost although every operator is right: by a choice of type."""

from __future__ import annotations

import math
from dataclasses import replace

from passgate.analysis.compare._allowance import rms
from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._rules import api, is_kind, rules
from passgate.analysis.compare._sources import Step
from passgate.analysis.compare.model import Row
from passgate.analysis.compare.tolerance import coarser, default_tolerance
from passgate.analysis.tensors.dtypes import smallest
from passgate.language import clauses, phrase, sentences, t

_LEAST_LOST = 0.02
_SHARE = 4  # an error that is this many times smaller than another does not account for it


def _floats(rows: list[Row]) -> list[Row]:
    return [row for row in rows if not row.discrete and row.compared and math.isfinite(row.rel_l2)]


def _error(rows: list[Row]) -> float:
    return max((row.rel_l2 for row in _floats(rows)), default=0.0)


def _judged(step: Step) -> list[Row]:
    """A tolerance of the user's accepts whatever error it lets through."""
    return [row for row in _floats(step.outputs) if row.method != "tolerance"]


def check_accuracy(ledger: Ledger, finals: list[Row]) -> None:
    """`finals` are the model's last outputs."""
    steps = [step for step in ledger.steps if not step.has_calls and _judged(step)]
    forward = [step for step in steps if step.operator.direction == "forward"]
    # The sum of a right tensor may cancel to any degree, and is often taken just to start the backward pass.
    sums = {step.operator.key for step in forward if api(step.operator) in ("sum", "mean")}
    finals = [row for row in finals if not (row.operator in sums and row.elements == 1 and row.method == "replay")]
    final = max(_floats(finals), key=lambda row: row.rel_l2, default=None)
    if not (final and final.method == "tolerance"):
        _check_angles(ledger, forward)
        if final and not ledger.faulted:
            _check_final(ledger, forward, final)
    if not ledger.faulted:
        _check_gradients(ledger, [step for step in steps if step.operator.direction != "forward"])


def _check_angles(ledger: Ledger, steps: list[Step]) -> None:
    """A large angle keeps its relative error, and its sine does not. No later operator makes that good."""
    for step in steps:
        if is_kind(step.operator, "periodic") and (error := _error(_judged(step))) > _LEAST_LOST:
            limit = default_tolerance(_narrow(ledger, _origin(ledger, step))).rel_l2
            if error > rules().lost * limit and error > rules().jump * _error(step.inputs):
                _blame(ledger, step, "")
                return
            if error > limit and error > rules().jump * _error(step.inputs):
                way = t("Compute the angles in float32, and keep their frequencies in float32.")
                ledger.evidence.warnings.append(sentences([t("{}.", _growth(step)), way]))
                return


def _check_final(ledger: Ledger, steps: list[Step], final: Row) -> None:
    limit, far = default_tolerance(ledger.dtype).rel_l2, final.rel_l2 > rules().drift
    # Short of a far result, the jump must be large enough to leave no doubt.
    jump, least = (_SHARE, final.rel_l2 / _SHARE) if far else (rules().jump, max(rules().lost * limit, _LEAST_LOST))
    jumps = [step for step in steps if _error(_judged(step)) > max(jump * _error(step.inputs), least)]
    off = t("{} ends up off by {:.3g}", final.name, final.rel_l2)
    if jumps and (far or final.rel_l2 > max(2 * limit, _LEAST_LOST)):
        _blame(ledger, max(jumps, key=lambda step: min(_error(_judged(step)), 1) - _error(step.inputs)), off)
    elif far:
        why = phrase("Error builds up to a relative L2 of {:.3g} at {}, though no operator adds too much.")
        way = t("Plot it, and compute in a wider type where it climbs; or give that output a tolerance.")
        ledger.evidence.refusals.append(sentences([t(why, final.rel_l2, final.name), way]))


def _check_gradients(ledger: Ledger, steps: list[Step]) -> None:
    """The parameters' gradients are taken together: a single one may be all rounding, as that of a key's bias is."""
    every = [step for step in ledger.steps if step.operator.direction != "forward" and step.outputs]
    ends = [step for step in every if step.operator.direction == "parameters_grad"] or every[-1:]
    rows = [row for step in ends for row in _judged(step)]
    size = math.hypot(*(row.golden_norm for row in rows))
    error = math.hypot(*(row.rel_l2 * row.golden_norm for row in rows)) / size if size else 0.0
    if error <= rules().drift:
        return
    off = t("the gradients end up off by {:.3g}", error)
    for step in steps:
        for row in _judged(step):
            if row.actual_dtype == "float16" and rms(row) < smallest("float16") / 64 and row.rel_l2 > error / _SHARE:
                note = clauses([t("its gradient is too small for float16, and needs a larger loss scale"), off])
                ledger.blame(step.operator, step.chain, note, "type", row)
                return
    why = t("No operator is wrong, but {}.", off)
    way = t("Plot it, and compute in a wider type where it climbs; or give that output a tolerance.")
    (ledger.evidence.refusals if error > rules().wide_drift else ledger.evidence.warnings).append(sentences([why, way]))


def _narrow(ledger: Ledger, step: Step) -> str:
    own = coarser("float32", *(row.actual_dtype for row in step.inputs + step.outputs))
    return coarser(own, ledger.dtype) if own == "float32" else own


def _origin(ledger: Ledger, step: Step) -> Step:
    """The first call of the same module whose rounding the step enlarges. Itself, if the error came from further."""
    makers = {row.name: each for each in ledger.steps if each.chain[:-1] == step.chain[:-1] for row in each.outputs}
    error = _error(step.inputs)
    if error > default_tolerance(ledger.dtype).rel_l2:
        return step
    while True:
        large = (row for row in _floats(step.inputs) if row.rel_l2 and row.rel_l2 * _SHARE >= error)
        earlier = [maker for row in large if (maker := makers.get(ledger.sources.of.get(row.name, "")))]
        if not earlier:
            return step
        step = earlier[0]


def _growth(step: Step) -> str:
    errors = _error(step.inputs), _error(_judged(step))
    return t("{} turns an error of {:.2g} in its input into one of {:.2g}", step.operator.key, *errors)


def _blame(ledger: Ledger, step: Step, outcome: str) -> None:
    origin, worst = _origin(ledger, step), max(_judged(step), key=lambda row: row.rel_l2)
    note = clauses([t("accuracy is lost here, in {}", _narrow(ledger, origin)), _growth(step), outcome])
    rows = ledger.evidence.rows
    place = next(place for place, row in enumerate(rows) if row.name == worst.name)
    rows[place] = replace(worst, status="mismatch", note=note)
    for later in range(place + 1, len(rows)):
        if rows[later].status == "drifted":
            rows[later] = replace(rows[later], status="mismatch", inherited=True)
    ledger.blame(origin.operator, origin.chain, note, "type", rows[place])
