"""Run the workload under valgrind's massif, and say who holds the heap at its peak."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from passgate.analysis.profile.massif import read_massif
from passgate.analysis.profile.names import short_name
from passgate.analysis.tables import write_records
from passgate.errors import Inconclusive, ToolError
from passgate.language import t
from passgate.task import Context, Fact, Param, Setup, SetupCheck

from ._perf.workload import run_workload

ARGUMENTS = {"build": Param("step", required=True), "size": Param("int", min=1, help="In place of workload.size.")}
_SITE = {"function": Fact("text", "The function that allocated."), "bytes": Fact("int", "What it holds.")}
FACTS = {
    "peak_bytes": Fact("int", "The heap at its peak."),
    "sites": Fact("list", "Who holds the most of it.", items=Fact("record", fields=_SITE)),
    "whole": Fact("bool", "Whether the whole compile ran."),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    yield setup.program("valgrind", t("Install it: apt-get install valgrind."))


def run(context: Context) -> dict[str, Any]:
    folder = context.out / "run"
    out_file = str(folder).replace("%", "%%") + "/massif.%p"
    command = ["valgrind", "--tool=massif", "--trace-children=yes", f"--massif-out-file={out_file}"]
    trial = run_workload(context, context.args["build"], folder, size=context.args["size"], under=command)
    if trial.wrong_build:
        raise ToolError(trial.wrong_build)
    heaps = []
    for path in folder.glob("massif.*"):
        with suppress(Inconclusive):  # a wrapper that allocated nothing
            heaps.append(read_massif(path))
    if not heaps:
        ending = trial.outcome.describe()
        raise ToolError(t("massif recorded no heap; the workload {}. Set profile.debug_size lower.", ending))
    heap = max(heaps, key=lambda each: each.peak_bytes)
    sites = [{"function": short_name(name), "bytes": size} for name, size in heap.sites[:20]]
    write_records(context.out / "heap.csv", sites)
    whole = not trial.problems(context.params["pass"])
    part = "" if whole else t(" in the part that ran")
    context.summary = t("the heap peaks at {:,.1f} MB{}", heap.peak_bytes / 1e6, part)
    return {"peak_bytes": heap.peak_bytes, "sites": sites, "whole": whole}
