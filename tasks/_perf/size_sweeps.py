"""Running the workload at several sizes. Each sweep takes every size once, in an order of its own, so that a machine
that drifts does not pass for growth. Each run goes into the journal, and an interruption loses only the last."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from passgate.analysis.timings.model import Timings
from passgate.language import phrase, sentences, t
from passgate.task import Context, digest_of

from .oracles import Oracle
from .witnesses import difference_in
from .workload import run_workload
from .workload_sizes import growth_sizes, working_size


@dataclass(frozen=True)
class SizedRun:
    size: int
    seconds: float
    resolution_us: float
    ops: int
    """Over all functions; 0 if the log gives none."""
    passes: dict[str, dict[str, float]]
    """For each Pass, its `count` and `total_us`; and the `ops` of its largest function, with one execution's `us`."""
    output: str
    """A digest of all that it wrote."""
    peak_bytes: int = 0


class InvalidRun(Exception):
    """A run's log cannot be trusted, so it is no point."""


class OtherOutput(Exception):
    """The candidate does not write what the baseline does."""


class Sweeps:
    def __init__(self, context: Context) -> None:
        self._context, self._sizes = context, growth_sizes(context.params)
        # The timings are made again whenever the workload, its inputs or an installed compiler change.
        build, timings = context.args["build"], context.args["timings"]
        # Runs outlive an interruption, but not a receipt: evidence that is made again is measured again.
        finished = sum("passes" in receipt.facts for receipt in context.own_receipts())
        self._key = digest_of(
            [context.history.id, timings.attempt_id, build and build.attempt_id, self._sizes, finished]
        )
        self._coin = random.Random(self._key)
        self.runs = [SizedRun(**recorded) for recorded in context.checkpoints(self._key)]
        context.bulk.append("runs")

    def measure(self) -> None:
        context, sizes, resumed = self._context, self._sizes, len(self.runs)
        order = [size for _ in range(context.params["scale.runs"]) for size in self._coin.sample(sizes, len(sizes))]
        with context.alone():
            for number, size in enumerate(order[resumed:], resumed):
                if number in (resumed, len(sizes)):
                    context.progress.say(_forecast(context, self.runs, order))
                self._add(size)

    @property
    def further(self) -> list[SizedRun]:
        return self.runs[self._context.params["scale.runs"] * len(self._sizes) :]

    def repeat(self, sizes: Sequence[int], why: str) -> bool:
        """One more sweep of these sizes, unless scale.more_runs or scale.budget is used up."""
        params, made = self._context.params, [run.size for run in self.further]
        seconds = sum(min(run.seconds for run in self.runs if run.size == size) for size in sizes)
        too_long = seconds + sum(run.seconds for run in self.further) > params["scale.budget"]
        if too_long or max(map(made.count, sizes)) >= params["scale.more_runs"]:
            return False
        self._context.progress.say(
            sentences([why, t("One more run at {} sizes: about {:,.0f} s.", len(sizes), max(1, seconds))])
        )
        with self._context.alone():
            for size in self._coin.sample(sizes, len(sizes)):
                self._add(size)
        return True

    def _add(self, size: int) -> None:
        self.runs.append(_run(self._context, size, len(self.runs) + 1))
        self._context.checkpoint(self._key, asdict(self.runs[-1]))


def _forecast(context: Context, done: list[SizedRun], order: list[int]) -> str:
    seen = {run.size: run.seconds for run in done}
    known, seconds = working_size(context.params), context.args["timings"].facts["average"]["wall_us"] / 1e6
    left = order[len(done) :]
    expected = max(1, sum(seen.get(size, seconds * size / (known or max(order))) for size in left))
    proviso = "" if seen.keys() >= set(left) else t(", if time is in proportion to size")
    if done:
        return t("{} of {} runs are on the record: about {:,.0f} s more{}.", len(done), len(order), expected, proviso)
    return t("{} runs at {} sizes, in mixed order: about {:,.0f} s{}.", len(order), len(set(order)), expected, proviso)


def less_work(size: int, then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """A sentence, if the candidate logged fewer `ops` or `executions` than the baseline."""
    signs = {
        "ops": phrase("At size {:,} the candidate logged {:,} ops, and the baseline {:,}."),
        "executions": phrase("At size {:,} the candidate logged {:,} executions, and the baseline {:,}."),
    }
    return [t(words, size, now[key], then[key]) for key, words in signs.items() if now[key] < then[key]][:1]


def _run(context: Context, size: int, number: int) -> SizedRun:
    before = context.args["before"]
    expected = before.facts.get("work", {}).get(str(size), {}).get("output") if before else None
    folder, build = context.out / "runs" / f"{number:02}-size-{size}", context.args["build"]
    trial = run_workload(context, build, folder, size=size, keep=lambda now: expected not in (None, digest_of(now)))
    if problems := trial.problems(context.params["pass"]):
        raise InvalidRun(t("At size {}: {}", size, sentences(problems)))
    if trial.compiled:
        oracle = Oracle(context, before.upstream[before.step.args["build"]], build)
        if difference := difference_in(oracle, trial.compiled, size):
            raise OtherOutput(difference)
    timings = trial.timings
    ops, resolution = sum(timings.functions.values()), timings.resolution_us
    seconds, peak = trial.outcome.seconds, trial.outcome.peak_bytes
    return SizedRun(size, seconds, resolution, ops, passes_of(timings), digest_of(trial.output), peak)


def passes_of(timings: Timings) -> dict[str, dict[str, float]]:
    times: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for execution in timings.executions:
        times[execution.name][execution.function].append(execution.us)
    passes = {}
    for name, by_function in times.items():
        # A goal by op count is for one function, and small ones beside it would distort a mean.
        ops, us = max((timings.functions.get(function, 0), fmean(each)) for function, each in by_function.items())
        count, total = sum(map(len, by_function.values())), sum(map(sum, by_function.values()))
        passes[name] = {"count": count, "total_us": total, "ops": ops, "us": us}
    return passes
