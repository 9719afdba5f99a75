"""Find a missing tool or a wrong setting before the first long build."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from passgate.engine.definition import Flow, Step
from passgate.engine.flow import expressions
from passgate.engine.flow.params import FILE_NAME, as_variable, paths_of, variable
from passgate.engine.flow.registry import find_task
from passgate.engine.flow.settings import Settings
from passgate.engine.process.children import Outcome, run_process
from passgate.engine.source.workspace import Workspace
from passgate.errors import InputError, near_miss
from passgate.language import joined, mapped, t, translated


@dataclass(frozen=True)
class SetupCheck:
    level: Literal["ok", "warning", "error"]
    message: str


@dataclass(frozen=True)
class Setup:
    """What a task's `check` is given."""

    root: Path
    params: Settings
    step: Step

    @staticmethod
    def ok(message: str) -> SetupCheck:
        return SetupCheck("ok", message)

    @staticmethod
    def warning(message: str) -> SetupCheck:
        return SetupCheck("warning", message)

    @staticmethod
    def error(message: str) -> SetupCheck:
        """The run does not start."""
        return SetupCheck("error", message)

    def program(self, name: str, way_on: str = "") -> SetupCheck:
        if found := shutil.which(self.root / Path(name).expanduser() if "/" in name else name):
            return self.ok(t("{} is {}", name, found))
        return self.error(t("{} is not found. {}", name, way_on or t("Install it, or put it on PATH.")))

    @staticmethod
    def mentions(text: str, name: str) -> bool:
        """Whether a template or shell command in the text uses this variable."""
        return re.search(rf"\{{\{{[^}}]*\b{name}\b|\b{variable(name)}\b", text) is not None

    def templates(self, key: str, *names: str) -> Iterator[SetupCheck]:
        """Mistakes in a setting's templates, which may use these names and `params`."""
        value = self.params[key]
        for template in value.values() if isinstance(value, dict) else value:
            try:
                for root, *rest in expressions.references(template):
                    if root not in (known := (*names, "params", "root", "out", "steps", "round")):
                        yield self.error(t("'{}' means nothing in {}.", root, key) + near_miss(root, known))
                    elif root == "params" and rest:
                        expressions.evaluate(".".join([root, *rest]), {"params": self.params.names()})
            except InputError as error:
                yield self.error(joined([key, str(error)], ": ", "："))

    def command(self, key: str, *names: str, may_be_built: bool = False) -> Iterator[SetupCheck]:
        """Mistakes in a setting that holds a command. Its program is looked for, unless a build may yet make it."""
        command = self.params[key]
        if isinstance(command, str):
            if re.search(rf"\{{\{{\s*({'|'.join([*names, 'params'])})\b", command):
                yield self.error(t("{} is a shell line, so it is not templated. Use $PASSGATE_*, or a list.", key))
        elif command:
            yield from (mistakes := list(self.templates(key, *names)))
            program = None if mistakes else self._program_of(command)
            if program and not (may_be_built and program == command[0]):
                yield self.program(program)

    def expand(self, value: Any, **names: Any) -> Any:
        return expressions.expand(value, {"params": self.params.names(), "root": str(self.root), **names})

    def attempt(self, key: str, cwd: Path, log: Path, limit: float, env: Mapping[str, Any], **names: Any) -> Outcome:
        """For a task's `trial`: run the command of that setting. An empty variable of `env` is removed."""
        command = self.params[key]
        argv = ["sh", "-e", "-c", command, key, *names.get("args", ())] if isinstance(command, str) else None
        named = {name: self.params[name] for name in self.params.params if variable(name) in str(command)}
        given = {variable(name): value for name, value in (named | {"root": self.root} | names).items()}
        variables = {name: as_variable(value) for name, value in {**os.environ, "PWD": cwd, **given, **env}.items()}
        return run_process(
            list(map(as_variable, argv or self.expand(command, **names, env=dict(os.environ)))),
            cwd=cwd,
            env={name: text for name, text in variables.items() if text or name not in env},
            log=log,
            limit=limit,
        )

    def _program_of(self, command: list[str]) -> str | None:
        """The first word, unless it depends on what is known only when the step runs."""
        for item in command:
            if any(chain[0] != "params" for chain in expressions.references(item)):
                return None
            if words := expressions.expand([item], {"params": self.params.names()}):
                return str(words[0])
        return None


def preflight(workspace: Workspace, flow: Flow, settings: Settings) -> list[SetupCheck]:
    findings = list(map(Setup.error, _errors(workspace, flow, settings)))
    if not settings.missing():
        for step in flow.steps:
            findings += _step(Setup(workspace.root, settings.reader(), step))
    return list(dict.fromkeys(findings))


def trials(workspace: Workspace, flow: Flow, settings: Settings) -> Iterator[SetupCheck]:
    """What only `doctor` takes the time for: each task's `trial`, once."""
    for name, step in {step.task: step for step in reversed(flow.steps) if step.task}.items():
        if trial := getattr(find_task(name), "trial", None):
            yield from trial(Setup(workspace.root, settings.reader(), step))


def _errors(workspace: Workspace, flow: Flow, settings: Settings) -> Iterator[str]:
    if flow.edit and not workspace.source:
        yield t("{} is not in a git repository, which a flow with an edit needs. Run: git init", workspace.root)
    if workspace.source and not shutil.which("git"):
        yield t("git is not found. Install it.")
    for key in settings.missing():
        about = translated(flow.params[key].help)
        about = about and t(" ({})", mapped(about, lambda text: text.rstrip(".。")))
        yield t("'{0}' is not set{1}. Give it in {2}, or with --set {0}=VALUE.", key, about, FILE_NAME)
    for key, param in flow.params.items():
        for path in paths_of(param, settings.values[key]):
            if not (workspace.root / Path(path).expanduser()).exists():
                yield t("'{}' names {}, which does not exist. Paths start at {}.", key, path, workspace.root)
    if not os.access(workspace.state if workspace.state.exists() else workspace.root, os.W_OK):
        yield t("{} cannot be written. Work in a copy that you own.", workspace.state)


def _step(setup: Setup) -> Iterator[SetupCheck]:
    step = setup.step
    with suppress(expressions.ExpressionError):  # it depends on evidence, so the step may well be taken
        if step.when and not expressions.evaluate(step.when.that, {"params": setup.params.names()}):
            return
    findings: list[SetupCheck] = []
    if step.task and (check := getattr(find_task(step.task), "check", None)):
        findings += check(setup)
    # A program with a path may be one that an earlier step or the edit makes.
    elif isinstance(step.run, list) and "/" not in step.run[0] and not expressions.is_template(step.run[0]):
        findings.append(setup.program(step.run[0]))
    for finding in findings:
        avoidable = finding.level == "error" and step.optional
        yield setup.warning(t("{} Or skip the optional step '{}'.", finding.message, step.id)) if avoidable else finding
