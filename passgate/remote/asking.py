"""What changes a deployed run: each function sends a request, which a worker answers unless `wait` is off."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from passgate.engine import notes
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError, ToolError
from passgate.language import some, t
from passgate.masking import mask
from passgate.operations.changes import require_one_note
from passgate.operations.results import Answer, Json, Say
from passgate.remote import deployment, patches, reading, text, transfer
from passgate.remote.team import Deployed, Team


def start(name: str, say: Say, *, revision: str | None, settings: list[str], strict: bool, wait: bool) -> Answer:
    run = deployment.trigger(Team(), name, revision, settings)
    say(t("Queued run {}: {}", run.name, run.team.endpoint.page_of(run.id)))
    return reading.wait(run, say, strict=strict) if wait else text.answer(reading.current(run)[0])


def resume(
    run: Deployed, say: Say, *, step: str | None, restart: bool, settings: list[str], strict: bool, wait: bool
) -> Answer:
    deployment.refuse_secrets(settings)
    request = {"verb": "run", "set": settings, "restart": restart, "step": step}
    return text.strictly(_ask(run, say, run.view(), request, wait), strict)


def submit(
    run: Deployed, say: Say, *, step: str, files: list[Path], patch: Path | None, reason: str, wait: bool
) -> Answer:
    view = _open_view(run)
    waits = view["waits"].get(step, {"kind": None, "round": None})
    request = {"verb": "submit", "step": step, "round": waits["round"], "reason": mask.masked(reason), "files": {}}
    changes_source = waits["kind"] in ("edit", "probe")
    if patch and not changes_source:
        raise InputError(t("the step '{}' takes no patch. Leave --patch out.", step))
    if waits["kind"] == "files":
        request["files"] = transfer.pack(files)
    elif waits["kind"]:  # for any other step, the worker says why it takes nothing
        require_one_note(step, files)
        if changes_source and files and files[0].suffix in (".diff", ".patch"):
            raise InputError(t("{0} would be read as a note. Name it with: --patch {0}", files[0]))
        form = reading.form_of(run, step, waits["round"])
        files = files or ([form] if form.exists() else [])
        request["files"] = {path.name: transfer.encode(mask.masked(notes.read_text(path)).encode()) for path in files}
    if changes_source:
        request |= {"patch": transfer.encode(_patch(patch, view, files, say)), "against_commit": not patch}
    return _ask(run, say, view, request, wait, t("Accepted '{}'.", step))


def _patch(path: Path | None, view: Json, note: Sequence[Path], say: Say) -> bytes:
    if path:
        with path.open("rb") as file:
            patch = file.read(transfer.MAX_BYTES + 1)
    else:
        patch, changed = patches.of_working_tree(Workspace.around().root, view["base"], note)
        if changed:
            say(t("Sending this working tree, which differs from the run's commit in {}", some(changed, 10)))
    transfer.require_small(path or t("the working tree's change"), len(patch))
    return patch


def skip(run: Deployed, say: Say, *, step: str, reason: str, wait: bool) -> Answer:
    view = _open_view(run)
    number = view["waits"].get(step, {}).get("round")
    request = {"verb": "skip", "step": step, "round": number, "reason": mask.masked(reason)}
    return _ask(run, say, view, request, wait, t("Skipped '{}'.", step))


def revert(run: Deployed, say: Say, *, wait: bool) -> Answer:
    done = t("The run's worktree is at the round's base. Your own working tree is as it was.")
    return _ask(run, say, _open_view(run), {"verb": "revert"}, wait, done)


def abort(run: Deployed, say: Say, *, reason: str, wait: bool) -> Answer:
    view, reason = run.view(), mask.masked(reason)
    if "status" not in view and run.record["state_type"] != "RUNNING":  # there is no journal to tell
        run.set_state("CANCELLED", "Cancelled", reason)
        return text.answer(reading.current(run)[0])
    return _ask(run, say, view, {"verb": "abort", "reason": reason}, wait)


def _open_view(run: Deployed) -> Json:
    view, name = run.view(), shlex.quote(run.name)
    if "waits" not in view:
        raise InputError(t("the run {0} has not come to a step that waits. See: passgate remote wait {0}", name))
    if run.record["state_type"] == "CANCELLED" and not view["status"].get("aborted"):
        raise InputError(t("the run {0} was cancelled. Resume it with: passgate remote run {0}", name))
    return view


def _ask(run: Deployed, say: Say, view: Json, request: Json, wait: bool, done: str = "") -> Answer:
    verb = request["verb"]
    key = run.ask(request | {"after": view["serial"]}, insist=verb in ("run", "abort"))
    if not wait:
        return text.answer(reading.current(run)[0])
    reading.follow(run, say, lambda state: run.get(key) or state["type"] in reading.STOPPED, progress=verb == "run")
    if (reply := run.get(key)) is None:
        state, way_on = run.record["state"], f"passgate remote run {shlex.quote(run.name)}"
        message = t("no worker answered, and the flow run is {}: {}", state["name"], state["message"])
        raise ToolError(message + t("\nThe request is kept, and `{}` has a worker answer it.", way_on))
    data = text.for_client(reply["data"], run.name, run.view()) | reading.about(run)
    if "error" in data:
        say(f"passgate: {data['error']}")
        return Answer(data, exit_code=reply["code"])
    if verb != "run" and data["state"] == "ready":  # it goes on by itself
        data |= {"state": "running", "reasons": []}
    return text.answer(data, done if reply["code"] == Exit.OK else "", reply["code"])
