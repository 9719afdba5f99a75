"""Replay with passgate's own operators."""

from __future__ import annotations

import math

import numpy as np

from passgate.analysis.replay._operators import BACKWARD, FORWARD
from passgate.analysis.replay.call import Call, NotReplayed, bind, load
from passgate.analysis.tensors.tensor import Array
from passgate.language import t

_MOST_ELEMENTS = 1 << 26


def compute(call: Call, wide: bool) -> Array:
    """The whole result, in float64 if `wide`. Otherwise, as CPU kernels do, narrow types are computed in fp32."""
    operator, values = call.operator, call.arguments
    name, backward = operator.api.lower().replace("_", ""), operator.direction != "forward" and not call.is_cast
    function = FORWARD["cast"] if call.is_cast else (BACKWARD if backward else FORWARD).get(name)
    # A module's class name says little about its code, and its settings are not dumped.
    opaque = operator.is_module and name != "linear" and not call.is_cast
    if function is None or opaque or not (call.is_cast or call.wanted.name == "output.0"):
        api = t("backward {}", operator.api) if backward else operator.api
        raise NotReplayed(t("passgate has no {} of its own.", api))
    if sum(math.prod(value.shape or ()) for value in (*values, call.wanted)) > _MOST_ELEMENTS:
        raise NotReplayed(t("its tensors are over the limit of {:,} elements.", _MOST_ELEMENTS))
    floats = "float64" if wide or any(value.dtype == "float64" for value in values) else "float32"
    gradients = [load(value, floats) for value in values if value.name.startswith("gradient")]
    given, named = bind([value for value in values if not value.name.startswith("gradient")], floats)
    try:
        return np.asarray(function(*gradients, *given, **named), floats)
    except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
        raise NotReplayed(t("passgate's {} does not take these arguments.", operator.api)) from error
