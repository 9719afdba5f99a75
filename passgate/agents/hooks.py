"""The pre-edit and stop hooks of Claude Code, Codex and Gemini CLI: one JSON event in, one JSON answer out.

All three read exit code 2 as "block", which at a stop hook means "go on working". So a verdict is always JSON with exit
code 0, and a fault is exit code 1, which they show and pass over.
"""

from __future__ import annotations

import json
import re
import sys
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from passgate.engine.gates import guard
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, PassgateError
from passgate.operations.status import described

_PATCHED = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)
_READERS = ("Read", "read_file")


def answer_stdin() -> int:
    try:
        event = json.loads(sys.stdin.read().removeprefix("\ufeff"))
        if not isinstance(event, dict):
            raise ValueError("it is not an object")
        with chdir(str(event.get("cwd") or ".")):
            print(json.dumps(_answer(event)))
    except (ValueError, RecursionError) as error:
        raise PassgateError(f"--hook takes an agent's JSON event on stdin, and cannot read this: {error}") from error
    except (PassgateError, OSError) as error:
        raise PassgateError(f"the hook cannot tell, and stops nothing: {error}") from error
    return Exit.OK


def _answer(event: dict[str, Any]) -> dict[str, Any]:
    match name := event.get("hook_event_name"):
        case "PreToolUse" | "BeforeTool":
            reasons = guard.objections(_paths(event), Path.cwd())
            text = "\n".join(["passgate refuses this edit.", *map(str, reasons)])
            if not reasons:
                return {}  # never "allow", which would bypass the user's own permission prompts
            if name == "BeforeTool":
                return {"decision": "deny", "reason": text}
            decision = {"hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": text}
            return {"hookSpecificOutput": decision}
        case "Stop" | "AfterAgent":
            # Only an agent that says it has not been sent back yet is sent back, so there can be no loop.
            return _stop(may_block=event.get("stop_hook_active") is False)
    raise PassgateError(f"{name!r} is none of the events PreToolUse, BeforeTool, Stop and AfterAgent.")


def _paths(event: dict[str, Any]) -> list[Path]:
    given = event.get("tool_input")
    if not isinstance(given, dict) or event.get("tool_name") in _READERS:
        return []
    if event.get("tool_name") == "apply_patch":
        return [Path(name.strip()) for name in _PATCHED.findall(str(given.get("command")))]
    return [Path(str(given[key])).expanduser() for key in ("file_path", "notebook_path") if given.get(key)]


def _stop(may_block: bool) -> dict[str, Any]:
    runs = guard.current_runs(Workspace.around())
    if unfinished := [RunStatus(run) for run in runs if guard.is_open(run)]:
        summary = (
            "; ".join(described(each).headline for each in unfinished)
            + ". It is not finished, so no result is verified."
        )
        lines = [
            *(paragraph for status in unfinished for paragraph in described(status).advice),
            f"Go on with `{unfinished[0].run.command('next')}`. If you need the user, or this run is not your task, "
            "say that it is unfinished, and stop.",
        ]
    elif runs and runs[0].history.finished and _newly_unverified(runs[0]):
        summary = f"Run {runs[0].id} has finished, but the source or its evidence has changed since."
        lines = [f"Do not claim its result for today's source. See: {runs[0].command('verify')}"]
    else:
        return {}
    if may_block:
        return {"decision": "block", "reason": "\n".join([f"passgate: {summary}", *lines])}
    return {"systemMessage": f"passgate: {summary}"}


def _newly_unverified(run: Run) -> bool:
    """True once, and not at each later stop: work in a repository goes on after a run."""
    status, told = RunStatus(run), run.workspace.state / "cache" / f"told-{run.id}"
    verifies, was_told = status.state == "done" and status.source == status.last_source, told.exists()
    with suppress(OSError):
        if verifies:
            told.unlink(missing_ok=True)
        else:
            told.touch()
    return not verifies and not was_told
