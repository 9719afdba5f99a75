"""A quick look at the working tree: the steps after the edit, with no receipt and nothing in the journal."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from passgate.engine.context import Context, Progress, step_environment
from passgate.engine.gates import environment, rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.steps.attempt import perform
from passgate.engine.store.history import Receipt
from passgate.errors import InputError, PassgateError
from passgate.language import t, translated


def try_out(status: RunStatus, progress: Progress) -> Iterator[StepRun]:
    """Take the steps after the edit, as far as the first that waits, loops or may be skipped, or that fails.

    The status's step runs are overwritten as they go, so it must not be used afterwards.
    """
    run, edit = status.run, status.edit
    if not edit:
        raise InputError(t("the flow '{}' has no edit step to try. Use: passgate run", run.flow.name))
    if edit.closed or status.stopped:
        raise Refusal([Reason("recorded", t("This run takes no more edits."), command=run.command("status"))])
    status.insist(edit)
    if changed := environment.changes(run):
        raise Refusal(changed)
    later = status.step_runs[status.step_runs.index(edit) + 1 :]
    step_runs = list(takewhile(lambda each: _is_plain(each, edit), later))
    if not step_runs:
        message = t("No step after the edit can be tried: there is none, or the first waits or may be skipped.")
        raise Refusal([Reason("sufficient", message, command=run.command("submit", edit.step.id))])

    source = run.keep_snapshot()
    folder = run.workspace.work / "try" / run.id
    shutil.rmtree(folder, ignore_errors=True)
    # The note comes with the submission, so a step that asks for one of its sections must not end the look.
    sections = {names[0]: t("(not written yet)") for names in edit.step.sections}
    facts: dict[str, Any] = {"base": edit.source, "files": run.changed(edit.source, source), "sections": sections}
    edit.state, edit.dir = "done", None
    edit.receipt = Receipt(0, time.time(), edit.step.id, edit.round, "done", source=source, facts=facts)
    for step_run in step_runs:
        step_run.source, step_run.dir = source, folder / step_run.step.id
        step_run.dir.mkdir(parents=True)
        progress.began(step_run.step.id, translated(step_run.step.title))
        _take(status, step_run, progress)
        progress.ended(step_run.state, step_run.receipt.message if step_run.holds and step_run.receipt else "")
        yield step_run
        if not step_run.holds:
            return


def _is_plain(step_run: StepRun, edit: StepRun) -> bool:
    step = step_run.step
    # The edit is open, so a condition that it shares holds.
    taken = not step.when or bool(edit.step.when and edit.step.when.that == step.when.that)
    return step.kind in ("run", "task") and taken and not step.optional and step.on_base is None


def _take(status: RunStatus, step_run: StepRun, progress: Progress) -> None:
    run, step = status.run, step_run.step
    assert step_run.dir
    env, root = step_environment(), run.workspace.root
    context = Context(run, step_run, status.step_runs, out=step_run.dir, cwd=root, env=env, progress=progress)
    context.is_evidence = False
    step_run.receipt = Receipt(0, time.time(), step.id, step_run.round, "done", source=step_run.source)
    try:
        step_run.receipt.facts = perform(context)
        step_run.receipt.message = context.summary
        unmet = rules.unmet_expectations(run, step_run, step_run.receipt.facts)
        messages = [reason.message for each, reason in unmet if each.otherwise != "warn"]
        step_run.reasons = [Reason("sufficient", message, step.id) for message in messages[:1]]
    except PassgateError as error:
        step_run.reasons = [Reason("failed", str(error), step.id)]
    step_run.state = "failed" if step_run.reasons else "done"
