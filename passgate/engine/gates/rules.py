"""The four rules: evidence must be recorded, intact, fresh and sufficient.

Each reason is worded in the branch that decides it, so that the explanation cannot drift from the logic.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from passgate.engine.definition import UNMET, Condition
from passgate.engine.flow import expressions
from passgate.engine.flow.names import FactNames
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Rule
from passgate.engine.source import inputs
from passgate.engine.source.digests import of_value
from passgate.engine.source.scope import is_litter
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.language import t, translated
from passgate.masking import mask


def judge(run: Run, step_run: StepRun) -> None:
    """Set the step run's state and reasons. All that it needs must have been judged."""
    _judge(run, step_run)
    loop, receipt = step_run.step.loop, step_run.receipt
    if loop and step_run.holds and not step_run.facts.get("met") and not step_run.facts.get("again"):
        ending = t("was stopped") if step_run.state == "skipped" else t("reached its limit")
        unmet = t("and {}", translated(loop.unmet)) if loop.unmet else t("with its goal not met")
        message = t("The loop {} in round {}, {}.", ending, step_run.round, unmet)
        step_run.warnings.append(Reason("sufficient", message, step_run.step.id))
    digests = [need.inputs_digest for need in step_run.needs]
    if step_run.state == "skipped":
        step_run.attempt_id = of_value([need.attempt_id for need in step_run.needs])
        step_run.inputs_digest = of_value(digests)
    elif receipt:
        step_run.attempt_id = str(receipt.seq)
        step_run.inputs_digest = of_value([receipt.source, receipt.settings, receipt.inputs, digests])


def _judge(run: Run, step_run: StepRun) -> None:
    step, receipt, unmet = step_run.step, step_run.receipt, step_run.unmet_needs
    if why := _skipped(run, step_run, can_tell=not unmet):
        step_run.state, step_run.skipped_because = "skipped", why
    elif receipt is None:
        message = t("It has not been submitted.") if step.waits else t("It has not run.")
        step_run.reasons = [_reason(run, step_run, "recorded", message, translated(step.why))]
    elif receipt.outcome == "void":
        step_run.state, step_run.reasons = "failed", [_reason(run, step_run, "fresh", receipt.message)]
        step_run.inconclusive = True
    elif not step_run.closed and (stale := _staleness(run, step_run, receipt, unmet)):
        step_run.state, step_run.reasons = "stale", [stale]
    elif receipt.outcome == "failed":
        step_run.state, step_run.reasons = "failed", [_reason(run, step_run, "failed", receipt.message)]
        step_run.reopens = step.reopen_on_failure and not step_run.closed
    else:
        # Facts live in the journal, and come first: damaging a bad result's files must not buy another try.
        _check_expectations(run, step_run)
        if step_run.state == "done" and (damaged := damage(run, receipt)):
            message = t("Its evidence in {} is not as it was recorded:", step_run.dir)
            why = t("Damaged evidence is never built on.")
            step_run.state, step_run.reasons = "stale", [_reason(run, step_run, "intact", message, why, damaged)]


def _reason(run: Run, step_run: StepRun, rule: Rule, message: str, why: str = "", files: Iterable[str] = ()) -> Reason:
    command = run.command_to_submit(step_run.step) if step_run.step.waits else run.command("run")
    return Reason(rule, message, step_run.step.id, why, command, list(files))


def _skipped(run: Run, step_run: StepRun, can_tell: bool) -> str:
    step, receipt, finished = step_run.step, step_run.receipt, run.history.finished
    # A skip that names a source rests on earlier rounds' evidence, and goes stale with it.
    if receipt and receipt.outcome == "skipped" and (step_run.closed or receipt.source in (None, step_run.source)):
        return receipt.message
    if finished and step_run.round == finished["rounds"].get(step.id) and step.id in finished["passed_over"]:
        return str(finished["passed_over"][step.id])
    if step.with_probe and run.flow.probe and (probe := step_run.upstream[run.flow.probe.id]).state == "skipped":
        return probe.skipped_because
    if step.when and can_tell and not step_run.closed:
        names = step_run.names(run, run.settings.reader())
        with suppress(expressions.ExpressionError):  # a step that cannot be shown to be needless is taken
            if not expressions.evaluate(step.when.that, names):
                return _message(step.when, names)
    return ""


