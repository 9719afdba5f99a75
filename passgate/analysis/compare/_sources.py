"""Where a tensor came from. The golden side shows which result becomes which input, and the actual must do the same."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from passgate.analysis.compare._allowance import rms
from passgate.analysis.compare.metrics import Metrics, judge
from passgate.analysis.compare.model import Row
from passgate.analysis.compare.tolerance import Tolerance
from passgate.analysis.dumps.model import Operator, Value
from passgate.analysis.replay.check import unit
from passgate.analysis.tensors.dtypes import NAMES, epsilon, is_float, smallest
from passgate.language import t

_MOST_CANDIDATES = 16
ANY = Tolerance(absolute=math.inf)


@dataclass
class Step:
    """A paired operator that was found sound."""

    operator: Operator
    chain: list[str]
    inputs: list[Row] = field(default_factory=list)
    outputs: list[Row] = field(default_factory=list)
    has_calls: bool = False


class Sources:
    def __init__(self) -> None:
        self._known: dict[Hashable, list[Row]] = defaultdict(list)
        self.of: dict[str, str] = {}  # a row's name: that of the row which it came from

    @staticmethod
    def _key(golden: Value, found: Metrics) -> Hashable:
        """The same for a view, a copy or a repetition, in any order."""
        if found.estimated or found.discrete or not found.golden_norm or golden.max == golden.min:
            return None
        return f"{rms(found):.9g}", str(golden.max)

    def add(self, golden: Value, row: Row) -> None:
        if not row.wrong and (key := self._key(golden, row)):
            self._known[key] = [*self._known[key][1 - _MOST_CANDIDATES :], row]

    def find(self, golden: Value, found: Metrics) -> list[Row]:
        """The latest first."""
        return self._known.get(self._key(golden, found), [])[::-1]


def passed_on(found: Metrics, source: Metrics, dtype: str, roundings: float = 1) -> Metrics:
    """Judge a tensor that should be its source again, but for a cast to `dtype` or to its own type."""
    types = [name for name in (dtype, found.actual_dtype, found.golden_dtype) if name in NAMES and is_float(name)]
    step = roundings * max(map(unit, types), default=0.0)
    least = max((smallest(name) * epsilon(name) for name in types), default=0.0) * roundings
    own, before = (m.actual_norm / math.sqrt(m.compared or 1) for m in (found, source))
    slack = step * max(own, before) + least
    limit = Tolerance(source.rel_l2 + slack / rms(found), source.element + 4 * slack / rms(found))
    result, moved = judge(found, ANY), abs(own - before)
    # Noise moves the norm a little too. A factor would not explain it, so it is left to the limit below.
    is_noise = moved < (found.rel_l2 - source.rel_l2) * rms(found) / 2
    if result.matches and moved > slack and not is_noise:
        note = t("it is {:.4g} times what was computed for it", own / before if before else math.inf)
        return replace(result, status="mismatch", note=note, tolerance=limit)
    # A view has other rows, so its worst element is known to be the same only by its absolute error.
    largest = max((abs(at.golden) for at in found.worst), default=0.0)
    same_worst = found.max_abs <= source.max_abs * (1 + step) + 2 * step * largest + 4 * slack
    if result.matches and not (found.rel_l2 <= limit.rel_l2 and same_worst):
        return judge(found, limit)
    return replace(result, tolerance=limit)
