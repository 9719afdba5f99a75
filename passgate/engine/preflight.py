"""Finding a missing tool or a wrong setting before the first long build."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from passgate.engine import expressions
from passgate.engine.definition import Flow, Step
from passgate.engine.params import paths_of
from passgate.engine.registry import find_task
from passgate.engine.settings import FILE_NAME, Settings
from passgate.engine.workspace import Workspace


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    message: str


@dataclass(frozen=True)
class Setup:
    """What a task's `check` is given."""

    root: Path
    params: Settings
    step: Step

    def program(self, name: str, way_on: str = "Install it, or put it on PATH.") -> Finding:
        found = shutil.which(self.root / Path(name).expanduser() if "/" in name else name)
        return Finding("ok", f"{name} is {found}") if found else Finding("error", f"{name} is not found. {way_on}")

    def argument(self, key: str, default: Any = None) -> Any:
        """A `with` value of the step, unless it depends on evidence that does not exist yet."""
        try:
            return expressions.expand(self.step.args.get(key, default), {"params": self.params.names()})
        except expressions.ExpressionError:
            return default


def preflight(workspace: Workspace, flow: Flow, settings: Settings) -> list[Finding]:
    findings = list(_settings(workspace, flow, settings))
    if not settings.missing():
        for step in flow.steps:
            findings += _step(Setup(workspace.root, settings.reader(), step))
    return list(dict.fromkeys(findings))


def _settings(workspace: Workspace, flow: Flow, settings: Settings) -> Iterator[Finding]:
    if flow.edit and not workspace.source:
        yield Finding(
            "error", f"{workspace.root} is not in a git repository, which a flow with an edit needs. Run: git init"
        )
    if workspace.source and not shutil.which("git"):
        yield Finding("error", "git is not found. Install it.")
    for key in settings.missing():
        about = f" ({flow.params[key].help.rstrip('.')})" if flow.params[key].help else ""
        yield Finding("error", f"'{key}' is not set{about}. Give it in {FILE_NAME}, or with --set {key}=VALUE.")
    for key, param in flow.params.items():
        for path in paths_of(param, settings.values[key]):
            if not (workspace.root / Path(path).expanduser()).exists():
                yield Finding("error", f"'{key}' names {path}, which does not exist. Paths start at {workspace.root}.")
    if not os.access(workspace.state if workspace.state.exists() else workspace.root, os.W_OK):
        yield Finding("error", f"{workspace.state} cannot be written. Work in a copy that you own.")


def _step(setup: Setup) -> Iterator[Finding]:
    step = setup.step
    try:
        if step.when and not expressions.evaluate(step.when.that, {"params": setup.params.names()}):
            return
    except expressions.ExpressionError:
        pass  # it depends on evidence, so the step may well be taken
    findings: list[Finding] = []
    if step.task and (check := getattr(find_task(step.task), "check", None)):
        findings += check(setup)
    # A program with a path may be one that an earlier step or the edit makes.
    elif isinstance(step.run, list) and "/" not in step.run[0] and not expressions.is_template(step.run[0]):
        findings.append(setup.program(step.run[0]))
    for finding in findings:
        if finding.level == "error" and step.optional:
            yield Finding("warning", f"{finding.message} Or skip the optional step '{step.id}'.")
        else:
            yield finding
