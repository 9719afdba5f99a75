"""The `remote` commands that change a run: each sends a request, which a worker answers."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from passgate.cli.output import emit, say
from passgate.engine import notes
from passgate.engine.flow.expressions import some
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError, ToolError
from passgate.masking import mask
from passgate.remote import deployment, patches, reading, text, transfer
from passgate.remote.team import Deployed, Json, Team


def start(args: argparse.Namespace) -> int:
    deployment.refuse_secrets(args.set)
    run = deployment.trigger(Team(), args.deployment, args.revision, args.set)
    say(f"Queued run {run.name}: {run.team.endpoint.page_of(run.id)}")
    return _queued(args, run) if args.no_wait else reading.wait_for(args, run)


def run_(args: argparse.Namespace) -> int:
    deployment.refuse_secrets(args.set)
    run = reading.find(args, to_change=True)
    request = {"verb": "run", "set": args.set, "restart": args.restart, "step": args.step}
    return _ask(args, run, request | {"after": run.view()["serial"]})


def submit(args: argparse.Namespace) -> int:
    run, view = _open_run(args)
    step = view["waits"].get(args.step, {"kind": None, "round": None})
    request = {"verb": "submit", "step": args.step, "round": step["round"], "reason": args.reason, "files": {}}
    paths: list[Path] = args.files
    changes_source = step["kind"] in ("edit", "probe")
    if args.patch and not changes_source:
        raise InputError(f"the step '{args.step}' takes no patch. Leave --patch out.")
    if step["kind"] == "files":
        request["files"] = transfer.pack(paths)
    elif step["kind"]:  # for any other step, the worker says why it takes nothing
        if len(paths) > 1:
            raise InputError(f"the step '{args.step}' takes one note, and {len(paths)} files were named.")
        if changes_source and paths and paths[0].suffix in (".diff", ".patch"):
            raise InputError(f"{paths[0]} would be taken for a note. Name it with: --patch {paths[0]}")
        form = reading.form_of(run, args.step, step["round"])
        paths = paths or ([form] if form.exists() else [])
        request["files"] = {path.name: transfer.encode(mask.masked(notes.read_text(path)).encode()) for path in paths}
    if changes_source:
        request |= {"patch": transfer.encode(_patch(args, view, paths)), "against_commit": not args.patch}
    return _ask(args, run, request | {"after": view["serial"]}, f"Accepted '{args.step}'.")


def _patch(args: argparse.Namespace, view: Json, note: list[Path]) -> bytes:
    if args.patch:
        with args.patch.open("rb") as file:
            patch = bytes(file.read(transfer.MAX_BYTES + 1))
    else:
        patch, changed = patches.of_working_tree(Workspace.around().root, view["base"], note)
        if changed:
            say(f"Sending this working tree, which differs from the run's commit in {some(changed, 10)}")
    transfer.require_small(args.patch or "the working tree's change", len(patch))
    return patch


def skip(args: argparse.Namespace) -> int:
    run, view = _open_run(args)
    number = view["waits"].get(args.step, {}).get("round")
    request = {"verb": "skip", "step": args.step, "round": number, "reason": args.reason, "after": view["serial"]}
    return _ask(args, run, request, f"Skipped '{args.step}'.")


def revert(args: argparse.Namespace) -> int:
    run, view = _open_run(args)
    done = "The run's worktree is at the round's base. Your own working tree is as it was."
    return _ask(args, run, {"verb": "revert", "after": view["serial"]}, done)


def abort(args: argparse.Namespace) -> int:
    run = reading.find(args, to_change=True)
    if "status" not in run.view() and run.record["state_type"] != "RUNNING":  # there is no journal to tell
        run.set_state("CANCELLED", "Cancelled", mask.masked(args.reason))
        return _queued(args, run)
    return _ask(args, run, {"verb": "abort", "reason": args.reason, "after": run.view()["serial"]})


def _open_run(args: argparse.Namespace) -> tuple[Deployed, Json]:
    run = reading.find(args, to_change=True)
    view, name = run.view(), shlex.quote(run.name)
    if "waits" not in view:
        raise InputError(f"the run {run.name} has not come to a step that waits. See: passgate remote wait {name}")
    if run.record["state_type"] == "CANCELLED" and not view["status"].get("aborted"):
        raise InputError(f"the run {run.name} was cancelled. Take it up again with: passgate remote run {name}")
    return run, view


def _queued(args: argparse.Namespace, run: Deployed) -> int:
    reading.show(args, reading.current(run)[0])
    return Exit.OK


def _ask(args: argparse.Namespace, run: Deployed, request: Json, done: str = "") -> int:
    verb = request["verb"]
    request |= {"reason": mask.masked(request["reason"])} if "reason" in request else {}
    key = run.ask(request, insist=verb in ("run", "abort"))
    if args.no_wait:
        return _queued(args, run)
    reading.follow(run, lambda state: run.get(key) or state["type"] in ("CRASHED", "CANCELLED"), progress=verb == "run")
    if (reply := run.get(key)) is None:
        state = run.record["state"]
        raise ToolError(
            f"no worker answered, and the flow run is {state['name']}: {state['message']}\n"
            f"The request is kept, and `passgate remote run {shlex.quote(run.name)}` has it taken up."
        )
    data = text.translated(reply["data"], run.name, run.view()) | reading.about(run)
    if "error" in data:
        say(f"passgate: {data['error']}")
        if args.json:
            emit(args, data, "")
    else:
        goes_on = verb != "run" and data["state"] == "ready"
        data |= {"state": "running", "reasons": []} if goes_on else {}
        reading.show(args, data, done if reply["code"] == Exit.OK else "")
    strict = verb == "run" and args.strict and data.get("state") == "done" and data["warnings"]
    return Exit.FAILED if strict else int(reply["code"])
