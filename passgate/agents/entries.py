"""Adding passgate to an agent's settings file, from text to text. A ValueError means that it cannot be done safely."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from passgate.language import t

WITHHELD_BY_GEMINI = re.compile(r"TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT|_URL$|_PROXY$", re.IGNORECASE)
"""Gemini CLI passes on all variables but these, and addresses that hold a login. An unset one then arrives empty."""


def with_hooks(matchers: Mapping[str, str], command: str, text: str) -> str:
    """`matchers` has the tools for each event, or nothing."""
    settings = _parse(text)
    for event, tools in matchers.items():
        groups = _member(_member(settings, "hooks", {}), event, [])
        if not any("passgate" in group and "guard --hook" in group for group in map(json.dumps, groups)):
            groups.append(({"matcher": tools} if tools else {}) | {"hooks": [{"type": "command", "command": command}]})
    return _dump(settings, text)


def with_server(agent: str, command: list[str], variables: list[str], text: str) -> str:
    """Claude Code and opencode pass on their whole environment, so their entries name no variable."""
    if agent == "codex":
        return _with_toml_server(command, variables, text)
    settings = _parse(text)
    if agent == "opencode":
        # opencode would write the schema into the file itself, perhaps during a run. Its limit covers `wait`.
        _member(settings, "$schema", "https://opencode.ai/config.json")
        _member(_member(settings, "mcp", {}), "passgate", {"type": "local", "command": command, "timeout": 630_000})
    else:
        entry = _member(_member(settings, "mcpServers", {}), "passgate", {"command": command[0], "args": command[1:]})
        # Not the others: Gemini CLI would expand a `$` in their values, as in -rpath,$ORIGIN.
        for name in filter(WITHHELD_BY_GEMINI.search, variables if agent == "gemini" else ()):
            _member(entry, "env", {}).setdefault(name, f"${{{name}:-}}")
    return _dump(settings, text)


def _with_toml_server(command: list[str], variables: list[str], text: str) -> str:
    if "passgate" not in _member(tomllib.loads(text), "mcp_servers", {}):
        program, arguments = (json.dumps(value, ensure_ascii=False) for value in (command[0], command[1:]))
        text += "\n" * bool(text) + f"[mcp_servers.passgate]\ncommand = {program}\nargs = {arguments}\n"
    wanted = tomllib.loads(text)  # an inline table of servers cannot be added to
    names = _member(wanted["mcp_servers"]["passgate"], "env_vars", [])
    if lacking := [name for name in variables if name not in names]:
        names += lacking
        table = r"(?m)^(\[mcp_servers\.passgate\].*\n)(?:env_vars = \[.*\]\n)?"
        text = re.sub(table, lambda match: f"{match[1]}env_vars = {json.dumps(names)}\n", text)
        if tomllib.loads(text) != wanted:
            raise ValueError(t("'{}' does not have the documented shape", "mcp_servers.passgate"))
    return text


def _parse(text: str) -> Any:
    def without_loss(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError(t("a key is there twice"))
        return dict(pairs)

    try:
        return json.loads(text.strip() or "{}", object_pairs_hook=without_loss)
    except json.JSONDecodeError as error:
        raise ValueError(t("line {} is not strict JSON, which has no comments", error.lineno)) from error


def _member(parent: Any, key: str, default: Any) -> Any:
    if not isinstance(parent, dict) or not isinstance(parent.setdefault(key, default), type(default)):
        raise ValueError(t("'{}' does not have the documented shape", key))
    return parent[key]


def _dump(settings: Any, text: str) -> str:
    return text if settings == _parse(text) else json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
