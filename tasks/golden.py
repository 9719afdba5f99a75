"""Get the golden side's dump: from the user, from a path, or by running the reference."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.language import t
from passgate.task import Context, Fact, Setup, SetupCheck

from ._triage import triage_stages

ARGUMENTS = {"files": triage_stages.FILES}
FACTS = {
    **triage_stages.PROVENANCE,
    "path": Fact("text", "golden.path, if the dump is there.", nullable=True),
    "lack": Fact("text", "What to do, if the command wrote nothing.", nullable=True),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    if setup.params["golden.command"] and setup.params["golden.path"]:
        yield SetupCheck("error", t("golden.command and golden.path are both set. Remove one."))
    yield from triage_stages.check(setup, "golden")


def run(context: Context) -> dict[str, Any]:
    if context.args["files"].state != "done" and (path := context.params["golden.path"]):
        context.input(path)
        context.summary = t("the dump in {}", path)
        return {"path": path, "raw": None, "imported": None, "lack": None}
    raw = triage_stages.obtain(context, "golden")
    return triage_stages.provenance(context, raw) | {"path": None, "lack": raw.lack}
