"""Whether a run is finished, intact in every byte, and of this source."""

from __future__ import annotations

from passgate.engine.digests import Digests
from passgate.engine.inputs import changed as changed_inputs
from passgate.engine.reasons import Reason
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.errors import InputError


def verify(run: Run, commit: str | None = None) -> list[Reason]:
    """Why the run does not vouch for the working tree, or for that commit; nothing if it does."""
    workspace = run.workspace
    if commit and not workspace.source:
        raise InputError(f"--commit needs a git repository, and {workspace.root} is in none.")
    workspace.digests = Digests()
    standing = Standing(run)
    if standing.state == "running":
        return [
            Reason("writer", f"Run {run.id} is being written. Wait for that to end.", command=run.command("verify"))
        ]
    if standing.state != "done":
        unfinished = Reason("recorded", f"Run {run.id} has not finished.", command=run.command("next"))
        ended = run.history.finished or run.history.aborted
        return standing.reasons if ended and standing.reasons else [unfinished, *standing.reasons]

    reasons = []
    source = workspace.source.of_commit(commit, run.scope) if commit and workspace.source else _reread(run)
    again = run.command_to_start()
    if source != standing.last_source:
        message = f"{commit or 'The working tree'} is not the source that run {run.id} ended on."
        reasons.append(Reason("fresh", message, command=again, files=run.changed(standing.last_source, source)))
    inputs = {
        path: digest
        for slot in standing.slots
        if slot.receipt and slot.state == "done"
        for path, digest in slot.receipt.inputs.items()
    }
    if run.history.base:  # on a reviewer's machine, files from outside the repository are simply not there
        inputs = {path: digest for path, digest in inputs.items() if not commit and (workspace.root / path).exists()}
    if changed := changed_inputs(workspace, inputs):
        reasons.append(Reason("fresh", f"Inputs have changed since run {run.id}:", command=again, files=changed))
    return reasons


def _reread(run: Run) -> str | None:
    if run.workspace.source:
        run.workspace.source.forget()
    return run.snapshot()
