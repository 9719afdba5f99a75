"""What became of each attempt and of each edit, and why. The journal and the flow's own conditions tell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from passgate.engine.definition import Condition, Step
from passgate.engine.flow.names import FactNames
from passgate.engine.gates import rejections, rules
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, cause_of
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run

Fate = Literal["done", "stale", "replaced", "rejected", "failed", "void", "skipped"]


@dataclass
class Check:
    condition: Condition
    result: Literal["met", "unmet", "warning", "unchecked"] = "unchecked"
    reason: Reason | None = None


@dataclass(eq=False)
class Attempt:
    """One receipt. Its conditions are worked out when they are first asked for, and its files are not looked at."""

    _run: Run = field(repr=False)
    receipt: Receipt
    step_run: StepRun
    """Today's if it counts. Otherwise its needs and settings are those of its own time."""
    counts: bool
    """It is the latest of its step and round."""

    @property
    def step(self) -> Step:
        return self.step_run.step

    @cached_property
    def checks(self) -> list[Check]:
        receipt, expect = self.receipt, self.step.expect
        if receipt.outcome != "done":
            return []
        if self.step.waits:  # its conditions were checked as it was submitted, and only the warnings were kept
            return [Check(each, "met") for each in expect if each.otherwise != "warn" or not receipt.warnings]
        return checks(self._run, self.step_run, expect, facts=FactNames(receipt.facts))

    @property
    def fate(self) -> Fate:
        if self.receipt.outcome != "done":
            return self.receipt.outcome
        if any(check.result == "unmet" for check in self.checks):
            return "rejected"
        if not self.counts or self.step_run.state == "skipped":
            return "replaced"
        return "done" if self.step_run.state == "done" else "stale"

    @property
    def why(self) -> str:
        """In one line, why it failed or was rejected; else empty."""
        unmet = (check.reason.message for check in self.checks if check.result == "unmet" and check.reason)
        return cause_of(self.receipt.message if self.fate == "failed" else next(unmet, ""))

    @property
    def rejects(self) -> bool:
        """Whether it speaks against the source, and not against the machine, a setting or the baseline."""
        return rejections.why_rejected(self._run, self.step_run, self.receipt) is not None


@dataclass(eq=False)
class Candidate:
    """One submission of the edit, and what followed until the next submission or a restart."""

    edit: Attempt
    judged_by: list[Attempt] = field(default_factory=list)
    refs: list[str] = field(default_factory=list)
    """Where `revert` has saved it."""
    restarted: bool = False
    """The run was restarted while this was the candidate, or after its round had ended."""

    @property
    def objection(self) -> Attempt | None:
        """The attempt that rejected it, or else the last that held it up. One that was made good does not count."""
        latest = {each.step.id: each for each in self.judged_by if each.fate not in ("void", "skipped")}
        against = (each for each in latest.values() if each.fate in ("rejected", "failed"))
        return max(against, key=lambda each: (each.rejects, each.receipt.seq), default=None)

    @property
    def is_rejected(self) -> bool:
        """It was at fault itself, and not merely held up by the machine or a setting."""
        return bool(self.objection and self.objection.rejects)

    @property
    def fate(self) -> Literal["kept", "rejected", "restarted", "withdrawn"]:
        if self.edit.fate == "done":
            return "kept"
        return "rejected" if self.objection else "restarted" if self.restarted else "withdrawn"


def attempts(run: Run, step_runs: Sequence[StepRun]) -> list[Attempt]:
    """Every attempt that has a receipt, oldest first. The step runs are those of the whole run, judged."""
    # A step that a loop passed over borrows the number of the loop's receipt, so the step is part of the key.
    counting = {(each.step.id, each.receipt.seq): each for each in step_runs if each.receipt}
    return [
        Attempt(run, receipt, today or then, counts=bool(today))
        for receipt, then in _as_they_were(run)
        for today in [counting.get((receipt.step, receipt.seq))]
    ]


def candidates(run: Run, step_runs: Sequence[StepRun]) -> list[Candidate]:
    """Every submission of the edit, oldest first."""
    by_seq = {each.receipt.seq: each for each in attempts(run, step_runs)}
    found: list[Candidate] = []
    latest: Candidate | None = None
    for entry in run.journal.entries:
        attempt = by_seq.get(entry["seq"])
        if entry["kind"] == "restart":
            for each in found:
                each.restarted |= each is latest or any(later.step.loop for later in each.judged_by)
            latest = None
        elif attempt and attempt.step.kind == "edit":
            latest = Candidate(attempt) if attempt.receipt.outcome == "done" else None
            found += [latest] if latest else []
        elif latest and entry["kind"] == "revert":
            latest.refs.append(entry["ref"])
        elif latest and attempt and attempt.receipt.source == latest.edit.receipt.source:
            latest.judged_by.append(attempt)
    return found


def _as_they_were(run: Run) -> Iterator[tuple[Receipt, StepRun]]:
    """Each receipt, with a step run whose needs are the attempts that were the latest when it was written."""
    receipts = {receipt.seq: receipt for receipt in run.history.receipts}
    newest: dict[str, StepRun] = {}
    # What only a condition has read is on no receipt. It is taken to be as it was last seen, or set.
    settings = {key: param.default for key, param in run.flow.params.items() if key in run.history.overrides}

    def need(name: str, number: int) -> StepRun:
        step = run.flow.by_id[name]
        if name not in newest:
            needs = [need(earlier, number) for earlier in step.needs]
            newest[name] = StepRun(step, number, True, None, None, needs, state="skipped")
        return newest[name]

    for entry in run.journal.entries:
        settings = settings | entry.get("overrides", {}) | entry.get("settings", {})
        if entry["kind"] == "restart":
            newest = {}
        elif receipt := receipts.get(entry["seq"]):
            step = run.flow.by_id[receipt.step]
            # Steps that were passed over stand in for what they need, which may just have changed.
            newest = {name: step_run for name, step_run in newest.items() if step_run.receipt}
            needs = [need(name, receipt.round) for name in step.needs]
            folder = run.folder / receipt.dir if receipt.dir else None
            newest[step.id] = StepRun(step, receipt.round, True, receipt, folder, needs, closed_with=settings)
            newest[step.id].state = "skipped" if receipt.outcome == "skipped" else "done"
            yield receipt, newest[step.id]


def checks(run: Run, step_run: StepRun, conditions: list[Condition], **extra: Any) -> list[Check]:
    """As for the gate, the first condition that fails is the verdict, and those after it are not looked at."""
    found = [Check(condition) for condition in conditions]
    for check in found:
        unmet = next(rules.unmet_conditions(run, step_run, [check.condition], **extra), None)
        if not unmet:
            check.result = "met"
            continue
        check.result = "warning" if check.condition.otherwise == "warn" else "unmet"
        check.reason = replace(unmet[1], step=None, command="")
        if check.result == "unmet":
            break
    return found
