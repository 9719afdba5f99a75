"""Compare the program's dump with the golden side's, and name the first operator that goes wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from passgate.analysis.compare.chart import draw
from passgate.analysis.compare.compare import compare
from passgate.analysis.compare.model import Comparison
from passgate.analysis.compare.names import Renames
from passgate.analysis.compare.tolerance import Tolerance, Tolerances, parse_tolerance
from passgate.language import sentences, t
from passgate.task import Context, Param, Setup, SetupCheck

from ._judging import mistakes
from ._triage import triage_stages

_TEST = "reproduce"
ARGUMENTS = {
    "files": triage_stages.FILES,
    "golden": Param("step", required=True, help="The step that has the golden side's dump."),
    "dump": Param("step", required=True, help="The step whose dump serves when this one has no command or files."),
}
FACTS = {
    **triage_stages.FACTS,
    "golden_imported": replace(triage_stages.IMPORTED, help="The same for the golden side."),  # not a message
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    yield from mistakes(setup, "compare.tolerances", Tolerances)
    yield from mistakes(setup, "compare.map", Renames)
    yield from triage_stages.check(setup, "compare")


def run(context: Context) -> dict[str, Any]:
    params, folder = context.params, context.history.folder
    golden, dump = context.args["golden"].facts, context.args["dump"]
    if context.args["files"].state == "done" or params["compare.command"]:
        raw = triage_stages.obtain(context, "compare")
    else:
        files = dump.upstream[dump.step.args["files"]]
        raw = triage_stages.Raw(folder / dump.facts["raw"], imported=files if files.state == "done" else None)
    reference = context.input(golden["path"]) if golden["path"] else folder / golden["raw"]
    renames, file = params["compare.map"], params["compare.operators"]
    operators = context.input(file) if file else None
    options: dict[str, Any] = {"renames": renames, "operators": operators, "reproduce": context.out / _TEST}
    result = compare(reference, raw.path, params["compare.tolerances"], params["compare.final"], **options)
    if result.test:
        result = replace(result, test=str(Path(result.test).relative_to(context.out)))
    if Tolerance() not in map(parse_tolerance, params["compare.tolerances"].values()):
        result = _doubt_identical(result)
    if result.tensors:
        draw(result, context.out / "error.svg")
    return triage_stages.conclude(context, raw, result, "compare") | {"golden_imported": golden["imported"]}


def _doubt_identical(result: Comparison) -> Comparison:
    """Two devices or precisions hardly ever round alike, so this is more often the program against itself."""
    floats = [row for row in result.tensors if row.compared and row.paired and not row.discrete]
    if result.verdict not in ("pass", "warning") or not floats or any(row.max_abs for row in floats):
        return result
    why = t("The two sides are identical, so the golden side may be the program itself.")
    doubt = sentences([why, t("If they are meant to be, set compare.tolerances to '*=exact'.")])
    return replace(result, verdict="warning", summary=doubt, reasons=[doubt, *result.reasons])
