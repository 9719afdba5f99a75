"""Whether two calls are given the same settings."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from passgate.analysis.compare._rules import api, rules
from passgate.analysis.compare._values import pairs
from passgate.analysis.compare.tolerance import default_tolerance
from passgate.analysis.dumps.model import Operator, Value, tensors
from passgate.analysis.replay.call import NotReplayed
from passgate.analysis.replay.catalogue import Catalogue, bind, signature
from passgate.analysis.replay.compute import Replayable
from passgate.analysis.tensors.dtypes import SOFT_MASK, epsilon, largest, smallest
from passgate.language import t

_TYPES = ("float16", "bfloat16", "float32", "float64")
_MOST_NOTES = 3


@dataclass(frozen=True)
class Arguments:
    notes: list[str]
    matter: bool | None  # whether they change the result; None if that is not known


def by_name(call: Operator, catalogue: Catalogue) -> dict[str, Any]:
    """With the defaults, where the operator is known. A tensor is given as its Value."""
    given, named = bind(call.inputs, lambda value: value if value.is_tensor else value.scalar)
    if not call.is_module and (builder := catalogue.find(call)):
        with suppress(TypeError):
            bound = signature(builder).bind(*given, **named)
            bound.apply_defaults()
            return {name: value for name, value in bound.arguments.items() if not name.startswith("_")}
    return {f"input.{place}": value for place, value in enumerate(given)} | named


def _same(golden: Any, actual: Any, dtype: str) -> bool:
    if isinstance(golden, list | tuple) and isinstance(actual, list | tuple):
        return len(golden) == len(actual) and all(_same(g, a, dtype) for g, a in zip(golden, actual, strict=True))
    if isinstance(golden, Value) or isinstance(actual, Value):
        return isinstance(golden, Value) and isinstance(actual, Value)
    if not (isinstance(golden, int | float) and isinstance(actual, int | float)):
        return bool(golden == actual) or any(str(each).startswith("torch.") for each in (golden, actual))
    if golden == actual or not (isinstance(golden, float) or isinstance(actual, float)):
        return golden == actual
    if (golden < SOFT_MASK and actual < SOFT_MASK) or (math.isnan(golden) and math.isnan(actual)):
        return True
    if any({golden, actual} <= set(map(limit, _TYPES)) for limit in (epsilon, largest, smallest)):
        return True
    # A number that was taken from a tensor has that tensor's error, and no more digits than float32.
    with np.errstate(over="ignore"):
        measured = all(float(np.float32(each)) == each for each in (golden, actual))
    return math.isclose(golden, actual, rel_tol=max(default_tolerance(dtype).rel_l2 * measured, 1e-6))


def _shown(value: Any) -> str:
    return t("a tensor") if isinstance(value, Value) else f"{value:g}" if isinstance(value, float) else str(value)


def compare_arguments(golden: Operator, actual: Operator, catalogue: Catalogue, dtype: str) -> Arguments:
    """`dtype` is the coarsest that the run has used."""
    g, a = by_name(golden, catalogue), by_name(actual, catalogue)
    names = [name for name in g | a if name not in rules().incidental and not _same(g.get(name), a.get(name), dtype)]
    if actual.is_module:  # its arguments may ask for other outputs, so only the results can tell
        names = [name for name in names if all(isinstance(side.get(name), int | float | str) for side in (g, a))]
    notes = [t("{} is {}, the golden's {}", x, _shown(a.get(x)), _shown(g.get(x))) for x in names[:_MOST_NOTES]]
    if api(golden) != api(actual):
        return Arguments([*notes, t("the golden's class is {}", golden.api)] if actual.is_module else notes, None)
    if not names or actual.is_module:
        return Arguments(notes, None if names else False)
    with suppress(NotReplayed):
        return Arguments(notes, _results_differ(golden, actual, catalogue))
    # Whole numbers may be two ways to write one axis or shape.
    plain = any(all(isinstance(side.get(name), float | str) for side in (g, a)) for name in names)
    return Arguments(notes, plain or None)


def on_tensors_of(actual: Operator, golden: Operator) -> Operator:
    """The golden's call, with the actual side's tensors in it."""
    given = {g.name: replace(a, name=g.name) for g, a in pairs(golden.inputs, actual.inputs) if g.shape == a.shape}
    if not len(given) == len(tensors(golden.inputs)) == len(tensors(actual.inputs)):
        raise NotReplayed
    return replace(golden, inputs=[given.get(value.name, value) for value in golden.inputs], outputs=actual.outputs)


def _results_differ(golden: Operator, actual: Operator, catalogue: Catalogue) -> bool:
    if not (outputs := tensors(actual.outputs)):
        raise NotReplayed
    calls = on_tensors_of(actual, golden), actual
    g, a = (Replayable(call, catalogue.find(call)).output(outputs[0]).whole().reshape(-1) for call in calls)
    return not np.isclose(g, a, rtol=1e-12, atol=0)[~(np.isnan(g) | np.isnan(a))].all()
