"""The turning points of a run: the edit opens, a round ends, the loop is stopped, the run finishes or restarts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from passgate.engine.definition import Param
from passgate.engine.flow import expressions
from passgate.engine.flow.params import coerce
from passgate.engine.gates import rejections
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source import originals
from passgate.engine.steps import kept_notes, rebasing, shelf
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import clauses, joined, mapped, some, t, translated


def settle(run: Run, say: Callable[[str], None]) -> RunStatus:
    """Look at the run, and record what follows from where it stands. Each writer calls this after each change."""
    run.forget_settings()
    shelf.finish_moving(run, say)
    status = RunStatus(run)
    if status.blockers:
        return status
    if status.probing.left_over and not _has_opened(status):
        shelf.set_probe_aside(status, say)
        status = RunStatus(run)
    while kept_notes.hand_in(status, say):
        status = RunStatus(run)
    history, edit = run.history, status.edit
    if edit and status.edit_is_open:
        if not _has_opened(status):
            run.keep(status.source)
            run.record("open", step=edit.step.id, round=edit.round, **status.locks())
        if history.shelf:
            shelf.unshelve(run, say)
            status = RunStatus(run)
    if status.state == "done" and not history.finished:
        skipped = {key: step_run for key, step_run in status.current.items() if step_run.state == "skipped"}
        run.record(
            "finish",
            source=status.last_source,
            scope=asdict(run.scope),
            settings=run.settings.values,
            passed_over={key: step_run.skipped_because for key, step_run in skipped.items()},
            rounds={key: step_run.round for key, step_run in skipped.items()},
        )
    return status


def _has_opened(status: RunStatus) -> bool:
    opened = status.run.history.opened
    return bool(opened and status.edit and opened["round"] == status.edit.round)


def _body(status: RunStatus, loop: StepRun) -> list[StepRun]:
    return [status.current[step.id] for step in status.run.flow.body(loop.step)[:-1]]


def turn(status: RunStatus, step_run: StepRun) -> None:
    """Take a loop step: end the loop, or begin another round."""
    run, loop = status.run, step_run.step.loop
    assert loop
    settings = run.settings.reader()
    names = step_run.names(run, settings)
    try:
        met = bool(expressions.evaluate(loop.until, names))
        detail = mapped(expressions.message(loop.met, names), str.strip) if met else ""
        most = coerce(Param("int", min=1), expressions.expand(loop.at_most, names))
    except (ValueError, expressions.ExpressionError) as error:
        way_on = t("Fix its settings, or end it with `{}`.", run.command("skip", step_run.step.id, "--reason", "WHY"))
        raise InputError(t("the loop '{}' cannot go on: {} {}", step_run.step.id, error, way_on)) from error
    again, number = not met and step_run.round < most, step_run.round
    reached = joined(filter(None, [t("the goal is met in round {}", number), detail]), ". ", "。")
    onward = t("round {} begins at '{}'", number + 1, loop.back_to)
    unmet = translated(loop.unmet) or t("the goal is not met")
    missed = clauses([unmet, onward if again else t("the limit of {} rounds is reached", most)])
    skipped = {each.step.id: each.skipped_because for each in _body(status, step_run) if each.state == "skipped"}
    run.record(
        "receipt",
        **step_run.place(run),
        outcome="done",
        message=reached if met else missed,
        source=step_run.source,
        facts={"met": met, "again": again, "rounds": step_run.round},
        settings=settings.read,
        needs=step_run.built_on(),
        passed_over=skipped if again else {},
        closed_with=settings.values if again else {},
    )


def skip(status: RunStatus, step_run: StepRun, reason: str) -> None:
    """Skip an optional step or, given a loop, the rest of it."""
    run, step = status.run, step_run.step
    if status.blockers:
        raise Refusal(status.blockers)
    if not step.optional and not step.loop:
        message = t("It is not optional, so it cannot be skipped.")
        raise Refusal([Reason("recorded", message, step.id, translated(step.why), run.command("next"))])
    if (step_run.holds and not (step.kind == "probe" and status.probing.open)) or step_run.closed:
        raise InputError(t("the step '{}' is already behind this run, so there is nothing to skip.", step.id))
    if step_run.reopens and status.edit:
        raise Refusal(status.edit.reasons)
    fields: dict[str, Any] = {}
    if step.kind == "probe" and status.probing.open and not status.edit_is_open:
        shelf.revert(status)
    if step.loop:
        fields["passed_over"] = _stop(status, step_run)
        fields["facts"] = {"met": False, "again": False, "rounds": step_run.round}
        fields["source"] = None if status.edit in _body(status, step_run) else step_run.source
    run.record("receipt", step=step.id, round=step_run.round, outcome="skipped", message=reason, **fields)


def retry(status: RunStatus, reason: str) -> None:
    """Allow one more attempt at the step that has rejected the candidate, for a fault of the machine."""
    run = status.run
    if status.blockers:
        raise Refusal(status.blockers)
    if not reason.strip():
        raise InputError(t("--retry needs a reason: say what was wrong with the machine."))
    step_run = next((each for each in status.step_runs if each.state == "failed"), None)
    last = step_run and rejections.earlier(run, step_run)
    if not step_run or not last or not last.rejects:
        raise InputError(t("no rejection needs a reason to be taken again. See what to do: {}", run.command("next")))
    if last.final:
        raise Refusal(status.reasons)
    fields = {"message": t("It is to be taken again: {}", reason), "source": step_run.source, "retried_because": reason}
    run.record("receipt", **step_run.place(run), outcome="void", **fields)


def _stop(status: RunStatus, loop: StepRun) -> dict[str, str]:
    """The step runs that stopping leaves out: what has not been done, and an edit that was not accepted."""
    run, body = status.run, _body(status, loop)
    first = next((step_run for step_run in body if not step_run.holds), loop)
    edit = status.edit if status.edit in body else None
    if loop.round == 1 and first is not loop and not (edit and status.edit_is_open):
        message = t("The first round's mandatory steps come before stopping. To end the run now, abort it.")
        raise Refusal([Reason("recorded", message, loop.step.id, command=run.command("next"))])
    if first is loop:
        return {}
    if edit and status.source != edit.source:
        message = t("The working tree holds a change that has not been accepted:")
        why = t("The run must end on a source that it has evidence for. Reverting keeps the change under a git ref.")
        changed = run.changed(edit.source, status.source)
        raise Refusal([Reason("source", message, loop.step.id, why, run.command("revert"), changed)])
    if not edit and (before := run.history.latest[loop.step.id, loop.round - 1].source) != loop.source:
        message = t("The source has changed since the last whole round:")
        why = t("The run must end on a source that it has evidence for, so this round must be finished.")
        changed = run.changed(before, loop.source)
        raise Refusal([Reason("source", message, loop.step.id, why, run.command("next"), changed)])
    start = min(body.index(first), body.index(edit) if edit else len(body))
    return {step_run.step.id: t("The loop was stopped.") for step_run in body[start:]}


def restart(run: Run, overrides: Mapping[str, Any], say: Callable[[str], None]) -> None:
    """Begin again from today's source and settings, on the record. After a rebase, the edit stays out of the base."""
    if run.history.ended and not run.journal.damaged_line:
        raise InputError(t("run {} has ended, and stays as it is. Use: {}", run.id, run.command_to_start()))
    if run.history.base and not run.workspace.source:
        raise Refusal(RunStatus(run).blockers)
    history, source = run.history, run.workspace.source
    kind = _work_in_hand(run) if source else None
    if kind:
        rebasing.insist_on_no_rebase(run)
    # The new settings come first, since they may say which files are source.
    history.overrides |= overrides
    history.finished = None
    history.ignored = source.note_ignored(history.ignored) if source else ""
    run.forget_settings()
    base = now = run.keep_snapshot()
    rebased = rebasing.new_base(run, now) if now else None
    change: dict[str, Any] = {}
    if source and history.base and now and rebased and rebased != now and kind:
        base = rebased
        source.keep(run.id, base)
        originals.inherit(source, history.base, base)
        change = shelf.save(run, kind, base, now) | {"carried": True}
    changed = run.changed(history.base, base)
    notes = kept_notes.choose(run, changed, change.get("files", [])) if rebased else {}
    damaged = run.journal.set_damage_aside().name if run.journal.damaged_line else None
    run.record(
        "restart",
        source=base,
        commit=source.head() if source else None,
        changed=changed,
        overrides=overrides,
        damaged_journal=damaged,
        ignored=history.ignored,
        submodules=source.submodules() if source else {},
        notes=notes,
    )
    if change and kind:
        entry = shelf.take_out(run, kind, change)
        fate = t("Your edit is shelved until the edit opens") if kind == "shelve" else t("Your probe is set aside")
        say(t("The new base has the commits that came in. {}: {}", fate, some(entry["files"])))
        say(t("To have it back now: {}", shelf.command_to_undo(run, entry)))
    elif kind and changed:
        say(t("The new base takes in what has changed since the old one: {}", some(changed)))


def _work_in_hand(run: Run) -> str | None:
    """How the user's own change is set aside after a rebase. None if the source was not open to change."""
    history = run.history
    if history.opened or any(parked.get("carried") for parked in history.shelf):
        return "shelve"
    probe = run.flow.probe and history.latest.get((run.flow.probe.id, 1))
    if not probe or probe.outcome != "done":
        return None
    served = any(entry["kind"] in ("unprobe", "revert") for entry in run.journal.entries[probe.seq :])
    return None if served else "unprobe"
