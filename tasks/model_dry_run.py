"""Run the model on the CPU in true fp16, against fp32."""

from __future__ import annotations

from typing import Any

from passgate.analysis.models.dry_run import dry_run
from passgate.task import Context

from . import _models

FACTS = _models.FACTS


def run(context: Context) -> dict[str, Any]:
    params = context.params
    inputs = params["dry_run.inputs"] and context.input(params["dry_run.inputs"])
    result = dry_run(_models.read(context), inputs, params["dry_run.seed"], params["dry_run.tolerance"])
    return _models.conclude(context, result)
