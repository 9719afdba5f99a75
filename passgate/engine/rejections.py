"""A candidate that has failed a check stays rejected, in this run and in later ones.

A check that fails one time in three passes in the end, so it is not taken again for the same candidate: its receipt
repeats the earlier one. It is taken again if the machine was at fault, or if a setting or an input has changed. For a
fault of the machine that passgate cannot see, the user may state a reason, and the run then ends with a warning.

A task that can tell for itself has `stands(facts)`: whether that result rejects the built bytes for good.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from passgate.engine import gates, inputs
from passgate.engine.candidates import same_to_a_check
from passgate.engine.definition import Step
from passgate.engine.history import Receipt
from passgate.engine.reasons import Reason, cause_of
from passgate.engine.run import Run
from passgate.engine.slots import Slot, fact_names

_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|Input/output error|Stale file handle|"
    r"Killed signal terminated|\bKilled$|Subprocess killed",
    re.MULTILINE,
)
_CANNOT_START = (126, 127)


@dataclass(frozen=True)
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


def judges_a_candidate(run: Run, slot: Slot) -> bool:
    edit = run.flow.edit
    if (
        not edit
        or edit.id not in slot.upstream
        or slot.step.kind not in ("run", "task")
        or slot.step.on_base is not None
    ):
        return False
    return slot.upstream[edit.id].state != "skipped"


def earlier(run: Run, slot: Slot, others: Iterable[Run] = ()) -> Earlier | None:
    if slot.closed or not judges_a_candidate(run, slot):
        return None
    for owner in (run, *(other for other in others if other.folder != run.folder)):
        for receipt in reversed(owner.history.receipts):
            step = owner.flow.by_id[receipt.step]
            if receipt.repeats or (step.run, step.task, step.on_base) != (slot.step.run, slot.step.task, None):
                continue
            if stands := getattr(_task(step), "stands", None):
                against = receipt.outcome == "done" and stands(receipt.facts) and _cause(run, slot, receipt)
                if against and _same_builds(run, slot, owner, receipt):
                    return Earlier(owner, receipt, rejects=True, final=True)
            elif step.id == slot.step.id and not (receipt.processes and machine_failed(receipt.processes[-1], "")):
                cause = _cause(run, slot, receipt)
                counts = cause or receipt.retried_because or (receipt.outcome == "done" and step.retries)
                if counts and _same_case(run, slot, owner, receipt, cause or ""):
                    return Earlier(owner, receipt, rejects=bool(cause))
    return None


def _task(step: Step) -> Any:
    from passgate.engine.registry import find_task

    return find_task(step.task) if step.task else None


def _cause(run: Run, slot: Slot, receipt: Receipt) -> str | None:
    """Why that result rejects. It is judged by today's other evidence, since a better note may have answered it."""
    if receipt.outcome not in ("done", "failed"):
        return None
    if receipt.outcome == "failed":
        if receipt.processes and machine_failed(receipt.processes[-1], receipt.message):
            return None
        checks = slot.step.run is not None or slot.step.reopen_on_failure
        return receipt.message if checks and (receipt.processes or receipt.repeats) else None
    for condition, reason in gates.unmet_conditions(run, slot, slot.step.expect, facts=fact_names(receipt.facts)):
        if condition.otherwise != "warn":
            return reason.message if condition.otherwise in ("reopen", "fail") else None
    return None


def _before(run: Run, step: str, receipt: Receipt) -> Receipt | None:
    return next((each for each in reversed(run.history.receipts) if each.step == step and each.seq < receipt.seq), None)


def _same_builds(run: Run, slot: Slot, owner: Run, receipt: Receipt) -> bool:
    """Whether the task must be given the same builds as then, and under the same locked settings."""
    shapes = getattr(_task(slot.step), "ARGUMENTS", {})
    then_args = owner.flow.by_id[receipt.step].args
    builds = {
        key: (need, _before(owner, str(then_args.get(key)), receipt))
        for key, name in slot.step.args.items()
        if key in shapes and shapes[key].required and (need := slot.upstream.get(str(name))) and "digest" in need.facts
    }
    locked = {key for key, param in run.flow.params.items() if param.locked} & receipt.settings.keys()
    return (
        bool(builds)
        and all(
            then and (then.facts.get("digest") == now.facts["digest"] or then.source == now.source)
            for now, then in builds.values()
        )
        and all(run.settings.values[key] == receipt.settings[key] for key in locked)
        and not inputs.changed(run.workspace, receipt.inputs)
    )


