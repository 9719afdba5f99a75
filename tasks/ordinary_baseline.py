"""Run each ordinary workload once on the baseline. They are locked when the edit opens, so a mistake must show now."""

from __future__ import annotations

from typing import Any

from passgate.errors import ToolError
from passgate.language import t
from passgate.task import Context, Fact, Param

from ._perf.ordinary_workloads import check_ordinary, ordinary_workloads
from ._perf.timing_facts import PROBLEMS
from ._perf.workload import run_workload

ARGUMENTS = {
    "build": Param("step", required=True, help="The baseline's build."),
    "timings": Param("step", required=True, help="The step that timed the first baseline."),
}
FACTS = {"problems": PROBLEMS, "count": Fact("int", "How many ordinary workloads there are.")}
check = check_ordinary


def run(context: Context) -> dict[str, Any]:
    workloads, problems = list(ordinary_workloads(context)), []
    context.bulk.append("runs")
    for number, each in enumerate(workloads, 1):
        try:
            trial = run_workload(context, context.args["build"], context.out / "runs" / str(number), job=each.job)
            found = trial.problems(context.args["timings"].facts["pass"])
        except ToolError as error:
            found = [str(error)]
        problems += [t("On the ordinary workload {}: {}", each.name, problem) for problem in found[:1]]
    context.summary = t("{:# ordinary workload runs|# ordinary workloads run} on the baseline", len(workloads))
    return {"problems": problems, "count": len(workloads)}
