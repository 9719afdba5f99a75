"""An origin in the words and figures of a finding."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from typing import Literal

import numpy as np

from passgate.analysis.dumps.model import Operator, Value
from passgate.analysis.overflow import _knowledge
from passgate.analysis.overflow._marks import Mark, limit, where, widened, words
from passgate.analysis.overflow._masks import ARITHMETIC, open_places
from passgate.analysis.overflow._scan import Origin
from passgate.analysis.overflow.model import Operand, OverflowOrigin
from passgate.language import phrase, t

_FRAME = re.compile(r"File (.*?), line (\d+), in (.*?),\s*(.*)", re.DOTALL)
_FRAMEWORK = re.compile(r"(?:^|[/\\])(?:torch|torch_npu|msprobe|mindspore)[/\\]")
_MOST_INPUTS = 8


def _operand(value: Value) -> Operand:
    return Operand(value.name, value.dtype, value.shape, value.min, value.max)


def _call_site(operator: Operator) -> str | None:
    for frame in operator.frames:
        match = _FRAME.match(frame)
        if not _FRAMEWORK.search(match[1] if match else frame):
            return f"{match[1]}:{match[2]}: {match[4].strip()}".rstrip(": ") if match else " ".join(frame.split())
    return None


def _description(origin: Origin) -> str:
    key, value = origin.operator.key, origin.value
    what = words(origin.marks, value)
    if origin.source:
        before, wide = origin.source
        extreme = max(wide.min or 0.0, wide.max or 0.0, key=abs)
        cast = phrase("an undumped cast between {before} and {key} turns {extreme:g} into {what} in {dtype}")
        return t(cast, before=before.key, key=key, extreme=extreme, what=what, dtype=value.dtype)
    if origin.kind == "arrived":
        return t("{} is given {} in {}, which no dumped operator made", key, what, value.name)
    if origin.kind == "saturation":
        return t("{} has {} pinned at {}, the limit of {}", key, value.name, what, value.dtype)
    given = t("masked inputs") if origin.masked else t("finite inputs")
    return t("{} makes {} in {} from {}", key, what, value.name, given)


def describe(origin: Origin) -> OverflowOrigin:
    operator, call = origin.operator, origin.forward or origin.operator
    family = _knowledge.families(operator)
    unit: Literal["matrix", "vector"] | None = None
    if origin.kind not in ("arrived", "undumped_cast") and family & ARITHMETIC:
        unit = "matrix" if "matrix" in family else "vector"
    inputs = [origin.source[1]] if origin.source else [*operator.inputs, *operator.parameters]
    return OverflowOrigin(
        operator=operator.key,
        kind=origin.kind,
        certain=origin.certain,
        description=_description(origin),
        step=origin.step,
        rank=origin.rank,
        direction=operator.direction,
        module=call.parent,
        unit=unit,
        call_site=_call_site(call) or _call_site(operator),
        tensor=_operand(origin.value),
        inputs=[_operand(value) for value in inputs if value.is_tensor][:_MOST_INPUTS],
        after=origin.source[0].key if origin.source else None,
    )


def located(origin: Origin, finding: OverflowOrigin) -> OverflowOrigin:
    """The finding with its first bad element and their number, if the tensor was saved."""
    tensor = origin.value.tensor()
    if tensor is None:
        return finding
    places = open_places(origin.operator, origin.value) if origin.masked and origin.marks & Mark.MINUS else None
    count = start = 0
    for chunk, unmasked in zip(widened(tensor), places or itertools.repeat(np.array(True)), strict=False):
        bad = where(chunk, origin.marks, limit(origin.value)) & unmasked
        if not count and bad.any():
            at = int(bad.argmax())
            position = [int(index) for index in np.unravel_index(start + at, tensor.shape)]
            finding = replace(finding, position=position, value=float(chunk[at]))
        count, start = count + int(np.count_nonzero(bad)), start + chunk.size
    return replace(finding, count=count)


def advice(origin: Origin, finding: OverflowOrigin) -> list[str]:
    operator, replay = origin.operator, finding.replay
    facts = {origin.kind, operator.direction} | ({"saturation"} if origin.marks & Mark.LIMIT else set())
    if replay and replay.cause == "device":
        return _knowledge.advice({"device"} | (facts & {"saturation"}))
    if origin.source:
        return _knowledge.advice(facts | {"cast"})
    if origin.kind == "arrived":
        return _knowledge.advice(facts)
    family = _knowledge.families(operator)
    if origin.masked and origin.kind == "nan":
        return _knowledge.advice({"masked"})
    undefined = replay is not None and replay.float64 is not None and not np.isfinite(replay.float64)
    holds = {
        "narrow": limit(origin.value) <= 65504 and not undefined and "cast" not in family,
        "module": operator.is_module,
        "communication": _knowledge.communicates(operator),
    }
    facts |= family | {fact for fact, true in holds.items() if true}
    return _knowledge.advice(facts) or _knowledge.advice({"unknown"})
