"""Audit the model for one target."""

from __future__ import annotations

from typing import Any

from passgate.analysis.models.audit import audit
from passgate.analysis.models.chart import draw
from passgate.engine.context import Context
from passgate.engine.definition import Param

from . import _models

ARGUMENTS = {"target": Param(choices=["generic", "ascend"], required=True)}


def run(context: Context) -> dict[str, Any]:
    params, target = context.params, context.args["target"]
    soc, chips = (params["soc"], params["chips"]) if target == "ascend" else (None, None)
    budget = params["budget_mib"] and params["budget_mib"] << 20
    result = audit(
        _models.model_path(context), target, soc, params["input_shapes"], budget, chips and context.input(chips)
    )
    if result.peak_activation_bytes is not None:
        draw(result, context.out / "memory.svg")
    return _models.conclude(context, result)
