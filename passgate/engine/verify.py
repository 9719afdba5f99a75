"""Whether a run is finished, intact in every byte, and of this source."""

from __future__ import annotations

from passgate.engine import inputs
from passgate.engine.digests import Digests
from passgate.engine.reasons import Reason
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.engine.workspace import Workspace
from passgate.errors import InputError


def verify(run: Run, commit: str | None = None) -> list[Reason]:
    """Why the run does not vouch for the working tree, or for that commit; nothing if it does."""
    workspace = run.workspace
    if commit and not workspace.source:
        raise InputError(f"--commit needs a git repository, and {workspace.root} is in none.")
    workspace.digests = Digests()
    standing = Standing(run)
    if standing.state != "done":
        return unfinished(standing, "verify")

    reasons = []
    source = workspace.source.of_commit(commit, run.scope) if commit and workspace.source else _reread(run)
    if source != standing.last_source:
        message = f"{commit or 'The working tree'} is not the source that run {run.id} ended on."
        changed = run.changed(standing.last_source, source)
        reasons.append(Reason("fresh", message, command=run.command_to_start(), files=changed))
    return reasons + changed_inputs(standing, workspace, commit)


def unfinished(standing: Standing, verb: str) -> list[Reason]:
    """Why a run that is not done holds up this command."""
    run = standing.run
    if standing.state == "running":
        return [Reason("writer", f"Run {run.id} is being written. Wait for that to end.", command=run.command(verb))]
    reason = Reason("recorded", f"Run {run.id} has not finished.", command=run.command("next"))
    ended = run.history.finished or run.history.aborted
    return standing.reasons if ended and standing.reasons else [reason, *standing.reasons]


def changed_inputs(standing: Standing, workspace: Workspace, commit: str | None) -> list[Reason]:
    """Whether the files that the steps named outside the source are, in this workspace, as they were."""
    run = standing.run
    named = {
        path: digest
        for slot in standing.slots
        if slot.receipt and slot.state == "done"
        for path, digest in slot.receipt.inputs.items()
    }
    if run.history.base:  # on a reviewer's machine, files from outside the repository are simply not there
        named = {path: digest for path, digest in named.items() if not commit and (workspace.root / path).exists()}
    if changed := inputs.changed(workspace, named):
        message = f"Inputs have changed since run {run.id}:"
        return [Reason("fresh", message, command=run.command_to_start(), files=changed)]
    return []


def _reread(run: Run) -> str | None:
    if run.workspace.source:
        run.workspace.source.forget()
    return run.snapshot()
