"""Compare the program's dump with the golden side's, and name the first operator that goes wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.analysis.compare.chart import draw
from passgate.analysis.compare.compare import compare
from passgate.engine.context import Context
from passgate.engine.definition import Param
from passgate.engine.preflight import Finding, Setup

from . import _stages

ARGUMENTS = {
    "files": _stages.FILES,
    "golden": Param("step", required=True, help="The step that has the golden side's dump."),
    "dump": Param("step", required=True, help="The step whose dump serves when this one has no command or files."),
}


def check(setup: Setup) -> Iterator[Finding]:
    return _stages.check(setup, "compare")


def run(context: Context) -> dict[str, Any]:
    params, folder = context.params, context.run.folder
    golden, dump = context.args["golden"].facts, context.args["dump"]
    if context.args["files"].state == "done" or params["compare.command"]:
        raw = _stages.obtain(context, "compare")
    else:
        files = dump.upstream[dump.step.args["files"]]
        raw = _stages.Raw(folder / dump.facts["raw"], imported=files if files.state == "done" else None)
    reference = context.input(golden["path"]) if golden["path"] else folder / golden["raw"]
    result = compare(reference, raw.path, params["compare.tolerances"], params["compare.final"])
    if result.tensors:
        draw(result, context.out / "error.svg")
    return _stages.conclude(context, raw, result, "compare") | {"golden_imported": golden["imported"]}
