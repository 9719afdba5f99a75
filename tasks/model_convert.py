"""Run the user's own conversion of the audited model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.analysis.models import keep_dtype
from passgate.analysis.models.chips import DEFAULT_SOC, same_chip
from passgate.errors import ToolError
from passgate.language import sentences, t
from passgate.task import LOG, Context, Fact, Setup, SetupCheck, some

from . import _models

FACTS = {
    "files": Fact.of(list[str], "What the conversion left in the step's folder."),
    "other_chip": Fact("text", "The chip that the command names, if it is not the audited one.", nullable=True),
    "list_unused": Fact("bool", "keep_dtype is set, and the command does not name the list."),
    "calls_atc": Fact("bool", "The command itself holds ATC's options."),
}
# ATC's precision modes that keep every type need no list.
_KEEPS_TYPES = re.compile(r"keep_dtype|must_keep_origin_dtype|--precision_mode_v2[= ]+['\"]?origin", re.IGNORECASE)


def check(setup: Setup) -> Iterator[SetupCheck]:
    return setup.command("convert", "model", "keep_dtype")


def run(context: Context) -> dict[str, Any]:
    named = {"model": _models.model_path(context)}
    if context.params["keep_dtype"]:  # a copy without the comments and line ends that ATC would refuse
        named["keep_dtype"] = context.out / keep_dtype.FILE
        keep_dtype.write_list(_models.kept(context, _models.read(context)), named["keep_dtype"])
    context.shell(context.params["convert"], t("The conversion"), (), **named)
    ours = {context.out / LOG, named.get("keep_dtype")}
    files = sorted(path.name for path in context.out.iterdir() if path not in ours)
    if _names_its_folder(context) and not _wrote_something(context.out, ours):
        why = t("The conversion exited with 0, but wrote nothing under $PASSGATE_OUT.")
        way = t("See `passgate log --step {}`, and fix the 'convert' command.", context.step_run.step.id)
        raise ToolError(sentences([why, way]))
    context.summary = some(files, 5)
    command = " ".join(context.processes[-1]["argv"])
    return {
        "files": files,
        "other_chip": _other_chip(context, command),
        "list_unused": "keep_dtype" in named and not _KEEPS_TYPES.search(command),
        "calls_atc": "--framework" in command or "--soc_version" in command,
    }


def _names_its_folder(context: Context) -> bool:
    """A command that does not may well have put its result elsewhere."""
    return any("PASSGATE_OUT" in word or str(context.out) in word for word in context.processes[-1]["argv"])


def _wrote_something(out: Path, ours: set[Path | None]) -> bool:
    return any(path.is_file() and path.stat().st_size for path in out.rglob("*") if path not in ours)


def _other_chip(context: Context, command: str) -> str | None:
    """The chip that the command names, if it is not the audited one. A user's own chip has a name that ATC lacks."""
    named = re.search(r"--soc_version[= ]+['\"]?(\w*\d\w*)", command)
    if not named or context.params["chips"] or same_chip(named[1], context.params["soc"] or DEFAULT_SOC):
        return None
    return named[1]
