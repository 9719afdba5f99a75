"""The four rules: evidence must be recorded, intact, fresh and sufficient.

Each reason is worded in the branch that decides it, so that the explanation cannot drift from the logic.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from passgate.engine import expressions, inputs
from passgate.engine.definition import Condition
from passgate.engine.digests import of_value
from passgate.engine.history import Receipt
from passgate.engine.reasons import Reason, Rule
from passgate.engine.run import Run
from passgate.engine.scope import is_litter
from passgate.engine.slots import Slot, fact_names
from passgate.masking import mask


def judge(run: Run, slot: Slot) -> None:
    """Set the slot's state and reasons. All that it needs must have been judged."""
    _judge(run, slot)
    receipt = slot.receipt
    if slot.step.loop and slot.holds and not slot.facts.get("met") and not slot.facts.get("again"):
        ending = "was stopped" if slot.state == "skipped" else "reached its limit"
        unmet = f"and {slot.step.loop.unmet}" if slot.step.loop.unmet else "with its goal not met"
        message = f"The loop {ending} in round {slot.round}, {unmet}."
        slot.warnings.append(Reason("sufficient", message, slot.step.id))
    if slot.state == "skipped":
        slot.identity = of_value([need.identity for need in slot.needs])
        slot.recipe = of_value([need.recipe for need in slot.needs])
    elif receipt:
        slot.identity = str(receipt.seq)
        slot.recipe = of_value([receipt.source, receipt.settings, receipt.inputs, [need.recipe for need in slot.needs]])


def _judge(run: Run, slot: Slot) -> None:
    step, receipt = slot.step, slot.receipt
    unmet = [need for need in slot.upstream.values() if not need.holds]
    if why := _skipped(run, slot, can_tell=not unmet):
        slot.state, slot.skipped_because = "skipped", why
    elif receipt is None:
        verb = "has not been submitted" if step.waits else "has not run"
        slot.reasons = [_reason(run, slot, "recorded", f"It {verb}.", step.why)]
    elif receipt.outcome == "void":
        slot.state, slot.reasons = "failed", [_reason(run, slot, "fresh", receipt.message)]
        slot.inconclusive = True
    elif not slot.closed and (stale := _staleness(run, slot, receipt, unmet)):
        slot.state, slot.reasons = "stale", [stale]
    elif receipt.outcome == "failed":
        slot.state, slot.reasons = "failed", [_reason(run, slot, "failed", receipt.message)]
        slot.reopens = step.reopen_on_failure and not slot.closed
    else:
        # Facts live in the journal, and come first: damaging a bad result's files must not buy another try.
        _check_expectations(run, slot)
        if slot.state == "done" and (damaged := damage(run, receipt)):
            message = f"Its evidence in {slot.dir} is not as it was recorded:"
            why = "Damaged evidence is never built on."
            slot.state, slot.reasons = "stale", [_reason(run, slot, "intact", message, why, damaged)]


def _reason(run: Run, slot: Slot, rule: Rule, message: str, why: str = "", files: Iterable[str] = ()) -> Reason:
    command = run.command_to_submit(slot.step) if slot.step.waits else run.command("run")
    return Reason(rule, message, slot.step.id, why, command, list(files))


def _skipped(run: Run, slot: Slot, can_tell: bool) -> str:
    step, receipt, finished = slot.step, slot.receipt, run.history.finished
    # A skip that names a source rests on earlier rounds' evidence, and goes stale with it.
    if receipt and receipt.outcome == "skipped" and (slot.closed or receipt.source in (None, slot.source)):
        return receipt.message
    if finished and slot.round == finished["rounds"].get(step.id) and step.id in finished["passed_over"]:
        return str(finished["passed_over"][step.id])
    if step.with_probe and run.flow.probe and (probe := slot.upstream[run.flow.probe.id]).state == "skipped":
        return probe.skipped_because
    if step.when and can_tell and not slot.closed:
        names = slot.names(run, run.settings.reader())
        try:
            if not expressions.evaluate(step.when.that, names):
                return expressions.render(step.when.message, names)
        except expressions.ExpressionError:
            pass  # a step that cannot be shown to be needless is taken
    return ""


