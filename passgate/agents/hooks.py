"""The pre-edit and stop hooks of Claude Code, Codex and Gemini CLI, and of our plugin for opencode. JSON in, JSON out.

Agents read exit code 2 as "block", which at a stop hook means "go on working". So a verdict is always JSON with exit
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
from passgate.language import clauses, t
from passgate.operations.status import described

_PATCHED = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)
_READERS = ("Read", "read_file")


def answer_stdin() -> int:
    try:
        event = json.loads(sys.stdin.read().removeprefix("\ufeff"))
        if not isinstance(event, dict):
            raise ValueError(t("it is not a JSON object"))
        with chdir(str(event.get("cwd") or ".")):
            print(json.dumps(_answer(event)))
    except (ValueError, RecursionError) as error:
        raise PassgateError(t("--hook cannot read an agent's JSON event on stdin: {}", error)) from error
    except (PassgateError, OSError) as error:
        raise PassgateError(t("the hook cannot tell, and stops nothing: {}", error)) from error
    return Exit.OK


def _answer(event: dict[str, Any]) -> dict[str, Any]:
    match name := event.get("hook_event_name"):
        case "PreToolUse" | "BeforeTool":
            if not (reasons := guard.objections(_paths(event), Path.cwd())):
                return {}  # never "allow", which would bypass the user's own permission prompts
            text = "\n".join([t("passgate refuses this edit."), *map(str, reasons)])
            if name == "BeforeTool":
                return {"decision": "deny", "reason": text}
            decision = {"hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": text}
            return {"hookSpecificOutput": decision}
        case "Stop" | "AfterAgent":
            # Only an agent that says it has not been sent back yet is sent back, so there can be no loop.
            return _stop(may_block=event.get("stop_hook_active") is False)
    raise PassgateError(t("{} is none of the events PreToolUse, BeforeTool, Stop and AfterAgent.", repr(name)))


def _paths(event: dict[str, Any]) -> list[Path]:
    given = event.get("tool_input")
    if not isinstance(given, dict) or event.get("tool_name") in _READERS:
        return []
    if event.get("tool_name") == "apply_patch":
        return [Path(name.strip()) for name in _PATCHED.findall(str(given.get("command")))]
    return [Path(str(given[key])).expanduser() for key in ("file_path", "notebook_path") if given.get(key)]


def _stop(may_block: bool) -> dict[str, Any]:
    runs = guard.current_runs(Workspace.around())
    if unfinished := list(filter(guard.is_open, runs)):
        statuses = [described(RunStatus(run)) for run in unfinished]
        summary = t("{}. It is not finished, so no result is verified.", clauses(each.headline for each in statuses))
        lines = [paragraph for status in statuses for paragraph in status.advice]
        lines.append(t("Go on with `{}`.", unfinished[0].command("next")))
        lines.append(t("If you need the user, or this run is not your task, say that it is unfinished, and stop."))
    elif runs and runs[0].history.finished and _newly_unverified(runs[0]):
        summary = t("Run {} has finished, but the source or its evidence has changed since.", runs[0].id)
        lines = [t("Do not claim its result for today's source. See: {}", runs[0].command("verify"))]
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
