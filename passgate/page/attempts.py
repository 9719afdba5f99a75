"""Every attempt in a run's journal, with what became of it and how it met its step's conditions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from passgate.engine.definition import Condition, Step
from passgate.engine.flow.names import FactNames
from passgate.engine.gates import rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason
from passgate.engine.store.history import Receipt
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run
from passgate.page import limits

Fate = Literal[
    "done", "stale", "rejected", "failed", "void", "skipped", "replaced", "interrupted", "running", "damaged"
]


@dataclass
class Check:
    condition: Condition
    result: Literal["met", "unmet", "warning", "unchecked"] = "unchecked"
    reason: Reason | None = None


@dataclass(eq=False)
class Attempt:
    seq: int
    step: Step
    round: int
    time: float
    source: str | None
    dir: str | None
    receipt: Receipt | None
    """None if it was interrupted, or is running."""
    fate: Fate
    counts: bool = False
    """It is the latest of its step and round."""
    checks: list[Check] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    folder: Path | None = None
    """None if there are no files to show."""
    swept: bool = False
    """Its folder is gone, as `gc` leaves a void or interrupted attempt."""
    collected: bool = False
    """`gc` has deleted its bulk."""


def attempts_of(status: RunStatus) -> tuple[list[Attempt], int]:
    """The attempts to show, oldest first, and how many earlier ones the limit leaves out."""
    run = status.run
    counting = {
        step_run.receipt.seq: step_run
        for step_run in status.step_runs
        if step_run.receipt and _is_own(step_run.receipt, run)
    }
    begun = {entry["dir"]: entry for entry in run.journal.entries if entry["kind"] == "begin"}
    receipted = {receipt.dir for receipt in run.history.receipts}
    attempts = [_unfinished(status, entry) for folder, entry in begun.items() if folder not in receipted]
    for receipt in run.history.receipts:
        time = begun[receipt.dir]["time"] if receipt.dir in begun else receipt.time
        step, counts = run.flow.by_id[receipt.step], receipt.seq in counting
        attempts.append(
            Attempt(receipt.seq, step, receipt.round, time, receipt.source, receipt.dir, receipt, "replaced", counts)
        )
    shown = sorted(attempts, key=lambda each: (each.counts, each.seq))[-limits.ATTEMPTS :]
    then = _as_they_were(run)
    for attempt in shown:
        _look_at_files(run, attempt)
        if attempt.receipt:
            _judge(run, attempt, attempt.receipt, counting.get(attempt.seq) or then[attempt.seq])
    return sorted(shown, key=lambda each: each.seq), len(attempts) - len(shown)


def _is_own(receipt: Receipt, run: Run) -> bool:
    """A step that a loop passed over borrows the number of the loop's receipt."""
    return bool(run.journal.entries[receipt.seq - 1]["step"] == receipt.step)


def _unfinished(status: RunStatus, entry: Entry) -> Attempt:
    run = status.run
    fate: Fate = "running" if status.state == "running" and entry is run.history.begun else "interrupted"
    step = run.flow.by_id[entry["step"]]
    return Attempt(entry["seq"], step, entry["round"], entry["time"], entry["source"], entry["dir"], None, fate)


def _as_they_were(run: Run) -> dict[int, StepRun]:
    """For each receipt, a step run whose needs are the attempts that were the latest when it was written."""
    receipts = {receipt.seq: receipt for receipt in run.history.receipts}
    newest: dict[str, StepRun] = {}
    overrides: dict[str, Any] = {}
    step_runs = {}

    def need(name: str, number: int) -> StepRun:
        step = run.flow.by_id[name]
        if name not in newest:
            needs = [need(earlier, number) for earlier in step.needs]
            newest[name] = StepRun(step, number, True, None, None, needs, state="skipped")
        return newest[name]

    for entry in run.journal.entries:
        overrides = overrides | entry.get("overrides", {})
        if entry["kind"] == "restart":
            newest = {}
        elif receipt := receipts.get(entry["seq"]):
            step = run.flow.by_id[receipt.step]
            # Steps that were passed over stand in for what they need, which may just have changed.
            newest = {name: step_run for name, step_run in newest.items() if step_run.receipt}
            needs = [need(name, receipt.round) for name in step.needs]
            folder = run.folder / receipt.dir if receipt.dir else None
            step_run = StepRun(
                step, receipt.round, True, receipt, folder, needs, closed_with=overrides | receipt.settings
            )
            step_run.state = "skipped" if receipt.outcome == "skipped" else "done"
            newest[step.id] = step_runs[receipt.seq] = step_run
    return step_runs


def _look_at_files(run: Run, attempt: Attempt) -> None:
    receipt = attempt.receipt
    if attempt.dir is None:
        return
    folder = (run.folder / attempt.dir).resolve()
    if not folder.is_relative_to(run.folder.resolve()):
        attempt.damage = [f"{attempt.dir} (outside the run)"]
    elif (not receipt or receipt.outcome == "void") and not folder.exists():
        attempt.swept = True
    else:
        attempt.damage = rules.damage(run, receipt) if receipt else []
        attempt.collected = attempt.seq in run.history.collected
        attempt.folder = None if attempt.damage else folder


def _judge(run: Run, attempt: Attempt, receipt: Receipt, step_run: StepRun) -> None:
    if receipt.outcome != "done":
        attempt.fate = receipt.outcome
        return
    if step_run.step.waits:  # its conditions were checked as it was submitted, and only the warnings were kept
        attempt.checks = [
            Check(each, "met") for each in step_run.step.expect if each.otherwise != "warn" or not receipt.warnings
        ]
    else:
        attempt.checks = checks(run, step_run, step_run.step.expect, facts=FactNames(receipt.facts))
    if any(check.result == "unmet" for check in attempt.checks):
        attempt.fate = "rejected"
    elif attempt.damage:
        attempt.fate = "damaged"
    elif attempt.counts:
        attempt.fate = "done" if step_run.state == "done" else "replaced" if step_run.state == "skipped" else "stale"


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


def requirements(run: Run, step_run: StepRun) -> list[Check]:
    """The conditions on earlier facts, which can be looked at only once all that the step needs holds."""
    if step_run.state != "skipped" and all(need.holds for need in step_run.upstream.values()):
        return checks(run, step_run, step_run.step.require)
    return [Check(condition) for condition in step_run.step.require]
