"""A run unrolled: one step run for each step in each round, and the names by which templates see them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from passgate.engine.definition import Step
from passgate.engine.flow.names import FactNames, Names
from passgate.engine.flow.settings import Settings
from passgate.engine.reasons import Reason
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run

StepState = Literal["pending", "running", "waiting", "done", "stale", "failed", "skipped"]


@dataclass(eq=False)
class StepRun:
    """A step in one round, with its evidence and the judgement on it."""

    step: Step
    round: int
    closed: bool
    """Its round, or the run, is over. It is then a record: only damage can call it into question."""
    receipt: Receipt | None
    dir: Path | None
    needs: list[StepRun] = field(repr=False)
    source: str | None = None
    """The source that it must speak for. For an edit, the base."""
    state: StepState = "pending"
    reasons: list[Reason] = field(default_factory=list)
    """What is wrong with its own evidence."""
    warnings: list[Reason] = field(default_factory=list)
    skipped_because: str = ""
    inconclusive: bool = False
    """It ran, but its facts do not say what they must."""
    reopens: bool = False
    attempt_id: str = ""
    """Changes whenever its evidence is made again."""
    inputs_digest: str = ""
    """Changes only when its evidence is made from something else. A note depends on this, so that remaking a
    damaged profile does not ask a person to write the analysis again."""
    closed_with: dict[str, Any] = field(default_factory=dict)
    """In a closed round, the settings of that time."""

    @property
    def holds(self) -> bool:
        return self.state in ("done", "skipped")

    @property
    def unmet_needs(self) -> list[StepRun]:
        return [need for need in self.upstream.values() if not need.holds]

    def mark(self, state: StepState, *reasons: Reason) -> None:
        self.state, self.reasons = state, list(reasons)

    @property
    def facts(self) -> dict[str, Any]:
        return self.receipt.facts if self.receipt and (self.state != "skipped" or self.step.loop) else {}

    @cached_property
    def upstream(self) -> dict[str, StepRun]:
        """All that it needs, directly or not, by step id."""
        step_runs: dict[str, StepRun] = {}
        for need in self.needs:
            if need.step.id not in step_runs:
                step_runs |= need.upstream
                step_runs[need.step.id] = need
        return step_runs

    @cached_property
    def _by_alias(self) -> dict[str, StepRun]:
        return {key.replace("-", "_"): step_run for key, step_run in self.upstream.items()}

    def place(self, run: Run, out: Path | None = None) -> dict[str, Any]:
        """The fields by which a journal entry names it, and the folder of an attempt."""
        return {"step": self.step.id, "round": self.round} | ({"dir": str(out.relative_to(run.folder))} if out else {})

    def built_on(self) -> dict[str, str]:
        return {need.step.id: need.inputs_digest if self.step.waits else need.attempt_id for need in self.needs}

    def names(self, run: Run, settings: Settings, **extra: Any) -> dict[str, Any]:
        """What its templates and conditions may use."""

        def step(name: str) -> Names:
            step_run = self.upstream.get(name) or self._by_alias[name.replace("-", "_")]
            return FactNames({"dir": str(step_run.dir or ""), "skipped": step_run.state == "skipped"} | step_run.facts)

        known = {"params": settings.names(), "steps": Names(step), "round": self.round, "root": str(run.workspace.root)}
        return known | {"out": str(self.dir or "")} | extra


def unroll(run: Run) -> list[StepRun]:
    history = run.history
    step_runs: list[StepRun] = []
    newest: dict[str, StepRun] = {}
    for step, number, closing in _sequence(run):
        receipt = history.latest.get((step.id, number))
        folder = run.folder / receipt.dir if receipt and receipt.dir else None
        needs = [newest[name] for name in step.needs]
        closed, settings = bool(closing or history.finished), closing.closed_with if closing else {}
        newest[step.id] = StepRun(step, number, closed, receipt, folder, needs, closed_with=settings)
        step_runs.append(newest[step.id])
    return step_runs


def _sequence(run: Run) -> Iterator[tuple[Step, int, Receipt | None]]:
    """Each step with its round and, if that round is over, the receipt that closed it."""
    loop_of = {member.id: step for step in run.flow.steps if step.loop for member in run.flow.body(step)}
    for step in run.flow.steps:
        if step.loop:
            last = run.history.rounds[step.id]
            for number in range(1, last + 1):
                closing = run.history.latest[step.id, number] if number < last else None
                yield from ((member, number, closing) for member in run.flow.body(step))
        elif step.id not in loop_of:
            yield step, 1, None
