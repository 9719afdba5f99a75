"""The baseline as the judge of what a candidate must write.

A rejection is for good, so before a difference counts, the baseline is run again to see whether it varies there by
itself. The candidate is not: a fault that shows only sometimes is a fault.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from passgate.analysis.outputs.difference import first_difference
from passgate.analysis.outputs.varying import learn
from passgate.analysis.outputs.written import Varying
from passgate.language import t
from passgate.task import LOG, Context, StepRun, digest_of, machine_failed, tail

from .building import INSTALL
from .invoking import Compiled, Job, compile_once, ending

CHANGED_OUTPUT = "Changed output"  # not a message
"""The section of an edit's note that says why the output is meant to change."""

_MOST_CONTROLS = 12
_CONTROL_SECONDS = 10
_LEAST_PATIENCE_SECONDS = 5

Verdict = Literal["same", "equivalent", "unsteady", "output", "exit", "crash", "hang"]
DIFFERENCES = ("output", "exit", "crash", "hang")


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    """`equivalent` is output.judge's word. `unsteady` means that the baseline does not agree with itself."""
    what: str = ""
    baseline: Compiled | None = None
    left_out: Sequence[str] = ()
    """What was seen to vary on the baseline."""

    @property
    def differs(self) -> bool:
        return self.verdict in DIFFERENCES


def stated_reason(context: Context, *, in_any_round: bool = False) -> str:
    """Why the edit means to change the output. Earlier rounds count where the first baseline is compared with."""
    edits = (each for each in context.steps if each.step.kind == "edit" and context.is_evidence)
    chosen = (each for each in edits if in_any_round or each is context.step_run.upstream.get(each.step.id))
    return next(filter(None, (each.facts.get("sections", {}).get(CHANGED_OUTPUT) for each in chosen)), "")


def varying_of(context: Context) -> Varying:
    timings = context.args.get("timings")
    return Varying(**timings.facts.get("varying", {})) if timings else Varying()


def patience(seconds: float, most: float) -> float:
    """How long a candidate may take over what the baseline did in that time."""
    return min(max(10 * seconds, _LEAST_PATIENCE_SECONDS), max(most, 3 * seconds))


class Oracle:
    def __init__(self, context: Context, baseline: StepRun, candidate: StepRun, limit: float | None = None) -> None:
        """`limit` is for a run, in place of workload.timeout."""
        self._limit = limit
        self.context, self.builds = context, {"baseline": baseline, "candidate": candidate}
        self.varying = varying_of(context)
        self.folder = context.out / "compared"
        self._numbers = itertools.count(sum(1 for _ in self.folder.glob("*")) + 1)
        if self.folder.name not in context.bulk:
            context.bulk.append(self.folder.name)

    def compile(self, side: str, job: Job, limit: float | None = None, *, prove: bool = False) -> Compiled:
        """A failure of the machine raises, since it says nothing of the compiler."""
        context, folder = self.context, self.folder / f"{next(self._numbers)}-{side}"
        compiled = compile_once(context, self.builds[side], job, folder, limit=limit or self._limit, prove=prove)
        outcome = compiled.outcome
        may_be_the_machine = not compiled.ok and outcome.ending != "timeout" and outcome.exit_code not in (126, 127)
        if may_be_the_machine and machine_failed(asdict(outcome), tail(folder / LOG)):
            what = t("The baseline's run") if side == "baseline" else t("The candidate's run")
            raise context.failure(what, outcome, folder / LOG)
        del context.processes[1:-1]  # a receipt is no place for thousands
        return compiled

    def compare(self, job: Job, theirs: Compiled, known: str | None = None) -> Comparison:
        """Judge what the candidate did. `known` is the digest of what the baseline has written for this job before."""
        ours = self.compile("baseline", job)
        if ours.outcome.ending == "crashed":
            return Comparison("unsteady", t("The baseline {}.", ending(ours.status)))
        if theirs.outcome.ending == "timeout" and ours.outcome.ending != "timeout":  # the machine may have been busy
            limit = 2 * patience(ours.outcome.seconds, self.context.params["workload.timeout"])
            theirs = self.compile("candidate", job, limit) if limit > (theirs.outcome.limit or 0) else theirs
        varying = self.varying

        def agree(one: Compiled, other: Compiled) -> bool:
            return one.status == other.status and one.written.digests(varying) == other.written.digests(varying)

        def same() -> Comparison:
            ours.discard()
            return Comparison("same" if varying.files == self.varying.files else "unsteady", left_out=varying.notes)

        if agree(ours, theirs):
            return same()
        as_before, spent = known in (None, digest_of(ours.written.digests(varying))), 0.0
        if not as_before and ours.status == theirs.status:
            # It changes with time, as a clock does. So the candidate must run between two runs of the baseline.
            theirs = self.compile("candidate", job, theirs.outcome.limit)
        for number in range(_MOST_CONTROLS):
            with self._control(job, None if number else theirs) as again:
                if agree(again, theirs):
                    return same()
                if again.status != ours.status:
                    both = ending(ours.status), ending(again.status)
                    return Comparison("unsteady", t("The baseline {} in one run, and {} in another.", *both))
                varying, spent = learn(ours.written, again.written, varying), spent + again.outcome.seconds
            if agree(ours, theirs):
                return same()
            if spent > _CONTROL_SECONDS:
                break
        if ours.status != theirs.status:
            kinds: dict[str, Verdict] = {"timeout": "hang", "crashed": "crash"}
            what = t("The candidate {}, where the baseline {}.", ending(theirs.status), ending(ours.status))
            return Comparison(kinds.get(theirs.outcome.ending, "exit"), what, ours)
        if self.judges_equivalent(ours, theirs):
            ours.discard()
            return Comparison("equivalent")
        return Comparison("output", first_difference(ours.written, theirs.written, varying) or "", ours)

    @contextmanager
    def _control(self, job: Job, like: Compiled | None) -> Iterator[Compiled]:
        """Run the baseline again. With `like`, under paths as long as that run's: a format may hold their lengths."""
        if not like:
            yield (again := self.compile("baseline", job))
            again.discard()
            return
        baseline, candidate = self.builds.values()
        with TemporaryDirectory() as scratch:
            home = _as_long_as(Path(scratch, "b"), Path(str(candidate.dir)))
            shutil.copytree(Path(str(baseline.dir), INSTALL), home / INSTALL, symlinks=True)
            folder = _as_long_as(Path(scratch, "r"), like.folder)
            again = compile_once(self.context, replace(baseline, dir=home), job, folder, limit=self._limit, prove=False)
            # A program may be unable to run from there.
            yield again if again.ok else self.compile("baseline", job)

    def judges_equivalent(self, ours: Compiled, theirs: Compiled) -> bool:
        context, command = self.context, self.context.params["output.judge"]
        if not command:
            return False
        folders = {"baseline_output": ours.written.folder, "candidate_output": theirs.written.folder}
        log, limit = theirs.folder / "judge.log", context.params["workload.timeout"]
        argv, env = context.argv(command, **folders), context.variables(command, (), **folders)
        outcome = context.execute(argv, env=env, log=log, limit=limit)
        if outcome.ending != "finished" or outcome.exit_code not in (0, 1):
            raise context.failure(t("output.judge, which must exit with 0 or 1,"), outcome, log)
        return outcome.ok


def _as_long_as(start: Path, other: Path) -> Path:
    whole, rest = divmod(max(0, len(os.fsencode(other)) - len(os.fsencode(start))), 100)
    return Path(f"{start}{'x' * rest}", *["x" * 99] * whole)


def size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
