"""One run of the workload at a large size, within a time and the machine's memory, and never twice for one build."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from passgate.errors import ToolError
from passgate.language import sentences
from passgate.task import Context, StepRun, digest_of, machine_failed

from . import free_memory
from .oracles import Oracle
from .size_sweeps import passes_of
from .witnesses import difference_in
from .workload import Trial, locked_settings, named_files, run_workload

_RESERVE = 0.05


@dataclass(frozen=True)
class LargeRun:
    ending: Literal["complete", "timeout", "memory", "killed", "crashed", "unsound"]
    size: int
    limit: float
    error: str = ""
    seconds: float = 0
    peak_bytes: int = 0
    largest_ops: int = 0
    """Of the functions that the Pass ran on."""
    us: float = 0
    """One execution on that function. Unless the run is complete, this and `total_us` are lower bounds."""
    total_us: float = 0
    ops: int = 0
    executions: int = 0
    output: dict[str, str] = field(default_factory=dict)
    difference: str = ""
    """How a candidate's output differs from the baseline's."""


def keys_of(context: Context, build: StepRun, name: str, target: int) -> list[str]:
    """What a run is of: these built bytes, in any run; and this source, in this run."""
    settings = locked_settings(context, "workload.", "timings.", "output.", "python")
    files = named_files(context, settings)
    builds = build.facts["digest"], [context.history.id, build.source]
    return [digest_of([name, target, settings, files, each]) for each in builds]


def on_record(context: Context, keys: list[str]) -> Iterator[LargeRun]:
    """Earlier runs of this build, newest first. From other runs, only those that were complete."""
    for run, receipt in context.all_receipts():
        ours = run.flow.by_id[receipt.step].task == context.step_run.step.task and receipt.outcome == "done"
        if ours and receipt.facts.get("run") and set(keys) & set(receipt.facts["keys"]):
            found = LargeRun(**receipt.facts["run"])
            if run is context.history or found.ending == "complete":
                yield found


def make(context: Context, build: StepRun, name: str, size: int, expected: dict[str, str] | None) -> LargeRun:
    """`expected` is the output of the baseline's run at this size."""
    limit, short_of_memory = context.params["scale.budget"], False
    context.bulk += {"runs"} - set(context.bulk)
    with context.alone():
        reserve, began, started = _RESERVE * free_memory.available_bytes(), datetime.now(), len(context.processes)

        def must_stop() -> bool:
            nonlocal short_of_memory
            short_of_memory = free_memory.available_bytes() < reserve
            return short_of_memory

        def differs(output: dict[str, str]) -> bool:
            return expected not in (None, output)

        folder = context.out / "runs" / f"size-{size}"
        try:
            trial = run_workload(context, build, folder, size=size, limit=limit, stop_when=must_stop, keep=differs)
        except ToolError as error:
            if len(context.processes) == started:
                raise
            killed = machine_failed(context.processes[-1], str(error))
            return LargeRun("killed" if killed else "crashed", size, limit, str(error))
    timings, outcome, problems = trial.timings, trial.outcome, trial.problems(name)
    cut = outcome.ending == "timeout" and bool(problems) and not trial.wrong_build
    timed = passes_of(timings).get(name, dict.fromkeys(("count", "total_us", "ops", "us"), 0))
    unfinished = _unfinished_us(trial, name, began, limit) if cut else 0
    difference = None
    if trial.compiled and context.args["baseline"] and not problems and not short_of_memory:
        oracle = Oracle(context, context.args["baseline"], build, limit)
        difference = difference_in(oracle, trial.compiled, size, expected)
    return LargeRun(
        "memory" if short_of_memory else "timeout" if cut else "unsound" if problems else "complete",
        size,
        limit,
        "" if cut or short_of_memory else sentences(problems),
        outcome.seconds,
        outcome.peak_bytes,
        int(timed["ops"]) if not cut else max(timings.functions.values(), default=0),
        max(timed["us"], unfinished),
        timed["total_us"] + unfinished,
        sum(timings.functions.values()),
        int(timed["count"]),
        trial.output,
        difference or "",
    )


def _unfinished_us(trial: Trial, name: str, began: datetime, limit: float) -> float:
    """How long the Pass had been running when the time ran out, if the log ends inside it."""
    ended = began + timedelta(seconds=limit)
    start = trial.timings.unfinished.get(name)
    # A stamp from outside the run is in another time zone, and says nothing.
    return (ended - start).total_seconds() * 1e6 if start and began <= start <= ended else 0
