"""One attempt at a step: a new folder, the work, the checks that nothing moved meanwhile, and last the receipt."""

from __future__ import annotations

import json
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import Any

from passgate.engine.context import LOG, Context, Progress, SourceMoved
from passgate.engine.flow.registry import as_declared, find_task
from passgate.engine.gates import rejections, rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.process.owners import owner
from passgate.engine.source import inputs, worktree
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.errors import PassgateError, ToolError
from passgate.language import LANGUAGES, sentences, some, t
from passgate.masking.files import mask_folder

FACTS = "facts.json"
MAX_FACTS_BYTES = 1 << 20
_NEARLY_FULL_BYTES = 64 << 10


def attempt(status: RunStatus, step_run: StepRun, env: Mapping[str, str], progress: Progress, retry: bool) -> str:
    """Take a step whose gate is open. Returns the outcome on its receipt. `retry` is for the step's own `retries`."""
    run = status.run
    run.keep(status.source)
    last = None if retry else rejections.earlier(run, step_run)
    if last and last.rejects:
        return _repeat(run, step_run, last)
    while True:
        receipt = _attempt(status, step_run, env, progress, last.receipt.retried_because if last else "")
        if receipt.outcome != "void" or not receipt.rewritten:
            return receipt.outcome
        progress.say(t("{} It is taken again.", receipt.message))


def _attempt(status: RunStatus, step_run: StepRun, env: Mapping[str, str], progress: Progress, because: str) -> Receipt:
    run = status.run
    out = run.new_attempt_folder(step_run.step.id)
    run.record("begin", **step_run.place(run, out), source=step_run.source, owner=owner())
    began = time.monotonic()
    context = Context(run, step_run, status.step_runs, out=out, cwd=run.workspace.root, env=env, progress=progress)
    with _in_its_source(status, context):
        outcome, facts, message, rewritten = _work(run, context)
    language = context.report and context.params.values.get("language")
    rare = {"rewritten": rewritten, "retried_because": because, "language": language in LANGUAGES and language}
    run.record(
        "receipt",
        **step_run.place(run, out),
        outcome=outcome,
        message=message,
        source=step_run.source,
        files=run.workspace.digests.folder(out),
        bulk=context.bulk,
        facts=facts,
        settings=context.params.read,
        inputs=context.inputs,
        environment=context.needed_env,
        needs=step_run.built_on(),
        processes=context.processes,
        seconds=round(time.monotonic() - began, 3),
        report=context.report,
        **{key: value for key, value in rare.items() if value},
    )
    return run.history.receipts[-1]


def _repeat(run: Run, step_run: StepRun, last: rejections.Earlier) -> str:
    """Record an earlier rejection as this step's result, with a copy of its log."""
    then, out = last.receipt, run.new_attempt_folder(step_run.step.id)
    log = last.run.folder / str(then.dir) / LOG
    if log.is_file() and not log.is_symlink():
        shutil.copyfile(log, out / LOG)
    run.record(
        "receipt",
        **step_run.place(run, out),
        outcome=then.outcome,
        message=then.message,
        source=step_run.source,
        files=run.workspace.digests.folder(out),
        facts=then.facts,
        settings={key: run.settings.values[key] for key in then.settings if key in run.flow.params},
        inputs=then.inputs,
        needs=step_run.built_on(),
        repeats={"of": f"{last.run.id}/{then.dir}", "final": last.final},
    )
    return "repeated"


@contextmanager
def _in_its_source(status: RunStatus, context: Context) -> Iterator[None]:
    """Move the attempt into a copy, unless the working tree is the source that it needs."""
    workspace, step_run = status.run.workspace, context.step_run
    is_here = step_run.source == status.source and step_run.step.on_base is None
    if is_here or not step_run.source or not workspace.source:
        yield
        return
    tree = step_run.source
    if step_run.step.on_base is None:
        context.progress.say(t("This step speaks for an earlier source, so it runs in a copy of that."))
    else:
        assert status.run.flow.edit
        edit = step_run.upstream[status.run.flow.edit.id]
        globs = [str(glob) for glob in context.expand(step_run.step.on_base)]
        tree = worktree.mix(workspace.source, edit.source or step_run.source, step_run.source, globs)
    with context.in_copy_of(tree):
        yield


