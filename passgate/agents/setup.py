"""Installing the hooks, the MCP server's entry and the skill. Only what is absent is ever added."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from passgate._util.files import write_atomically
from passgate._util.resources import shipped
from passgate.agents import entries
from passgate.engine.flow.settings_files import needed_variables
from passgate.engine.gates import guard
from passgate.engine.source.git import git
from passgate.language import said, sentences, t

AGENTS = {
    "claude": (".claude/settings.json", ".mcp.json", ".claude/skills"),
    "codex": (".codex/hooks.json", ".codex/config.toml", ".agents/skills"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json", ".agents/skills"),
    # opencode merges this with the opencode.json or .jsonc in the root, which is where users keep theirs.
    "opencode": (".opencode/plugins/passgate.js", ".opencode/opencode.json", ".agents/skills"),
}
"""Where each keeps its hooks, its MCP servers and its skills."""

_EVENTS = {
    "claude": {"PreToolUse": "Edit|Write|MultiEdit|NotebookEdit", "Stop": ""},
    "codex": {"PreToolUse": "^apply_patch$", "Stop": ""},
    "gemini": {"BeforeTool": "^(write_file|replace)$", "AfterAgent": ""},
}
_OWN_VARIABLES = (
    *("PASSGATE_HOME", "PASSGATE_LANGUAGE", "PASSGATE_SERVER_IDLE", "PASSGATE_MEASUREMENT_LOCK", "CCACHE_DIR"),
    *("PREFECT_API_URL", "PREFECT_API_KEY", "PREFECT_API_AUTH_STRING", "PREFECT_PROFILE", "PREFECT_HOME"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "SSL_CERT_FILE"),
    *("XDG_STATE_HOME", "XDG_CACHE_HOME"),
)
_THIS_INSTALLATION = [sys.executable, "-P", "-m", "passgate"]


@dataclass(frozen=True)
class Outcome:
    what: str
    title: str
    file: str
    state: Literal["added", "present", "left", "withheld"]
    """`left`: the user's own is in the way. `withheld`: an open run is."""
    message: str = ""


@dataclass(frozen=True)
class _Piece:
    title: str
    file: Path
    add: Callable[[str], str]
    """From the file's text, which is empty if there is none, to the text with this piece in it."""
    by_hand: str
    mode: int | None = None


def install(root: Path, agents: Sequence[str], git_hook: bool) -> list[Outcome]:
    outcomes = [_install(piece, [root]) for name in dict.fromkeys(agents) for piece in _pieces(root, name)]
    return [*outcomes, _install_git_hook(root)] if git_hook else outcomes


def _pieces(root: Path, name: str) -> Iterator[_Piece]:
    hooks, servers, skills = (root / path for path in AGENTS[name])
    # These files are often committed, so they name this machine's installation only if nothing else would work.
    program = ["passgate"] if shutil.which("passgate") else _THIS_INSTALLATION
    hook, server = [*program, "guard", "--hook"], [*program, "mcp"]
    variables = list(dict.fromkeys([*needed_variables(root), *_OWN_VARIABLES]))
    if events := _EVENTS.get(name):
        add = partial(entries.with_hooks, events, shlex.join(hook))
        yield _Piece(t("{} hooks", name), hooks, add, t("Add this by hand:\n{}", add("").strip()))
    else:
        plugin = shipped("templates", "agents", "opencode.js")
        add = partial(_whole, plugin.read_text("utf-8").replace("GUARD_COMMAND", json.dumps(hook)), mark='"--hook"]')
        yield _Piece(t("{} hooks", name), hooks, add, t("passgate's is {}", plugin))
    add = partial(entries.with_server, name, server, variables)
    yield _Piece(t("{} MCP server", name), servers, add, t("Add this by hand:\n{}", add("").strip()))
    skill = shipped("templates", "agents", "SKILL.md")
    add = partial(_whole, skill.read_text("utf-8"), mark="\nname: passgate\n")
    yield _Piece(t("{} skill", name), skills / "passgate" / "SKILL.md", add, t("passgate's is {}", skill))


def _install_git_hook(root: Path) -> Outcome:
    if not (root / ".git").exists():
        return Outcome(said(t("git hook"), "en"), t("git hook"), str(root), "left", t("It is not a git repository."))
    hooks, common = (
        guard.real(root / os.fsdecode(git(root, "rev-parse", *question).removesuffix(b"\n")))
        for question in (("--git-path", "hooks"), ("--git-common-dir",))
    )
    # Editors commit without the shell's PATH. A folder of hooks in the working tree is shared, so it needs the name.
    program = _THIS_INSTALLATION if hooks.is_relative_to(common) else ["passgate"]
    script = f"#!/bin/sh\n# passgate init\nexec {shlex.join(program)} guard --staged\n"  # not a message
    add = partial(_whole, script, mark="passgate guard --staged")
    by_hand = t("Have your pre-commit hook, or the tool that manages it, run: passgate guard --staged")
    return _install(_Piece(t("git hook"), hooks / "pre-commit", add, by_hand, 0o755), [root, common])


def _install(piece: _Piece, ours: Sequence[Path]) -> Outcome:
    outcome, file = partial(Outcome, said(piece.title, "en"), piece.title, str(piece.file)), guard.real(piece.file)
    try:
        if not any(file.is_relative_to(folder) for folder in ours):
            raise ValueError(t("it lies outside this repository, so others may share it"))
        exists = os.path.lexists(piece.file)
        data = file.read_bytes() if exists else b""
        old = data.decode("utf-8-sig").replace("\r\n", "\n")
        if (new := piece.add(old)) == old:
            return outcome("present")
        # Stricter than `guard`: while the edit is open, the file would become part of the candidate.
        runs = (run for workspace in guard.workspaces(ours[0], [file]) for run in guard.current_runs(workspace))
        if run := next((run for run in runs if guard.is_open(run) and guard.is_source(run, file)), None):
            way_on = t("Finish or abort the run, or have git ignore a new file; then run this again.")
            return outcome("withheld", sentences([t("It would change the source of the open run {}.", run.id), way_on]))
        mode = piece.mode or (exists and file.stat().st_mode)
        write_atomically(file, (new.replace("\n", "\r\n") if b"\r\n" in data else new).encode())
        if mode:
            file.chmod(mode)
    except (ValueError, RecursionError, OSError) as error:
        return outcome("left", sentences([t("It is left as it is: {}.", error), piece.by_hand]))
    return outcome("added")


def _whole(ours: str, text: str, *, mark: str) -> str:
    """A file that has the mark is passgate's, though perhaps of another version, or adapted."""
    if text and mark not in text:
        raise ValueError(t("it is your own"))
    return text or ours
