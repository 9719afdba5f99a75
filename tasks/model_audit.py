"""Audit the model for one target."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.analysis.models.audit import audit_model
from passgate.analysis.models.chart import draw
from passgate.analysis.models.checks import missing_bindings
from passgate.analysis.models.chips import find_chip
from passgate.errors import InputError
from passgate.task import Context, Fact, Param, Setup, SetupCheck

from . import _models

ARGUMENTS = {"target": Param(choices=["generic", "ascend"], required=True)}
FACTS = _models.FACTS | {"bind": Fact("text", "The setting that would bind the unknown shapes.", nullable=True)}


def check(setup: Setup) -> Iterator[SetupCheck]:
    chips = setup.params["chips"] and setup.root / Path(setup.params["chips"]).expanduser()
    if setup.step.args.get("target") == "ascend" and (not chips or chips.exists()):
        try:
            find_chip(setup.params["soc"], chips)
        except InputError as error:
            yield SetupCheck("error", str(error))


def run(context: Context) -> dict[str, Any]:
    params, target = context.params, context.args["target"]
    soc, chips = (params["soc"], params["chips"]) if target == "ascend" else (None, None)
    budget = params["budget_mib"] and params["budget_mib"] << 20
    model = _models.read(context, run=True)
    result = audit_model(model, target, soc, budget, chips and context.input(chips))
    if result.peak_activation_bytes is not None:
        draw(result, context.out / "memory.svg")
    # --set replaces the whole list, so it must repeat what is bound already.
    bindings = " ".join(map(shlex.quote, [*params["input_shapes"], *missing_bindings(model)]))
    bind = shlex.quote(f"input_shapes={bindings}") if model.unbound else None
    return _models.conclude(context, result) | {"bind": bind}
