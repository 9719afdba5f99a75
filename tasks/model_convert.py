"""Run the user's own conversion of the audited model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.analysis.models.chips import DEFAULT_SOC, same_chip
from passgate.errors import ToolError
from passgate.language import sentences, t
from passgate.task import LOG, Context, Fact, Setup, SetupCheck, some

from . import _models

FACTS = {
    "files": Fact.of(list[str], "What the conversion left in the step's folder."),
    "other_chip": Fact("text", "The chip that the command names, if it is not the audited one.", nullable=True),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    return setup.command("convert", "model")


def run(context: Context) -> dict[str, Any]:
    context.shell(context.params["convert"], t("The conversion"), model=_models.model_path(context))
    files = sorted(path.name for path in context.out.iterdir() if path.name != LOG)
    if _names_its_folder(context) and not _wrote_something(context.out):
        why = t("The conversion exited with 0, but wrote nothing under $PASSGATE_OUT.")
        way = t("See `passgate log --step {}`, and fix the 'convert' command.", context.step_run.step.id)
        raise ToolError(sentences([why, way]))
    context.summary = some(files, 5)
    return {"files": files, "other_chip": _other_chip(context)}


def _names_its_folder(context: Context) -> bool:
    """A command that does not may well have put its result elsewhere."""
    return any("PASSGATE_OUT" in word or str(context.out) in word for word in context.processes[-1]["argv"])


def _wrote_something(out: Path) -> bool:
    return any(path.is_file() and path.stat().st_size for path in out.rglob("*") if path != out / LOG)


def _other_chip(context: Context) -> str | None:
    """The chip that the command names, if it is not the audited one. A user's own chip has a name that ATC lacks."""
    named = re.search(r"--soc_version[= ]+['\"]?(\w*\d\w*)", " ".join(context.processes[-1]["argv"]))
    if not named or context.params["chips"] or same_chip(named[1], context.params["soc"] or DEFAULT_SOC):
        return None
    return named[1]
