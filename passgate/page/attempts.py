"""Every attempt in a run's journal, with what became of it and whether its files can be shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from passgate.engine.definition import Step
from passgate.engine.gates import outcomes, rejections, rules
from passgate.engine.gates.outcomes import Check
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.store.history import Receipt
from passgate.engine.store.journal import Entry
from passgate.engine.store.run import Run
from passgate.language import t
from passgate.page import limits

Fate = outcomes.Fate | Literal["interrupted", "running", "damaged", "refused"]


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
    rejects_edit: bool = False
    """It found fault with an edit, and not with a setting, the baseline or the machine."""


def attempts_of(status: RunStatus) -> tuple[list[Attempt], int]:
    """The attempts to show, oldest first, and how many earlier ones the limit leaves out."""
    run = status.run
    judged = {each.receipt.seq: each for each in outcomes.attempts(run, status.step_runs)}
    begun = {entry["dir"]: entry for entry in run.journal.entries if entry["kind"] == "begin"}
    receipted = {receipt.dir for receipt in run.history.receipts}
    attempts = [_unfinished(status, entry) for folder, entry in begun.items() if folder not in receipted]
    for seq, each in judged.items():
        own = each.receipt
        time = begun[own.dir]["time"] if own.dir in begun else own.time
        attempts.append(Attempt(seq, each.step, own.round, time, own.source, own.dir, own, "done", each.counts))
    shown = sorted(attempts, key=lambda each: (each.counts, each.seq))[-limits.ATTEMPTS :]
    # An edit that the same step then passed was not at fault, unless that step is a flaky check.
    flaky = {warning.step for warning in rejections.second_tries(run, status.step_runs)}
    passed = {
        (each.step.id, each.source) for each in status.step_runs if each.state == "done" and each.step.id not in flaky
    }
    for attempt in shown:  # only these are worth the work
        _look_at_files(run, attempt)
        if attempt.receipt:
            outcome = judged[attempt.seq]
            fate: Fate = outcome.fate
            attempt.checks = outcome.checks
            if fate in ("rejected", "failed") and (attempt.step.id, attempt.source) not in passed:
                attempt.rejects_edit = outcome.rejects and rejections.judges_a_candidate(run, outcome.step_run)
            if fate == "rejected" and not (attempt.rejects_edit if run.flow.edit else outcome.rejects):
                fate = "refused"
            attempt.fate = "damaged" if attempt.damage and fate in ("done", "stale", "replaced") else fate
    return sorted(shown, key=lambda each: each.seq), len(attempts) - len(shown)


def _unfinished(status: RunStatus, entry: Entry) -> Attempt:
    run = status.run
    fate: Fate = "running" if status.state == "running" and entry is run.history.begun else "interrupted"
    step = run.flow.by_id[entry["step"]]
    return Attempt(entry["seq"], step, entry["round"], entry["time"], entry["source"], entry["dir"], None, fate)


def _look_at_files(run: Run, attempt: Attempt) -> None:
    receipt = attempt.receipt
    if attempt.dir is None:
        return
    folder = (run.folder / attempt.dir).resolve()
    if not folder.is_relative_to(run.folder.resolve()):
        attempt.damage = [t("{} (outside the run)", attempt.dir)]
    elif (not receipt or receipt.outcome == "void") and not folder.exists():
        attempt.swept = True
    else:
        attempt.damage = rules.damage(run, receipt) if receipt else []
        attempt.collected = attempt.seq in run.history.collected
        attempt.folder = None if attempt.damage else folder


def requirements(run: Run, step_run: StepRun) -> list[Check]:
    """The conditions on earlier facts, which can be looked at only once all that the step needs holds."""
    if step_run.state != "skipped" and all(need.holds for need in step_run.upstream.values()):
        return outcomes.checks(run, step_run, step_run.step.require)
    return [Check(condition) for condition in step_run.step.require]
