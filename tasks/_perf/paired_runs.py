"""Running baseline and candidate in pairs. The plan and each pair go into the journal as they are made, so that an
interruption loses one pair at most, and cannot be used to throw away pairs that came out badly."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from passgate.analysis.stats.paired_runs import SIDES, planned_pairs
from passgate.analysis.stats.sequential import Looks
from passgate.analysis.timings import false_gains
from passgate.analysis.timings.ranking import rank
from passgate.analysis.timings.sample import Sample, executions_by_pass
from passgate.errors import ToolError
from passgate.language import phrase, t
from passgate.task import Context, machine_failed, some

from . import goals
from .invoking import Job
from .oracles import Oracle, stated_reason
from .witnesses import difference_in
from .workload import Trial, run_workload

# A long run needs no warm-up: what it reads from a cold disk is lost in its length.
_WARM_UP_BELOW_SECONDS = 20


class Unsound(Exception):
    """A run did not do the work that it was to be timed on."""

    def __init__(self, side: str, problems: list[str], *, wrong: bool = False) -> None:
        self.side, self.problems = side, problems
        self.wrong = wrong and side == "candidate"
        """The candidate behaved otherwise than the baseline, and the machine was not at fault."""


def _samples(recorded: list[dict[str, Any]]) -> list[false_gains.Pair]:
    return [(Sample(**pair["baseline"]), Sample(**pair["candidate"])) for pair in recorded]


class CandidatePairs:
    def __init__(self, context: Context, key: str) -> None:
        self._context, self._key = context, key
        self._reference = context.args["timings"].facts
        self._name = self._reference["pass"]
        self._first = Sample(**self._reference["samples"][0])
        self._oracle = Oracle(context, context.args["baseline"], context.args["candidate"])
        self._right_output = [self._reference["output"]]
        self._plan: dict[str, Any] = next(iter(context.checkpoints(key)), {})
        self.worst: dict[str, Any] = {}
        """For each side, its latest run's row in the ranking."""

    def plan(self, wanted: Looks) -> Looks:
        """The looks that are on the record; else these, which go there. A plan may name only its number of pairs."""
        if not self._plan:
            self._plan = {"pairs": max(wanted), "looks": list(wanted.items()), "seed": os.urandom(8).hex()}
            self._context.checkpoint(self._key, self._plan)
        return dict(self._plan.get("looks") or [(self._plan["pairs"], 1)])

    def measure(self, is_enough: Callable[[list[false_gains.Pair]], bool]) -> list[false_gains.Pair]:
        """Call `plan` first."""
        context, plan = self._context, self._plan
        done = context.checkpoints(self._key)[1:]
        pairs = planned_pairs(plan["pairs"], plan["seed"], partial(self._prepare, plan["pairs"]), self._run)
        for take in list(pairs)[len(done) :]:
            if is_enough(_samples(done)):
                break
            trials = take()
            pair: dict[str, Any] = {"candidate_first": next(iter(trials)) == "candidate"}
            for side, trial in trials.items():
                row = next(row for row in rank(trial.timings, goals.per_op(context)) if row.name == self._name)
                pair |= {side: asdict(trial.sample(self._name)), f"{side}_row": asdict(row)}
            context.checkpoint(self._key, pair)
            done.append(pair)
        self.worst = {side: done[-1][f"{side}_row"] for side in SIDES}
        return _samples(done)

    def _prepare(self, planned: int, done: int) -> bool:
        context = self._context
        context.bulk.append("runs")
        seconds = self._reference["average"]["wall_us"] / 1e6
        resumed = t(", of which {} are on the record already", done) if done else ""
        expected = max(1, 2 * seconds * (planned - done))
        count = t("{:# pair|# pairs}", planned)
        count = t("At most {}", count) if len(self._plan.get("looks", ())) > 1 else count
        context.progress.say(t("{}{}: up to about {:.0f} s.", count, resumed, expected))
        self._compare_further_output()
        return bool(seconds < _WARM_UP_BELOW_SECONDS and context.is_evidence)

    def _run(self, side: str, label: str) -> Trial:
        context = self._context

        def is_unexpected(output: dict[str, str]) -> bool:
            return side == "candidate" and output not in self._right_output

        folder = context.out / "runs" / f"{label}-{side}"
        try:
            trial = run_workload(context, context.args[side], folder, keep=is_unexpected)
        except ToolError as error:
            if side == "baseline" or not context.processes or context.processes[-1]["ending"] == "killed":
                raise
            wrong = not machine_failed(context.processes[-1], str(error))
            if wrong:  # if the baseline fails as well, the machine is at fault
                self._run("baseline", f"{label}-control")
            raise Unsound(side, [str(error)], wrong=wrong) from error
        if problems := trial.problems(self._name):
            raise Unsound(side, problems)
        if differences := self._differences(trial):
            if side == "candidate":
                self._run("baseline", f"{label}-control")
            raise Unsound(side, differences, wrong=True)
        if side == "baseline":
            self._right_output.append(trial.output)
        elif trial.compiled:
            if difference := difference_in(self._oracle, trial.compiled, None, self._reference["output"]):
                raise Unsound(side, [difference], wrong=True)
            self._right_output.append(trial.output)
        if side == "candidate" and (hang := false_gains.hangs(self._first, trial.sample(self._name))):
            raise Unsound(side, [hang])
        return trial

    def _differences(self, trial: Trial) -> list[str]:
        """How the run's work differs from the first baseline's."""
        reference = self._reference
        switched_off = [name for name in trial.timings.skipped if name not in reference["switched_off"]]
        found = (
            false_gains.less_work(self._first, trial.sample(self._name), self._name)
            or false_gains.lost_passes(reference["executions"], executions_by_pass(trial.timings))
            or (switched_off and t("Passes were switched off: {}.", some(switched_off)))
        )
        return [found] if found else []

    def _compare_further_output(self) -> None:
        context, job = self._context, Job("output.command")
        if context.params["output.command"]:
            theirs = self._oracle.compile("candidate", job)
            comparison = self._oracle.compare(job, theirs)
            if comparison.verdict == "unsteady":
                raise Unsound("baseline", [t("output.command gives different files from two runs of the baseline.")])
            is_meant = comparison.verdict == "output" and stated_reason(context, in_any_round=True)
            if comparison.differs and not is_meant:
                message = phrase("output.command gives other output. {} Both sides' files are in {}.")
                raise Unsound("candidate", [t(message, comparison.what, self._oracle.folder)], wrong=True)
            context.checkpoint(f"{self._key}/output", len(theirs.written.digests(self._oracle.varying)))
