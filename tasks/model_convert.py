"""Run the user's own conversion of the audited model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.engine.context import Context
from passgate.engine.preflight import Finding, Setup

from . import _models


def check(setup: Setup) -> Iterator[Finding]:
    return setup.command("convert", "model")


def run(context: Context) -> dict[str, Any]:
    context.shell(context.params["convert"], "The conversion", model=_models.model_path(context))
    return {}
