"""Installing the hooks, the MCP server's entry and the skill. Only what is absent is ever added."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from passgate._util.files import write_atomically
from passgate._util.resources import shipped
from passgate.engine.gates import guard
from passgate.engine.source.git import git

_THIS_INSTALLATION = [sys.executable, "-P", "-m", "passgate"]


@dataclass(frozen=True)
class Agent:
    hooks: str
    before_edit: str
    edit_tools: str
    stop: str
    servers: str
    skills: str


AGENTS = {
    "claude": Agent(
        ".claude/settings.json",
        "PreToolUse",
        "Edit|Write|MultiEdit|NotebookEdit",
        "Stop",
        ".mcp.json",
        ".claude/skills",
    ),
    "codex": Agent(".codex/hooks.json", "PreToolUse", "^apply_patch$", "Stop", ".codex/config.toml", ".agents/skills"),
    "gemini": Agent(
        ".gemini/settings.json",
        "BeforeTool",
        "^(write_file|replace)$",
        "AfterAgent",
        ".gemini/settings.json",
        ".agents/skills",
    ),
}


@dataclass(frozen=True)
class Outcome:
    what: str
    file: str
    state: Literal["added", "present", "left", "withheld"]
    """`left`: the user's own is in the way. `withheld`: an open run is."""
    message: str = ""


class _InTheWay(Exception):
    """The file is not one that passgate may add to."""


@dataclass(frozen=True)
class _Piece:
    what: str
    file: Path
    add: Callable[[str], str]
    """From the file's text, which is empty if there is none, to the text with this piece in it."""
    by_hand: str
    mode: int | None = None


def install(root: Path, agents: Sequence[str], git_hook: bool) -> list[Outcome]:
    outcomes = [_install(piece, [root]) for name in dict.fromkeys(agents) for piece in _pieces(root, name)]
    return [*outcomes, _install_git_hook(root)] if git_hook else outcomes


def _pieces(root: Path, name: str) -> Iterator[_Piece]:
    agent = AGENTS[name]
    # These files are often committed, so they name this machine's installation only if nothing else would work.
    program = ["passgate"] if shutil.which("passgate") else _THIS_INSTALLATION
    hook, server = shlex.join([*program, "guard", "--hook"]), [*program, "mcp"]
    by_hand = f"Have {agent.before_edit} (for {agent.edit_tools}) and {agent.stop} run: {hook}"
    yield _Piece(f"{name} hooks", root / agent.hooks, partial(_with_hooks, agent, hook), by_hand)
    add = partial(_with_toml_server if agent.servers.endswith(".toml") else _with_server, server)
    yield _Piece(f"{name} MCP server", root / agent.servers, add, f"The server's command is: {shlex.join(server)}")
    skill = shipped("templates", "agents", "SKILL.md")
    add = partial(_whole, skill.read_text("utf-8"))
    yield _Piece(f"{name} skill", root / agent.skills / "passgate" / "SKILL.md", add, f"passgate's is {skill}")


def _install_git_hook(root: Path) -> Outcome:
    if not (root / ".git").exists():
        return Outcome("git hook", str(root), "left", "It is not a git repository.")
    hooks, common = (
        guard.real(root / os.fsdecode(git(root, "rev-parse", *question).removesuffix(b"\n")))
        for question in (("--git-path", "hooks"), ("--git-common-dir",))
    )
    # Editors commit without the shell's PATH. A folder of hooks in the working tree is shared, so it needs the name.
    program = _THIS_INSTALLATION if hooks.is_relative_to(common) else ["passgate"]
    script = f"#!/bin/sh\n# Written by `passgate init`.\nexec {shlex.join(program)} guard --staged\n"
    by_hand = "Have your pre-commit hook, or the tool that manages it, run: passgate guard --staged"

    def add(text: str) -> str:
        return text if "passgate guard --staged" in text else _whole(script, text)

    return _install(_Piece("git hook", hooks / "pre-commit", add, by_hand, 0o755), [root, common])


def _install(piece: _Piece, ours: Sequence[Path]) -> Outcome:
    outcome, file = partial(Outcome, piece.what, str(piece.file)), guard.real(piece.file)
    try:
        if not any(file.is_relative_to(folder) for folder in ours):
            raise _InTheWay("It lies outside this repository, so others may share it.")
        exists = os.path.lexists(piece.file)
        data = file.read_bytes() if exists else b""
        old = data.decode("utf-8-sig").replace("\r\n", "\n")
        if (new := piece.add(old)) == old:
            return outcome("present")
        if run := _run_that_would_see(ours[0], file):
            way_on = "Finish or abort the run, or have git ignore a new file; then run this again."
            return outcome("withheld", f"It would be a change to the source of the open run {run}. {way_on}")
        mode = piece.mode or (exists and file.stat().st_mode)
        write_atomically(file, (new.replace("\n", "\r\n") if b"\r\n" in data else new).encode())
        if mode:
            file.chmod(mode)
    except _InTheWay as error:
        return outcome("left", f"{error} {piece.by_hand}")
    except (ValueError, RecursionError, OSError) as error:
        return outcome("left", f"It cannot be added to: {error}. {piece.by_hand}")
    return outcome("added")


def _run_that_would_see(root: Path, file: Path) -> str | None:
    """Stricter than `guard`: while the edit is open, the file would become part of the candidate."""
    runs = (run for workspace in guard.workspaces(root, [file]) for run in guard.current_runs(workspace))
    return next((run.id for run in runs if guard.is_open(run) and guard.is_source(run, file)), None)


def _whole(ours: str, text: str) -> str:
    if text not in ("", ours):
        raise _InTheWay("It is your own.")
    return ours


def _with_hooks(agent: Agent, command: str, text: str) -> str:
    settings, added = _parse(text), False
    for event, matcher in ((agent.before_edit, {"matcher": agent.edit_tools}), (agent.stop, {})):
        groups = _member(_member(settings, "hooks", {}), event, [])
        if not any("passgate" in group and "guard --hook" in group for group in map(json.dumps, groups)):
            groups.append(matcher | {"hooks": [{"type": "command", "command": command}]})
            added = True
    return _dump(settings) if added else text


def _with_server(command: list[str], text: str) -> str:
    settings = _parse(text)
    if "passgate" in (servers := _member(settings, "mcpServers", {})):
        return text
    servers["passgate"] = {"command": command[0], "args": command[1:]}
    return _dump(settings)


def _with_toml_server(command: list[str], text: str) -> str:
    if "passgate" in _member(tomllib.loads(text), "mcp_servers", {}):
        return text
    program, arguments = (json.dumps(value, ensure_ascii=False) for value in (command[0], command[1:]))
    text += "\n" * bool(text) + f"[mcp_servers.passgate]\ncommand = {program}\nargs = {arguments}\n"
    tomllib.loads(text)  # an inline table of servers cannot be added to
    return text


def _parse(text: str) -> Any:
    def without_loss(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key is there twice")
        return dict(pairs)

    return json.loads(text.strip() or "{}", object_pairs_hook=without_loss)


def _member(parent: Any, key: str, empty: Any) -> Any:
    if not isinstance(parent, dict) or not isinstance(parent.setdefault(key, empty), type(empty)):
        raise ValueError(f"'{key}' does not have the documented shape")
    return parent[key]


def _dump(settings: Any) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
