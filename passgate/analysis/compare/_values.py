"""Measure two dumped values: by their tensors, or by their statistics where a side saved none."""

from __future__ import annotations

import math
from dataclasses import astuple, replace
from functools import cache

from passgate.analysis.compare._rules import rules
from passgate.analysis.compare._tally import mask_level
from passgate.analysis.compare.metrics import Metrics, judge, measure
from passgate.analysis.compare.tolerance import Tolerance, coarser
from passgate.analysis.dumps.model import Value
from passgate.analysis.tensors.dtypes import NAMES, epsilon, is_float, largest
from passgate.language import current, t


def rounding(*dtypes: str) -> Tolerance:
    """What storing one set of numbers in both types can explain."""
    dtype = coarser(*dtypes)
    step = epsilon(dtype) if dtype in NAMES else 0.0
    return Tolerance(step, step, absolute=2.0**-24 if dtype == "float16" and len(set(dtypes)) > 1 else 0.0)


def measure_values(golden: Value, actual: Value) -> Metrics:
    if all(value.file and value.dtype in (None, *NAMES) for value in (golden, actual)):
        g, a = golden.tensor(), actual.tensor()
        if g and a:
            # MindSpore saves bfloat16 widened, and the tolerance must be that of the type it was computed in.
            found = measure(g, a)
            return replace(found, golden_dtype=golden.dtype or g.dtype, actual_dtype=actual.dtype or a.dtype)
    return _from_statistics(golden, actual)


def rejudge(found: Metrics, tolerance: Tolerance) -> Metrics:
    if not found.estimated:
        return judge(found, tolerance)
    if found.status in ("shape_mismatch", "nonfinite_in_both") or found.nonfinite_differ or found.saturated:
        return found
    wide = Tolerance(*(limit * rules().statistics for limit in astuple(tolerance)))
    too_far = found.rel_l2 > wide.rel_l2 or found.element > wide.element
    off = (found.unequal and not wide.unequal) if found.discrete else too_far
    if off and found.max_abs > tolerance.absolute:
        note = t("its statistics differ by {:.1%}", max(found.rel_l2, found.element))
        return replace(found, status="mismatch", note=note, tolerance=wide)
    return replace(found, status="unproven", note=_unproven(current()), tolerance=wide)


@cache
def _unproven(language: str) -> str:
    """Every row of a dump of statistics shares it."""
    return t("statistics alone cannot prove a match")


def _from_statistics(g: Value, a: Value) -> Metrics:
    dtypes = g.dtype or "unknown", a.dtype or "unknown"
    found = Metrics(*dtypes, g.shape or (), a.shape or (), math.prod(g.shape or ()))
    if found.golden_shape != found.actual_shape:
        layout = t("by the shapes") if sorted(found.golden_shape) == sorted(found.actual_shape) else None
        return replace(judge(replace(found, layout=layout), Tolerance()), estimated=True)
    if not found.elements:  # msprobe saves no file for an empty tensor
        return judge(found, Tolerance())
    found = replace(found, estimated=True, status="unproven")
    if g.max is None or a.max is None or g.min is None or a.min is None:
        return found
    ends = [(g.max, a.max), (g.min, a.min)]
    ends = [(x, y) for x, y in ends if not (x <= mask_level(*dtypes) and y <= mask_level(*dtypes[::-1]))]
    limit = largest(dtypes[1]) if is_float(dtypes[1]) else math.nan
    if any(abs(y) == limit and abs(x) > 1.001 * limit for x, y in ends):
        note = t("suspected overflow: pinned at {:g}", limit)
        return replace(found, status="mismatch_saturated", saturated=1, note=note)
    if odd := [(x, y) for x, y in ends if not (math.isfinite(x) and math.isfinite(y))]:
        if all(str(x) == str(y) for x, y in odd):
            note = t("both sides hold NaN or +Inf, which proves nothing")
            return replace(found, status="nonfinite_in_both", note=note)
        note = t("its range is {:g} to {:g}, the golden's {:g} to {:g}", a.min, a.max, g.min, g.max)
        return replace(found, status="mismatch", nonfinite_differ=1, note=note)
    return _lower_bounds(found, g, a, ends)


def _lower_bounds(found: Metrics, g: Value, a: Value, ends: list[tuple[float, float]]) -> Metrics:
    # A mask spoils the mean and the norm, and a norm overflows in its tensor's own type.
    means, norms = (
        [(x, y)] if len(ends) == 2 and x is not None and y is not None and math.isfinite(x - y) else []
        for x, y in ((g.mean, a.mean), (g.norm, a.norm))
    )
    gap = max((abs(x - y) for x, y in ends + means), default=0.0)
    reach = max((abs(end) for pair in ends for end in pair), default=0.0)
    rel_l2 = max((abs(x - y) / max(x, y) for x, y in norms if max(x, y) > 0), default=0.0)
    return replace(
        found,
        rel_l2=rel_l2,
        element=gap / reach if reach else 0.0,
        max_abs=max([gap, *(abs(x - y) / math.sqrt(found.elements or 1) for x, y in norms)]),
        unequal=int(gap > 0),
        golden_norm=norms[0][0] if norms else 0.0,
    )
