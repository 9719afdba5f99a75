"""Run the workload a few times, rank the Passes, and hold one of them against its goal."""

from __future__ import annotations

import shutil
from dataclasses import asdict, replace
from typing import Any

from passgate.analysis.outputs.varying import learn
from passgate.analysis.outputs.written import Varying
from passgate.analysis.stats.paired import noise_of
from passgate.analysis.tables import write_records
from passgate.analysis.timings.ranking import rank
from passgate.analysis.timings.sample import average, executions_by_pass
from passgate.analysis.timings.units import duration
from passgate.errors import ToolError
from passgate.language import sentences, t
from passgate.task import LOG, Context, Fact, Param, some

from ._perf import goals
from ._perf.invoking import Job, compile_once
from ._perf.timing_facts import AVERAGE, GOAL, PASS, PROBLEMS, ROW, SAMPLE
from ._perf.workload import Trial, run_workload, wrong_build
from ._perf.workload_checks import check_workload, how_to_give_output

ARGUMENTS = {"build": Param("step", help="The build to run; without it, the installed compiler.")}
FACTS = {
    "problems": PROBLEMS,
    "pass": PASS,
    "goal": GOAL,
    "average": AVERAGE,
    "samples": Fact("list", "Each run.", items=SAMPLE),
    "noise": Fact("float", "The standard deviation of log time; none after one run.", nullable=True),
    "passes": Fact("list", "The Passes, slowest first.", items=ROW),
    "missing_target": Fact.of(list[str], "The Passes that miss their target."),
    "functions": Fact.of(dict[str, int], "Each function's op count."),
    "executions": Fact.of(dict[str, int], "How often each Pass was executed."),
    "switched_off": Fact.of(list[str], "The Passes that the log calls skipped."),
    "caveats": Fact.of(list[str], "What the reader of the log could not be sure of."),
    "loaded": Fact.of(list[str], "The build's programs and libraries that the workload loaded."),
    "output": Fact.of(dict[str, str], "The digest of each output file."),
    "output_is_stable": Fact("bool", "False if the runs wrote some output, and none of it alike."),
    "varying": Fact.of(Varying, "What differs between the runs, and is left out of every comparison."),
    "nothing_to_compare": Fact("text", "Why a candidate could not be held to this output; else empty."),
    "build": Fact("text", "The digest of the build that was run.", nullable=True),
    "logs": Fact("text", "The folder of the median run, within the step's own."),
}
check = check_workload

_REPEAT_WITHIN_SECONDS = 60
_OUTPUT = "{{ output }}"


def run(context: Context) -> dict[str, Any]:
    trials: list[Trial] = []
    try:
        _run_trials(context, trials)
        if problems := _problems(context, trials[-1]) or _try_further_output(context):
            return {"problems": problems}
        output = _output(context, trials)
    finally:
        for each in context.out.glob("run-*/output"):
            shutil.rmtree(each)

    name = context.params["pass"] or rank(trials[0].timings)[0].name
    samples = [trial.sample(name) for trial in trials]
    middle = sorted(trials, key=lambda trial: trial.timings.total_us(name))[len(trials) // 2]
    rows = rank(middle.timings, goals.per_op(context))
    row = next(row for row in rows if row.name == name)
    write_records(context.out / "passes.csv", [asdict(row) for row in rows])
    mean = average(samples)
    goal = goals.set_goal(context, mean, row.ops)
    context.summary = t("{} takes {} an execution, and {}", name, duration(mean.mean_us), goals.describe(goal))
    if middle.timed:
        context.progress.say(t("Timed in {:# call|# calls}: {}.", samples[0].calls, some(list(middle.timed))))
    if context.params["timings.reader"] == "pypto" and any(trial.outcome.ending == "timeout" for trial in trials):
        context.progress.say(t("The compile ended early. --set workload.stop_after_compile=true saves the wait."))
    return {
        "problems": [],
        "pass": name,
        "goal": goal,
        "average": asdict(mean),
        "samples": list(map(asdict, samples)),
        "noise": noise_of([max(1, sample.pass_us) for sample in samples]),
        "passes": list(map(asdict, rows)),
        "missing_target": [row.name for row in rows if row.meets_target is False] if goal["kind"] == "ops" else [],
        "functions": middle.timings.functions,
        "executions": executions_by_pass(middle.timings),
        "switched_off": middle.timings.skipped,
        "caveats": middle.timings.caveats,
        "loaded": middle.loaded,
        **output,
        "logs": str(middle.folder.relative_to(context.out)),
    }


def _is_compared(context: Context) -> bool:
    return bool(context.args["build"]) and not context.step_run.step.with_probe


def _problems(context: Context, trial: Trial) -> list[str]:
    problems = trial.problems(context.params["pass"])
    if not problems and _is_compared(context) and context.params["output.files"] and not trial.output:
        return [t("The workload wrote nothing in a file that output.files names. Have it write under {}.", _OUTPUT)]
    return problems


def _output(context: Context, trials: list[Trial]) -> dict[str, Any]:
    """What a candidate will be held to: all that the runs wrote alike."""
    varying, digests = Varying(), trials[0].output
    if first := trials[0].compiled:
        for trial in trials[1:]:
            if trial.compiled and trial.output != trials[0].output:
                varying = learn(first.written, trial.compiled.written, varying)
        is_small_part = 2 * first.written.size(varying) < first.written.size(replace(varying, files=()))
        digests = {} if is_small_part else first.written.digests(varying)  # a small part is hardly the result
    why_not = t("The workload writes nothing under {}, and prints no result.", _OUTPUT)
    if varying.files:
        why_not = t("Two runs of the baseline wrote different output: {}.", some(list(varying.files)))
        why_not += t(" Leave out what varies with output.patterns or output.ignore.")
    has_other = _is_compared(context) and context.params["output.command"]
    return {
        "output": digests,
        "output_is_stable": bool(digests or not varying.files),
        "varying": asdict(varying),
        "nothing_to_compare": "" if digests or has_other else sentences([why_not, how_to_give_output()]),
        "build": context.args["build"] and context.args["build"].facts["digest"],
    }


def _try_further_output(context: Context) -> list[str]:
    """The setting is locked by the time that a measurement needs it, so a mistake in it must show now."""
    build, folder = context.args["build"], context.out / "further-output"
    if not _is_compared(context) or not context.params["output.command"]:
        return []
    compiled = compile_once(context, build, Job("output.command"), folder)
    if not compiled.ok:
        raise context.failure("output.command", compiled.outcome, folder / LOG)
    if wrong := wrong_build(compiled, "output.command"):
        raise ToolError(wrong)
    if not compiled.written.digests(Varying()):
        return [t("output.command wrote nothing under $PASSGATE_OUTPUT, so nothing can be compared.")]
    shutil.rmtree(folder)
    return []


def _run_trials(context: Context, trials: list[Trial]) -> None:
    """Where the output is compared, at least two, to see what varies in it."""
    compared = _is_compared(context)
    with context.alone():
        while len(trials) < max(context.params["timings.runs"], 2 * compared):
            folder = context.out / f"run-{len(trials) + 1}"
            trials.append(run_workload(context, context.args["build"], folder, keep=lambda _: compared))
            spent = sum(trial.outcome.seconds for trial in trials) + trials[-1].outcome.seconds
            if _problems(context, trials[-1]) or (spent > _REPEAT_WITHIN_SECONDS and len(trials) > compared):
                break
