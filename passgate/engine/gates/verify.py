"""Whether a run is finished, intact in every byte, and of this source."""

from __future__ import annotations

import os
from dataclasses import replace

from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason
from passgate.engine.source import inputs
from passgate.engine.source.digests import Digests
from passgate.engine.source.git import commit_of
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import t


def verify(run: Run, commit: str | None = None) -> list[Reason]:
    """Why the run does not vouch for the working tree, or for that commit; nothing if it does."""
    workspace = run.workspace
    if commit and not workspace.source:
        raise InputError(t("--commit needs a git repository, and {} is in none.", workspace.root))
    workspace.digests = Digests()
    status = RunStatus(run)
    if status.state != "done":
        return unfinished(status, "verify")

    reasons = []
    source = workspace.source.of_commit(commit, run.scope) if commit and workspace.source else _reread(run)
    if source != status.last_source:
        message = t("{} is not the source that run {} ended on.", commit or t("The working tree"), run.id)
        changed = run.changed(status.last_source, source)
        reasons.append(Reason("fresh", message, command=run.command_to_start(), files=changed))
    return reasons + changed_inputs(status, workspace, commit) + moved_submodules(run, workspace, commit)


def unfinished(status: RunStatus, verb: str) -> list[Reason]:
    """Why a run that is not done holds up this command."""
    run = status.run
    if status.state == "running":
        message = t("Run {} is being written. Wait for that to end.", run.id)
        return [Reason("writer", message, command=run.command(verb))]
    reason = Reason("recorded", t("Run {} has not finished.", run.id), command=run.command("next"))
    return status.reasons if run.history.ended and status.reasons else [reason, *status.reasons]


def changed_inputs(status: RunStatus, workspace: Workspace, commit: str | None) -> list[Reason]:
    """Whether the files that the steps named outside the source are, in this workspace, as they were."""
    run = status.run
    receipts = (each.receipt for each in status.step_runs if each.receipt and each.state == "done")
    named = {path: digest for receipt in receipts for path, digest in receipt.inputs.items()}
    if run.history.base:  # on a reviewer's machine, files from outside the repository are simply not there
        named = {path: digest for path, digest in named.items() if not commit and (workspace.root / path).exists()}
    if changed := inputs.changed(workspace, named):
        message = t("Inputs have changed since run {}:", run.id)
        return [Reason("fresh", message, command=run.command_to_start(), files=changed)]
    return []


def moved_submodules(run: Run, workspace: Workspace, commit: str | None) -> list[Reason]:
    """Whether the submodules that are not checked out, and so are in no snapshot, point where they did."""
    if moved := _moved(run, workspace, commit):
        message = t("Submodules that are not checked out have been moved, added or removed since run {} began:", run.id)
        why = t("No step has seen what they hold now.")
        return [Reason("fresh", message, None, why, run.command_to_start(), moved)]
    return []


def _moved(run: Run, workspace: Workspace, commit: str | None) -> list[str]:
    source, history = workspace.source, run.history
    if not source or not history.base:
        return []
    then = history.submodules
    if not isinstance(then, dict):  # an older run has only its commit on record
        if not isinstance(history.commit, str) or not commit_of(source.root, history.commit):
            return []
        try:
            then = source.submodules(history.commit)
        except InputError:  # a shallow submodule lacks its commit of that time
            return []
    now = source.submodules(commit)
    moved = (name for name in then.keys() | now.keys() if then.get(name, "") not in (None, now.get(name)))
    absent = (name for name in moved if not os.path.lexists(source.root / name / ".git"))
    return sorted(name for name in absent if _may_hold_source(run, name))


def _may_hold_source(run: Run, folder: str) -> bool:
    """Its files are not here to be matched, so only a glob that is anchored elsewhere rules it out."""
    scope = run.scope
    globs = (glob.removeprefix("./").lstrip("/") for glob in scope.source)
    reaches = any("/" not in glob.rstrip("/") or glob.startswith(("*", f"{folder}/")) for glob in globs)
    return bool((replace(scope, source=[]) if reaches else scope).select([os.fsencode(f"{folder}/file")]))


def _reread(run: Run) -> str | None:
    if run.workspace.source:
        run.workspace.source.forget()
    return run.snapshot()
