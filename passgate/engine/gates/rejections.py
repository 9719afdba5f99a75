"""A candidate that has failed a check stays rejected, in this run and in later ones.

A check that fails one time in three passes in the end, so it is not taken again for the same candidate: its receipt
repeats the earlier one. It is taken again if the machine was at fault, or if a setting or an input has changed. For a
fault of the machine that passgate cannot see, the user may state a reason, and the run then ends with a warning.

A task that can tell for itself has `stands(facts)`: whether that result rejects the built bytes for good.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from passgate.engine.definition import Step
from passgate.engine.gates import rules
from passgate.engine.gates.candidates import same_to_a_check
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, cause_of
from passgate.engine.source import inputs
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.language import said, sentences, t

_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|Input/output error|Stale file handle|"
    r"Killed signal terminated|\bKilled$|Subprocess killed",
    re.MULTILINE,
)
_CANNOT_START = (126, 127)


@dataclass(eq=False, repr=False)
class Earlier:
    """What this check has last said of this candidate."""

    run: Run
    receipt: Receipt
    rejects: bool
    final: bool = False
    """No stated reason gets it another attempt."""


def machine_failed(process: Mapping[str, Any], output: str) -> bool:
    """Whether a command was killed, ran out of time or room, or could not be started."""
    if process["ending"] == "finished" and not process["exit_code"]:
        return False
    ended = process["ending"] in ("killed", "timeout") or process["exit_code"] in _CANNOT_START
    return ended or fault_of_machine(output) is not None


def fault_of_machine(output: str) -> str | None:
    """The words with which the system says that it, and not the program, has failed."""
    return found[0] if (found := _MACHINE.search(output)) else None


def judges_a_candidate(run: Run, step_run: StepRun) -> bool:
    is_check = step_run.step.kind in ("run", "task") and step_run.step.on_base is None
    edit = run.flow.edit and step_run.upstream.get(run.flow.edit.id)
    return bool(edit and edit.state != "skipped" and is_check)


def earlier(run: Run, step_run: StepRun, *, in_any_run: bool = True) -> Earlier | None:
    if step_run.closed or not judges_a_candidate(run, step_run):
        return None
    for owner in run.and_others() if in_any_run else [run]:
        for receipt in reversed(owner.history.receipts):
            step = owner.flow.by_id[receipt.step]
            if receipt.repeats or (step.run, step.task, step.on_base) != (step_run.step.run, step_run.step.task, None):
                continue
            if stands := getattr(_task(step), "stands", None):
                against = receipt.outcome == "done" and stands(receipt.facts) and why_rejected(run, step_run, receipt)
                if against and _same_builds(run, step_run, owner, receipt):
                    return Earlier(owner, receipt, rejects=True, final=True)
            elif step.id == step_run.step.id and not (receipt.processes and machine_failed(receipt.processes[-1], "")):
                cause = why_rejected(run, step_run, receipt)
                counts = cause or receipt.retried_because or (receipt.outcome == "done" and step.retries)
                if counts and _same_case(run, step_run, owner, receipt, cause or ""):
                    return Earlier(owner, receipt, rejects=bool(cause))
    return None


def _task(step: Step) -> Any:
    from passgate.engine.flow.registry import find_task  # `status` seldom needs it

    return find_task(step.task) if step.task else None


def why_rejected(run: Run, step_run: StepRun, receipt: Receipt) -> str | None:
    """Why that result rejects. It is judged by today's other evidence, since a better note may have answered it."""
    if receipt.outcome not in ("done", "failed"):
        return None
    if receipt.outcome == "failed":
        if receipt.processes and machine_failed(receipt.processes[-1], receipt.message):
            return None
        checks = step_run.step.run is not None or step_run.step.reopen_on_failure
        return receipt.message if checks and (receipt.processes or receipt.repeats) else None
    for condition, reason in rules.unmet_expectations(run, step_run, receipt.facts):
        if condition.otherwise != "warn":
            return reason.message if condition.otherwise in ("reopen", "fail") else None
    return None


def _before(run: Run, step: str, receipt: Receipt) -> Receipt | None:
    return next((each for each in reversed(run.history.receipts) if each.step == step and each.seq < receipt.seq), None)


def _same_builds(run: Run, step_run: StepRun, owner: Run, receipt: Receipt) -> bool:
    """Whether the task must be given the same builds as then, and under the same locked settings."""
    shapes = getattr(_task(step_run.step), "ARGUMENTS", {})
    then_args, same = owner.flow.by_id[receipt.step].args, []
    for key, name in step_run.step.args.items():
        now = step_run.upstream.get(str(name))
        if key in shapes and shapes[key].required and now and "digest" in now.facts:
            then = _before(owner, str(then_args.get(key)), receipt)
            same.append(then and (then.facts.get("digest") == now.facts["digest"] or then.source == now.source))
    locked = {key for key, param in run.flow.params.items() if param.locked} & receipt.settings.keys()
    same_settings = all(run.settings.values[key] == receipt.settings[key] for key in locked)
    return bool(same) and all(same) and same_settings and not inputs.changed(run.workspace, receipt.inputs)