def _staleness(run: Run, step_run: StepRun, receipt: Receipt, unmet: list[StepRun]) -> Reason | None:
    if not step_run.step.changes_source and receipt.source != step_run.source:
        why = t("Evidence speaks only for the source that it was made from.")
        changed = run.changed(receipt.source, step_run.source)
        return _reason(run, step_run, "fresh", t("The source has changed since it was made:"), why, changed)
    for key, then in (receipt.terms | ({"language": receipt.language} if receipt.language else {})).items():
        if (now := run.settings.values[key]) != then:
            message = t("It was made with {} = {}, which is now {}.", key, show(then), show(now))
            return _reason(run, step_run, "fresh", message)
    if changed := inputs.changed(run.workspace, receipt.inputs):
        return _reason(run, step_run, "fresh", t("Its inputs have changed since it was made:"), files=changed)
    if unmet:
        return _reason(run, step_run, "fresh", t("It was built on '{}', which no longer holds.", unmet[0].step.id))
    for name, attempt_id in step_run.built_on().items():
        if receipt.needs.get(name) != attempt_id:
            return _reason(run, step_run, "fresh", t("It was built on an earlier attempt at '{}'.", name))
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
            found += [] if collected and receipt.holds_bulk(name) else [t("{} (missing)", name)]
        elif name not in then:
            found += [] if is_litter(name) else [t("{} (added)", name)]
        elif now[name] != then[name]:
            found.append(t("{} (changed)", name))
    return found


def unmet_conditions(
    run: Run, step_run: StepRun, conditions: list[Condition], **extra: Any
) -> Iterator[tuple[Condition, Reason]]:
    """A reason's command is the condition's `fix`, which may be empty."""
    if not conditions:
        return
    names = step_run.names(run, run.settings.reader(step_run.closed_with), **extra)
    for condition in conditions:
        try:
            if expressions.evaluate(condition.that, names):
                continue
            message = _message(condition, names)
            why, fix = expressions.message(condition.why, names), expressions.message(condition.fix, names)
        except expressions.ExpressionError as error:
            message, why, fix = str(error), t("A fact that is absent proves nothing."), ""
        yield condition, Reason("sufficient", message, step_run.step.id, why, fix)


def _message(condition: Condition, names: dict[str, Any]) -> str:
    is_bare = condition.message == UNMET.format(condition.that)
    return t(UNMET, condition.that) if is_bare else expressions.message(condition.message, names)


def unmet_expectations(
    run: Run, step_run: StepRun, facts: dict[str, Any], **extra: Any
) -> Iterator[tuple[Condition, Reason]]:
    return unmet_conditions(run, step_run, step_run.step.expect, facts=FactNames(facts), **extra)


def _check_expectations(run: Run, step_run: StepRun) -> None:
    step_run.state = "done"
    if step_run.step.waits and step_run.receipt:  # checked as it was submitted
        step_run.warnings += [Reason("sufficient", message, step_run.step.id) for message in step_run.receipt.warnings]
        return
    for condition, reason in unmet_expectations(run, step_run, step_run.facts):
        if condition.otherwise == "warn":
            step_run.warnings.append(reason)
        else:
            # Later conditions may take this one for granted, so the first that fails is the verdict.
            step_run.state, step_run.reasons = "failed", [replace(reason, command=reason.command or run.command("run"))]
            step_run.reopens = condition.otherwise == "reopen" and not step_run.closed
            step_run.inconclusive = condition.otherwise != "fail"
            return


def gate(run: Run, step_run: StepRun) -> list[Reason]:
    """Why the step may not be taken now; nothing if its gate is open."""
    if unmet := step_run.unmet_needs:
        return [reason for need in unmet if not need.unmet_needs for reason in need.reasons]
    reasons = []
    for condition, reason in unmet_conditions(run, step_run, step_run.step.require):
        if condition.otherwise == "warn":
            step_run.warnings += [] if reason in step_run.warnings else [reason]
        else:
            step_run.reopens = step_run.reopens or (condition.otherwise == "reopen" and not step_run.closed)
            step_run.inconclusive = condition.otherwise != "fail"
            reasons.append(reason if reason.command else replace(reason, command=_way_past_requirement(run, step_run)))
    return reasons


def _way_past_requirement(run: Run, step_run: StepRun) -> str:
    """`run` alone would not do: the evidence that falls short still holds, so it is not made again."""
    if step_run.step.optional and not step_run.closed:
        return run.command("skip", step_run.step.id, "--reason", "WHY")
    return t("fix that, then `{}`; or `{}` makes all evidence again", run.command("run"), run.command_to_begin_again())


def unrepeatable(run: Run, step_run: StepRun) -> list[Reason]:
    """Why a closed step cannot be taken again: the later ones would go on speaking for the inputs of that time."""
    then = run.history.last_done(step_run.step.id, step_run.round) if step_run.closed and not step_run.holds else None
    if not then or not (changed := inputs.changed(run.workspace, then.inputs)):
        return []
    message = t("Its evidence must be made again, but its inputs are no longer those that it was made from:")
    way_on = t("put them back, then `{}`; or `{}`", run.command("run"), run.command_to_begin_again())
    return [Reason("fresh", message, step_run.step.id, command=way_on, files=changed)]