def _staleness(run: Run, slot: Slot, receipt: Receipt, unmet: list[Slot]) -> Reason | None:
    if not slot.step.changes_source and receipt.source != slot.source:
        why = "Evidence speaks only for the source that it was made from."
        changed = run.changed(receipt.source, slot.source)
        return _reason(run, slot, "fresh", "The source has changed since it was made:", why, changed)
    for key, then in receipt.settings.items():
        if (now := run.settings.values[key]) != then:
            message = f"It was made with {key} = {show(then)}, which is now {show(now)}."
            return _reason(run, slot, "fresh", message)
    if changed := inputs.changed(run.workspace, receipt.inputs):
        return _reason(run, slot, "fresh", "Its inputs have changed since it was made:", files=changed)
    if unmet:
        return _reason(run, slot, "fresh", f"It was built on '{unmet[0].step.id}', which no longer holds.")
    for name, identity in slot.built_on().items():
        if receipt.needs.get(name) != identity:
            return _reason(run, slot, "fresh", f"It was built on an earlier attempt at '{name}'.")
    return None


def show(value: Any) -> str:
    text = json.dumps(mask.shown(value), ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."


def damage(run: Run, receipt: Receipt) -> list[str]:
    """The files that differ from the receipt, each with what happened to it."""
    if receipt.dir is None:
        return []
    then, now = receipt.files, run.workspace.digests.folder(f"{run.folder}/{receipt.dir}")
    if now == then:
        return []
    collected = receipt.seq in run.history.collected
    found = []
    for name in sorted(then.keys() | now.keys()):
        if name not in now:
            found += [] if collected and receipt.holds_bulk(name) else [f"{name} (missing)"]
        elif name not in then:
            found += [] if is_litter(name) else [f"{name} (added)"]
        elif now[name] != then[name]:
            found.append(f"{name} (changed)")
    return found


def unmet_conditions(
    run: Run, slot: Slot, conditions: list[Condition], **extra: Any
) -> Iterator[tuple[Condition, Reason]]:
    """A reason's command is the condition's `fix`, which may be empty."""
    if not conditions:
        return
    names = slot.names(run, run.settings.reader(slot.closed_with), **extra)
    for condition in conditions:
        try:
            if expressions.evaluate(condition.that, names):
                continue
            message, why, fix = (
                expressions.render(t, names) for t in (condition.message, condition.why, condition.fix)
            )
        except expressions.ExpressionError as error:
            message, why, fix = str(error), "A fact that is absent proves nothing.", ""
        yield condition, Reason("sufficient", message, slot.step.id, why, fix)


def _check_expectations(run: Run, slot: Slot) -> None:
    slot.state = "done"
    if slot.step.waits and slot.receipt:  # checked as it was submitted
        slot.warnings += [Reason("sufficient", message, slot.step.id) for message in slot.receipt.warnings]
        return
    for condition, reason in unmet_conditions(run, slot, slot.step.expect, facts=fact_names(slot.facts)):
        if condition.otherwise == "warn":
            slot.warnings.append(reason)
        else:
            # Later conditions may take this one for granted, so the first that fails is the verdict.
            slot.state, slot.reasons = "failed", [replace(reason, command=reason.command or run.command("run"))]
            slot.reopens = condition.otherwise == "reopen" and not slot.closed
            slot.inconclusive = condition.otherwise != "fail"
            return


def gate(run: Run, slot: Slot) -> list[Reason]:
    """Why the step may not be taken now; nothing if its gate is open."""
    unmet = [need for need in slot.upstream.values() if not need.holds]
    if unmet:
        roots = [need for need in unmet if all(earlier.holds for earlier in need.upstream.values())]
        return [reason for need in roots for reason in need.reasons]
    reasons = []
    for condition, reason in unmet_conditions(run, slot, slot.step.require):
        if condition.otherwise == "warn":
            slot.warnings += [] if reason in slot.warnings else [reason]
        else:
            slot.reopens = slot.reopens or (condition.otherwise == "reopen" and not slot.closed)
            slot.inconclusive = condition.otherwise != "fail"
            reasons.append(reason if reason.command else replace(reason, command=_way_past_requirement(run, slot)))
    return reasons


def _way_past_requirement(run: Run, slot: Slot) -> str:
    """`run` alone would not do: the evidence that falls short still holds, so it is not made again."""
    if slot.step.optional and not slot.closed:
        return run.command("skip", slot.step.id, "--reason", "WHY")
    return f"put that right, then `{run.command('run')}`; or `{run.command_to_begin_again()}` makes all evidence anew"


def unrepeatable(run: Run, slot: Slot) -> list[Reason]:
    """Why a closed step cannot be taken again: the later ones would go on speaking for the inputs of that time."""
    then = run.history.last_done(slot.step.id, slot.round) if slot.closed and not slot.holds else None
    if not then or not (changed := inputs.changed(run.workspace, then.inputs)):
        return []
    message = "Its evidence must be made again, but its inputs are no longer those that it was made from:"
    way_on = f"put them back, then `{run.command('run')}`; or `{run.command_to_begin_again()}`"
    return [Reason("fresh", message, slot.step.id, command=way_on, files=changed)]