def _same_case(run: Run, step_run: StepRun, owner: Run, receipt: Receipt, cause: str) -> bool:
    """The same candidate, with the same settings and inputs for the step and for those before it."""
    values = run.settings.values | step_run.closed_with
    before = [(need, _before(owner, name, receipt)) for name, need in step_run.upstream.items()]
    same_builds = []
    for now, then in ((step_run, receipt), *before):
        if not then:
            continue
        if any(values.get(key) != value for key, value in then.terms.items()):
            return False
        if now.state == "done" and now.receipt:  # an attempt that ended early has read less
            if not then.inputs.items() <= now.receipt.inputs.items():
                return False
            if now is not step_run and judges_a_candidate(run, now) and (built := _built(now.step, then)):
                same_builds.append(built == _built(now.step, now.receipt))
        elif inputs.changed(run.workspace, then.inputs):
            return False
    same_build = bool(same_builds) and all(same_builds)
    words = f"{step_run.step.run} {said(cause, 'en')}"
    return same_to_a_check(run, receipt.source, step_run.source, words, same_build=same_build)


def _built(step: Step, receipt: Receipt) -> object:
    """The bytes that a step has built: a task's `digest`, or a command's `outputs`."""
    outputs = tuple(f"{name}/" for name in step.outputs)
    files = {name: digest for name, digest in receipt.files.items() if f"{name}/".startswith(outputs)}
    return receipt.facts.get("digest") or files


def hold(run: Run, step_run: StepRun) -> None:
    """Keep a rejection in force although its step is now skipped, and say how to go on from one."""
    if step_run.closed or not judges_a_candidate(run, step_run):
        return
    step = step_run.step
    if step_run.state == "skipped" and _can_reopen(step) and not step_run.unmet_needs:
        own = (each for each in run.history.receipts if each.step == step.id and why_rejected(run, step_run, each))
        if any(own) and (last := earlier(run, step_run, in_any_run=False)) and last.rejects:
            cause = why_rejected(run, step_run, last.receipt)
            message = t("It has rejected this candidate, so it cannot be left out: {}", cause)
            step_run.mark("failed", Reason("sufficient", message, step.id))
            step_run.reopens = True
    receipt = step_run.receipt if step_run.state == "failed" else None
    if receipt and (step_run.step.run is not None or receipt.repeats) and why_rejected(run, step_run, receipt):
        step_run.reasons = [_with_way_on(run, receipt, reason) for reason in step_run.reasons]


def _can_reopen(step: Step) -> bool:
    return step.reopen_on_failure or any(condition.otherwise == "reopen" for condition in step.expect)


def _with_way_on(run: Run, receipt: Receipt, reason: Reason) -> Reason:
    assert run.flow.edit
    repeats, retry = receipt.repeats, run.command("run", "--retry", "WHY")
    stands = t("This candidate was rejected in {}, and that result stands.", repeats["of"]) if repeats else ""
    way_out = "" if repeats.get("final") else t("If the machine was at fault, say how: `{}`.", retry)
    way_on = t("change the source, then `{}`", run.command("submit", run.flow.edit.id))
    command = way_on if reason.command == run.command("run") else reason.command
    return replace(reason, why=sentences([stands, reason.why, way_out]), command=command)


def second_tries(run: Run, step_runs: list[StepRun]) -> Iterator[Reason]:
    """A warning for each check that failed and then passed with nothing changed, in whichever round."""
    attempts: dict[tuple[str, int, str | None], list[Receipt]] = {}
    for each in run.history.receipts:
        attempts.setdefault((each.step, each.round, each.source), []).append(each)
    for step_run in step_runs:
        step, receipt = step_run.step, step_run.receipt
        if step_run.state != "done" or not receipt or step.waits or step.loop:
            continue
        judges = not run.flow.edit or judges_a_candidate(run, step_run)
        is_command = step.run is not None and not step.retries and judges
        tries = attempts[step.id, step_run.round, receipt.source][:-1] if is_command or _can_reopen(step) else []
        found = ((each, why_rejected(run, step_run, each)) for each in tries if not each.repeats)
        causes = [cause for each, cause in found if cause and _same_case(run, step_run, run, each, cause)]
        if causes or receipt.retried_because:
            subject = t("round {}'s candidate", step_run.round) if run.flow.edit else t("this source")
            passed = t("It rejected {} {:once|# times}, then passed it unchanged", subject, len(causes) or 1)
            message = t("{}: {}", passed, cause_of(causes[-1])) if causes else t("{}.", passed)
            given = receipt.retried_because and t("The reason given: {}", receipt.retried_because)
            why = t("A check that fails only sometimes proves little.")
            yield Reason("sufficient", sentences([message, given]), step.id, why)
