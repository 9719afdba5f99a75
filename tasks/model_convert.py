"""Run the user's own conversion of the audited model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from passgate.analysis.models.chips import DEFAULT_SOC, same_chip
from passgate.engine.context import LOG, Context
from passgate.engine.expressions import some
from passgate.engine.facts import Fact
from passgate.engine.preflight import Finding, Setup

from . import _models

FACTS = {
    "files": Fact.of(list[str], "What the conversion left in the step's folder."),
    "other_chip": Fact("text", "The chip that the command names, if it is not the audited one.", nullable=True),
}


def check(setup: Setup) -> Iterator[Finding]:
    return setup.command("convert", "model")


def run(context: Context) -> dict[str, Any]:
    context.shell(context.params["convert"], "The conversion", model=_models.model_path(context))
    files = sorted(path.name for path in context.out.iterdir() if path.name != LOG)
    context.summary = some(files, 5)
    return {"files": files, "other_chip": _other_chip(context)}


def _other_chip(context: Context) -> str | None:
    """The chip that the command names, if it is not the audited one. A user's own chip has a name that ATC lacks."""
    named = re.search(r"--soc_version[= ]+['\"]?(\w*\d\w*)", " ".join(context.processes[-1]["argv"]))
    if not named or context.params["chips"] or same_chip(named[1], context.params["soc"] or DEFAULT_SOC):
        return None
    return named[1]