def _same_case(run: Run, slot: Slot, owner: Run, receipt: Receipt, cause: str) -> bool:
    """The same candidate, with the same settings and inputs for the step and for those before it."""
    values = run.settings.values | slot.closed_with
    before = [(need, _before(owner, name, receipt)) for name, need in slot.upstream.items()]
    same_builds = []
    for now, then in ((slot, receipt), *before):
        if not then:
            continue
        if any(values.get(key) != value for key, value in then.settings.items()):
            return False
        if now.state == "done" and now.receipt:  # an attempt that ended early has read less
            if not then.inputs.items() <= now.receipt.inputs.items():
                return False
            if now is not slot and judges_a_candidate(run, now) and (built := _built(now.step, then)):
                same_builds.append(built == _built(now.step, now.receipt))
        elif inputs.changed(run.workspace, then.inputs):
            return False
    same_build = bool(same_builds) and all(same_builds)
    return same_to_a_check(run, receipt.source, slot.source, f"{slot.step.run} {cause}", same_build=same_build)


def _built(step: Step, receipt: Receipt) -> object:
    """The bytes that a step has built: a task's `digest`, or a command's `outputs`."""
    outputs = tuple(f"{name}/" for name in step.outputs)
    files = {name: digest for name, digest in receipt.files.items() if f"{name}/".startswith(outputs)}
    return receipt.facts.get("digest") or files


def hold(run: Run, slot: Slot) -> None:
    """Keep a rejection in force although its step is now skipped, and say how to go on from one."""
    if slot.closed or not judges_a_candidate(run, slot):
        return
    if slot.state == "skipped" and _can_reopen(slot.step) and all(need.holds for need in slot.upstream.values()):
        own = (each for each in run.history.receipts if each.step == slot.step.id and _cause(run, slot, each))
        if any(own) and (last := earlier(run, slot)) and last.rejects:
            message = f"It has rejected this candidate, so it cannot be left out: {_cause(run, slot, last.receipt)}"
            slot.state, slot.reopens, slot.reasons = "failed", True, [Reason("sufficient", message, slot.step.id)]
    receipt = slot.receipt if slot.state == "failed" else None
    if receipt and (slot.step.run is not None or receipt.repeats) and _cause(run, slot, receipt):
        slot.reasons = [_with_way_on(run, receipt, reason) for reason in slot.reasons]


def _can_reopen(step: Step) -> bool:
    return step.reopen_on_failure or any(condition.otherwise == "reopen" for condition in step.expect)


def _with_way_on(run: Run, receipt: Receipt, reason: Reason) -> Reason:
    assert run.flow.edit
    why = reason.why
    if receipt.repeats:
        why = f"This candidate was rejected in {receipt.repeats['of']}, and that result stands. {why}".strip()
    if not receipt.repeats.get("final"):
        why += f" If the machine was at fault, say how: `{run.command('run', '--retry', 'WHY')}`."
    way_on = f"change the source, then `{run.command('submit', run.flow.edit.id)}`"
    return replace(reason, why=why.strip(), command=way_on if reason.command == run.command("run") else reason.command)


def second_tries(run: Run, slots: list[Slot]) -> Iterator[Reason]:
    """A warning for each check that failed and then passed with nothing changed, in whichever round."""
    attempts: dict[tuple[str, int, str | None], list[Receipt]] = {}
    for each in run.history.receipts:
        attempts.setdefault((each.step, each.round, each.source), []).append(each)
    for slot in slots:
        step, receipt = slot.step, slot.receipt
        if slot.state != "done" or not receipt or step.waits or step.loop:
            continue
        is_command = step.run is not None and not step.retries and (not run.flow.edit or judges_a_candidate(run, slot))
        tries = attempts[step.id, slot.round, receipt.source][:-1] if is_command or _can_reopen(step) else []
        causes = [
            cause
            for each in tries
            if not each.repeats and (cause := _cause(run, slot, each)) and _same_case(run, slot, run, each, cause)
        ]
        if causes or receipt.retried_because:
            times = f"{len(causes)} times" if len(causes) > 1 else "once"
            subject = f"round {slot.round}'s candidate" if run.flow.edit else "this source"
            message = f"It rejected {subject} {times}, then passed it unchanged"
            message += f": {cause_of(causes[-1])}" if causes else "."
            message += f" The reason given: {receipt.retried_because}" if receipt.retried_because else ""
            yield Reason("sufficient", message, step.id, "A check that fails only sometimes proves little.")
