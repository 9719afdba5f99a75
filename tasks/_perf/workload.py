"""One run of the workload on one build: a fresh log folder, its own process group, and proof of what it loaded."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from passgate.analysis.timers.function import FunctionTimer
from passgate.analysis.timers.readers import PROCESS, add_steps, of_process, untimed
from passgate.analysis.timings import regex
from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.read import read_timings
from passgate.analysis.timings.sample import Sample, sample_of
from passgate.language import joined, phrase, sentences, t
from passgate.task import LOG, Context, Outcome, StepRun, paths_of

from .invoking import Compiled, Job, compile_once
from .oracles import varying_of
from .timers import has_no_log, timed_name, timer_for

REGEX_SETTINGS = ("timings.pattern", "timings.unit", "timings.ops_pattern")


@dataclass(frozen=True)
class Trial:
    folder: Path
    outcome: Outcome
    timings: Timings
    wrong_build: str | None
    """Why this was not a run of the build that it was meant to be."""
    loaded: list[str]
    output: dict[str, str]
    """Digests of what it wrote, less what is known to vary."""
    compiled: Compiled | None = None
    """With its files, if they were to be kept, or are not what was expected."""
    timed: Sequence[str] = ()
    """The functions that had a timer."""

    def problems(self, pass_name: str | None) -> list[str]:
        found = self.timings.problems_for(pass_name) if pass_name else self.timings.spoilers("")
        if self.wrong_build:
            return [self.wrong_build]
        if found and self.outcome.ending == "timeout" and any(p.kind not in ("skipped", "failed") for p in found):
            limit = self.outcome.limit or 0
            cut = phrase(
                "The workload reached its limit of {:g} s before the compile had finished, so its log is cut. "
                "Raise the limit: passgate run --set workload.timeout={}"
            )
            return [t(cut, limit, max(1, round(4 * limit)))]
        if not found and not self.timings.executions:
            return [t("No Pass has a timing in {}. Run a workload that compiles, with its Passes on.", self.folder)]
        return [problem.message for problem in found]

    def sample(self, pass_name: str) -> Sample:
        run, is_cut = self.outcome, self.outcome.ending == "timeout"
        wall, cpu = run.seconds, run.cpu_seconds
        sample = sample_of(self.timings, pass_name, wall=wall, cpu=cpu, peak_bytes=run.peak_bytes, ran_to_limit=is_cut)
        if not run.busiest_thread:
            return sample
        running, queued, blocked = (round(1e6 * seconds) for seconds in run.busiest_thread)
        return replace(sample, running_us=max(1, running - sample.timer_us), queued_us=queued, blocked_us=blocked)


def locked_settings(context: Context, *prefixes: str) -> dict[str, Any]:
    params = context.params
    return {key: params[key] for key, param in params.params.items() if param.locked and key.startswith(prefixes)}


def named_files(context: Context, settings: dict[str, Any]) -> list[str | None]:
    """The digests of the files that these settings name."""
    paths = (path for key, value in settings.items() for path in paths_of(context.params.params[key], value))
    return [context.repository.digests.path(context.repository.root / path) for path in paths]


def _by_timer(context: Context, compiled: Compiled, timer: FunctionTimer | None, edited: bool) -> Timings:
    name, run = timed_name(context.params), compiled.outcome
    if timer and compiled.reading:
        timings = timer.timings(compiled.reading, name, run.ok, edited=edited)
    elif context.params["timings.reader"] == PROCESS:
        timings = of_process(name, run.seconds, run.cpu_seconds, run.ok)
    else:
        timings = untimed(name, run.ok)
    if context.step_run.step.with_probe:
        add_steps(timings, [compiled.folder / LOG, compiled.folder / "logs"])
    return timings


def timings_of(
    context: Context, compiled: Compiled, timer: FunctionTimer | None = None, edited: bool = False
) -> Timings:
    if has_no_log(context.params):
        return _by_timer(context, compiled, timer, edited)
    params, logs = context.params, compiled.folder / "logs"
    reader = params["timings.reader"]
    patterns = regex.patterns(*(params[key] for key in REGEX_SETTINGS)) if reader == "regex" else None
    source = logs if any(path.is_file() for path in logs.rglob("*")) else compiled.folder / LOG
    last = params["timings.last_pass"]
    timings = read_timings(source, reader, clean_exit=compiled.outcome.ok, last_pass=last, patterns=patterns)
    if timings.omits_quick_passes:  # a Pass that has once been timed may since have become too quick for the log
        timed = {each.facts.get("pass") for each in context.steps if "executions" in each.facts}
        for name in filter(None, timed | ({params["pass"]} & {*timings.names})):
            timings.fill_in(name)
    return timings


def wrong_build(compiled: Compiled, setting: str = "workload.command") -> str | None:
    """Another command may use another copy beside this build's, since a validator from elsewhere is a fair judge."""
    proof, is_workload = compiled.proof, setting == "workload.command"
    wrong = proof and ((is_workload and proof.other_copy) or proof.nothing_used)
    way_on = t("Have {} and workload.env take it from the installation, through {}.", setting, "{{ install_dir }}")
    subject = t("The workload") if is_workload else setting
    return sentences([joined([subject, wrong], " ", " " * (not is_workload)), way_on]) if wrong else None


def run_workload(
    context: Context,
    build: StepRun | None,
    folder: Path,
    *,
    size: int | None = None,
    job: Job | None = None,
    under: Sequence[str] = (),
    limit: float | None = None,
    stop_when: Callable[[], bool] | None = None,
    keep: Callable[[dict[str, str]], bool] = lambda _: False,
) -> Trial:
    """`under` is a profiler's command line. With no build, the compiler is whichever one is installed.

    `keep` says from the output's digests whether its files are still needed.
    """
    timer = None if under else timer_for(context, build)  # it would be in the way of a profiler or tracer
    job = job or Job(size=size)
    once = partial(compile_once, context, build, job, folder, limit=limit, under=under, stop_when=stop_when)
    compiled = once(timer=timer)
    reading, proof = compiled.reading, compiled.proof
    if timer and reading and proof and compiled.outcome.ok and timer.learn(reading, proof.files):
        shutil.rmtree(folder)
        compiled = once(timer=timer)
    outcome, written = compiled.outcome, compiled.written
    output = written.digests(varying_of(context)) if build and not under else {}
    if not (kept := keep(output)):
        compiled.discard_output()
    # A kernel may run for hours after it has compiled, so the log decides whether a timeout matters.
    if not outcome.ok and outcome.ending not in ("timeout", "stopped"):
        raise context.failure(t("The workload"), outcome, folder / LOG)
    used = compiled.proof.used if compiled.proof else []
    timings = timings_of(context, compiled, timer, edited=bool(build and build is context.args.get("candidate")))
    timed = compiled.reading.timed if compiled.reading else ()
    return Trial(folder, outcome, timings, wrong_build(compiled), used, output, compiled if kept else None, timed)
