"""Measure two dumped values: by their tensors, or by their statistics where a side saved none."""

from __future__ import annotations

import math
from dataclasses import astuple, replace
from functools import cache

from passgate.analysis.compare._rules import rules
from passgate.analysis.compare._tally import mask_level
from passgate.analysis.compare.metrics import Metrics, judge, measure
from passgate.analysis.compare.tolerance import Tolerance, coarser
from passgate.analysis.dumps.model import Value, tensors
from passgate.analysis.tensors.dtypes import NAMES, SOFT_MASK, epsilon, is_float, largest
from passgate.analysis.tensors.tensor import Tensor
from passgate.language import current, t

Pair = tuple[Value, Value]


def rounding(*dtypes: str) -> Tolerance:
    """What storing one set of numbers in both types can explain."""
    dtype = coarser(*dtypes)
    step = epsilon(dtype) if dtype in NAMES else 0.0
    return Tolerance(step, step, absolute=2.0**-24 if dtype == "float16" and len(set(dtypes)) > 1 else 0.0)


def pairs(golden: list[Value], actual: list[Value]) -> list[Pair]:
    """By name, or else by order: one side may pass by keyword what the other passes by position."""
    g, a = ({value.name: value for value in tensors(side)} for side in (golden, actual))
    if g.keys() != a.keys() and len(g) == len(a):
        rest = iter([value for name, value in g.items() if name not in a])
        return [(g.get(name) or next(rest), value) for name, value in a.items()]
    return [(g[name], value) for name, value in a.items() if name in g]


def are_other_masks(golden: Value, actual: Value) -> bool:
    """Whether they may be one mask in two forms: booleans or numbers to add, and broadcast or not."""
    lows = [value.min for value in (golden, actual) if value.min is not None and is_float(value.dtype or "")]
    masks = [v.dtype == "bool" or (v.max == 0 and (v.min == 0 or (v.min or 0) < SOFT_MASK)) for v in (golden, actual)]
    soft = [SOFT_MASK > low > mask_level("float16", "float16") for low in lows]
    return all(masks) and (len(lows) == 1 or golden.shape != actual.shape or len(set(soft)) > 1)


def _scaled(tensor: Tensor, scale: float) -> Tensor:
    if scale == 1:
        return tensor
    return Tensor(tensor.dtype, tensor.shape, lambda count: (x.astype("f8") * scale for x in tensor.chunks(count)))


def measure_values(golden: Value, actual: Value, scale: float = 1) -> Metrics:
    """The golden is multiplied by `scale` first."""
    if all(value.file and value.dtype in (None, *NAMES) for value in (golden, actual)):
        g, a = golden.tensor(), actual.tensor()
        if g and a:
            # MindSpore saves bfloat16 widened, and the tolerance must be that of the type it was computed in.
            found = measure(_scaled(g, scale), a)
            return replace(found, golden_dtype=golden.dtype or g.dtype, actual_dtype=actual.dtype or a.dtype)
    high, low, mean, norm = (x and x * scale for x in (golden.max, golden.min, golden.mean, golden.norm))
    return _from_statistics(replace(golden, max=high, min=low, mean=mean, norm=norm), actual)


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