def _work(run: Run, context: Context) -> tuple[str, dict[str, Any], str, list[str]]:
    facts: dict[str, Any] = {}
    try:
        try:
            facts = perform(context)
            outcome, message = "done", context.summary
        except PassgateError as error:
            outcome, message = "failed", str(error)
        _check_nothing_moved(run, context)
    except SourceMoved as error:
        return "void", {}, str(error), []
    # The files that were written during the attempt before, too, are the step's own work and not an editor's.
    rewritten = context.writes.written if context.cwd == context.repository.root else []
    attempts = context.own_receipts()
    in_a_row = len(list(takewhile(lambda each: each.outcome == "void" and each.rewritten, reversed(attempts))))
    if (unexplained := sorted({*rewritten} - {*(attempts[-1].rewritten if attempts else ())})) and in_a_row < 2:
        message = t("Files were written and put back while it ran, so it may have read others: {}.", some(unexplained))
        return "void", {}, message, rewritten
    return outcome, facts, message, rewritten


def perform(context: Context) -> dict[str, Any]:
    """Do the step's work, and return its facts."""
    try:
        with context.alone() if context.step_run.step.alone else nullcontext(), context.writes:
            return _perform(context)
    finally:
        mask_folder(context.out, leave=context.bulk)


def _perform(context: Context) -> dict[str, Any]:
    step = context.step_run.step
    if step.run is not None:
        context.prepare({})
        context.shell(step.run, t("The command"), step.reads)
        facts = _read_facts(context.out / FACTS)
    else:
        task = find_task(step.task)
        context.prepare(getattr(task, "ARGUMENTS", {}))
        facts = task.run(context) or {}
        if not isinstance(facts, dict):  # once in the journal, it would break every later look at the run
            raise ToolError(t("The task '{}' must return a dict of facts, not {}.", step.task, type(facts).__name__))
        facts = as_declared(step.task, facts)
    for name in step.outputs:
        path = context.out / name
        if not any(file.is_file() and file.stat().st_size for file in (path, *path.rglob("*"))):
            problem = t("is empty") if path.exists() else t("is missing")
            raise ToolError(t("Its output '{}' {} in {}.", name, problem, context.out))
    return facts


def _read_facts(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_FACTS_BYTES:
        raise ToolError(t("{} is over the limit of {} MiB. Keep bulk in other files.", path, MAX_FACTS_BYTES >> 20))
    try:
        facts = json.loads(path.read_bytes())
        json.dumps(facts, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise ToolError(t("{} is not strict JSON: {}. Have the step write one JSON object.", path, error)) from error
    if not isinstance(facts, dict):
        raise ToolError(t('{} must hold one JSON object, such as {{"tests": 12}}.', path))
    return facts


def _check_nothing_moved(run: Run, context: Context) -> None:
    # Many programs exit 0 after a write has failed, so what they left on a full disk cannot be trusted.
    if shutil.disk_usage(context.out).free < _NEARLY_FULL_BYTES:
        raise SourceMoved(t("The disk is full, so its outputs may be cut short. Free some space: `passgate gc`."))
    context.check_source()
    if changed := inputs.changed(run.workspace, context.inputs):
        raise SourceMoved(t("Its inputs changed while it ran, so the attempt is void: {}.", some(changed)))
    for need in context.step_run.upstream.values():
        if need.receipt and need.state == "done" and (damaged := rules.damage(run, need.receipt)):
            names = need.step.id, some(damaged)
            void = t("The evidence of '{}' changed while it ran, so the attempt is void: {}.", *names)
            raise SourceMoved(sentences([void, t("A step may write only under its own $PASSGATE_OUT.")]))
