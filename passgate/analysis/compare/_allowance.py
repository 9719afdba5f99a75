"""How much error an operator may pass on, given what it was handed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from passgate.analysis.compare._rules import is_kind, rules
from passgate.analysis.compare.metrics import Metrics, judge
from passgate.analysis.compare.tolerance import Tolerance
from passgate.analysis.dumps.model import Operator, Value
from passgate.analysis.tensors.dtypes import largest

_LARGEST_RANKED = 1 << 25  # elements; checking ties needs the golden input in memory


@dataclass(frozen=True)
class Level:
    """An amount of error, in the two measures that a Tolerance limits."""

    rel_l2: float = 0.0
    element: float = 0.0
    direct: float = 0.0  # the relative L2 error as it was measured, with nothing added for the kind of operator

    def including(self, *others: Metrics | Level) -> Level:
        known = [self, *(m for m in others if math.isfinite(m.rel_l2 + m.element))]
        direct = max(m.direct if isinstance(m, Level) else m.rel_l2 for m in known)
        return Level(max(m.rel_l2 for m in known), max(m.element for m in known), direct)

    def widen(self, base: Tolerance, cap: float | None = None) -> Tolerance:
        """Error may grow up to the cap. Beyond that it may only be passed on."""
        gain, cap = rules().gain, cap or rules().drift
        passed_on = base.rel_l2 + rules().capped_gain * self.direct
        rel_l2 = min(base.rel_l2 + gain * self.rel_l2, max(cap, passed_on))
        # A matrix product gathers a whole row's errors into one element, so the worst input element is no bound.
        element = max(self.element, Tolerance.of(self.rel_l2).element)
        return replace(base, rel_l2=rel_l2, element=base.element + gain * element)


def rms(m: Metrics) -> float:
    return m.golden_norm / math.sqrt(m.compared or m.elements or 1)


def handed(operator: Operator, inputs: Sequence[Metrics], output: Metrics) -> Level:
    """The inputs' error, as the output of this kind of operator would show it."""
    floats = [m for m in inputs if not m.discrete and m.golden_norm]
    level = Level().including(*floats)
    if is_kind(operator, "exponential"):
        return level.including(*(Level(m.rel_l2 * rms(m), m.max_abs) for m in floats))
    if is_kind(operator, "cancelling") and (size := rms(output)):
        shares = (Level(m.rel_l2 * rms(m) / size / rules().gain, m.max_abs / size / rules().gain) for m in floats)
        return level.including(*shares)
    return level


def only_infinities(found: Metrics) -> bool:
    """Whether the tensors would match but for places where one side is infinite."""
    if found.estimated or not found.nonfinite_differ or any(math.isnan(at.golden + at.actual) for at in found.worst):
        return False
    return not found.nan and judge(replace(found, nonfinite_differ=0), found.tolerance).matches


def leaves_range(found: Metrics) -> bool:
    """Whether the infinities stand for values that the narrower type cannot hold."""
    if not only_infinities(found):
        return False
    limit = 0.95 * min(largest(found.golden_dtype), largest(found.actual_dtype))
    infinite = (at for at in found.worst if at.error == math.inf)
    return all(at.golden * at.actual > 0 and min(abs(at.golden), abs(at.actual)) > limit for at in infinite)


def tie_share(level: Level, output: Metrics) -> float:
    """One of a handful may flip, but not the only one."""
    if not level.rel_l2:
        return 0.0
    return float(min(rules().tie_share, max(rules().tie_gain * level.rel_l2, 1.5 / max(output.elements, 1))))


def are_near_ties(operator: Operator, source: Value, error: float, golden: Value, actual: Value) -> bool | None:
    """Whether the actual positions pick golden scores within the scores' error of those that the golden's pick.

    None if the output is not known to hold positions in `source`. A module's is if it picks the largest or smallest.
    """
    scores, g, a = source.tensor(), golden.tensor(), actual.tensor()
    if not (scores and g and a and 0 < scores.size <= _LARGEST_RANKED and g.size <= scores.size and "int" in g.dtype):
        return None
    values, wanted, got = scores.load(), g.load(), a.load()
    if not wanted.ndim:
        values = values.reshape(-1)
    answers = []
    for axis, length in enumerate(values.shape):
        want, have = (np.expand_dims(x, axis) if x.ndim == values.ndim - 1 else x for x in (wanted, got))
        fits = want.ndim == values.ndim and all(i == axis or n == want.shape[i] for i, n in enumerate(values.shape))
        if not fits or want.min() < 0 or want.max() >= length:
            continue
        best = np.take_along_axis(values, want.astype(np.int64), axis)
        extreme = any((best == pick(values, axis, keepdims=True)).all() for pick in (np.max, np.min))
        if extreme or (is_kind(operator, "ranking") and want.shape[axis] > 1):
            chosen = np.take_along_axis(values, have.astype(np.int64).clip(0, length - 1), axis).astype(np.float64)
            near = (chosen == best) | (np.abs(chosen - best.astype(np.float64)) <= 2 * error)
            answers.append(bool(have.min() >= 0 and have.max() < length and near.all()))
    return any(answers) if answers else None
