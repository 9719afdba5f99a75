"""What a task is given: its folder, settings and earlier evidence, and the way to run a command."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from passgate._util.colours import uncoloured
from passgate.engine.definition import Command, Param
from passgate.engine.flow import expressions, params
from passgate.engine.flow.settings import Settings, from_root
from passgate.engine.gates import environment, outcomes, rejections
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.process import measurement_lock
from passgate.engine.process.children import Outcome, one_watchdog, run_process
from passgate.engine.reasons import Reason, with_log
from passgate.engine.source import inputs, worktree
from passgate.engine.source.writes import WriteWatch
from passgate.engine.store import secrecy
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.engine.views import Repository, RunHistory
from passgate.errors import InputError, ToolError
from passgate.language import phrase, some, t

LOG = "output.log"


class Progress(Protocol):
    def began(self, step: str, title: str) -> None: ...

    def tick(self, log: Path) -> None:
        """Called a few times a second while a command runs."""

    def say(self, text: str) -> None: ...

    def ended(self, state: str, summary: str) -> None: ...


class SourceMoved(Exception):
    """What the attempt speaks for changed under it."""


def step_environment() -> dict[str, str]:
    ours = ("PREFECT_", "PASSGATE_KEY_PASSPHRASE")
    return {key: value for key, value in os.environ.items() if not key.startswith(ours)}


def tail(log: Path, lines: int = 15) -> str:
    """The end of a log, however long the log is."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 4096))
        text = uncoloured(file.read().decode(errors="replace"))
    return "\n".join([line.rstrip() for line in text.splitlines() if line.strip()][-lines:])


class Context:
    def __init__(
        self,
        run: Run,
        step_run: StepRun,
        step_runs: list[StepRun],
        *,
        out: Path,
        cwd: Path,
        env: Mapping[str, str],
        progress: Progress,
    ) -> None:
        self._run, self.step_run = run, step_run
        self.history, self.repository = RunHistory(run), Repository(run.workspace)
        self.steps = list(step_runs)
        """The whole run, unrolled and judged. A report reads earlier rounds here."""
        self.out = out
        """The attempt's own folder. All that is left in it becomes evidence."""
        self.cwd = cwd
        """The source: the repository's root, or a copy of an earlier snapshot."""
        self.tree = step_run.source
        """The snapshot that is in `cwd`. Only under `on_base` is it not the one that the step speaks for."""
        self.env = env
        self.needed_env = environment.values(run, env)
        """The variables under `needs_env`, less secrets: for the key of something that is built and kept."""
        self.progress = progress
        self.params: Settings = run.settings.reader(step_run.closed_with)
        self.args: dict[str, Any] = {}
        self.inputs: dict[str, str | None] = {}
        self.processes: list[dict[str, Any]] = []
        self.bulk: list[str] = []
        """Names under `out` that are large and can be made again, which `gc` may delete."""
        self.report: str | None = None
        """The name under `out` of a Markdown report for people to read."""
        self.summary = ""
        """One line on the result."""
        self.is_evidence = True
        self.writes = WriteWatch(run.workspace)
        self._deadline: float | None = None
        self._limit: float | None = None
        self._is_alone = self._runs_many = False

    def prepare(self, shapes: Mapping[str, Param]) -> None:
        """Fill in the step's time limit, inputs and arguments."""
        step = self.step_run.step
        if step.timeout:  # a limit that was not reached has no bearing on the evidence, so its settings go unrecorded
            names = self.step_run.names(self._run, self.params.reader())
            self._limit = self._typed("timeout", Param("duration"), expressions.expand(step.timeout, names))
            self._deadline = time.monotonic() + self._limit if self._limit else None
        for path in self.expand(step.inputs):
            self.input(str(path))
        for key, shape in shapes.items():
            given = step.args.get(key)
            if shape.type == "step":
                self.args[key] = self.step_run.upstream.get(given or shape.default)
            elif given is None:
                self.args[key] = shape.default
            else:
                self.args[key] = self._typed(key, shape, self.expand(given))

    def _typed(self, key: str, shape: Param, value: Any) -> Any:
        try:
            return shape.default if value is None else params.coerce(shape, value)
        except ValueError as error:
            raise InputError(t("'{}' of the step '{}' {}", key, self.step_run.step.id, error)) from error

    def expand(self, value: Any, **extra: Any) -> Any:
        return expressions.expand(value, self.step_run.names(self._run, self.params, out=str(self.out), **extra))

    def input(self, name: str) -> Path:
        """Where a named file or folder is, after noting its digest. Those in the snapshot are covered by it."""
        workspace = self._run.workspace
        name = from_root(workspace.root / Path(name).expanduser(), workspace.root)
        path = self.cwd / name if (self.cwd / name).exists() else workspace.root / name
        if not path.exists():
            raise InputError(t("the input {} does not exist. Make it, or fix its name.", path))
        here = workspace.root / name
        if here.is_dir() and workspace.source and not Path(name).is_absolute():
            self.inputs.setdefault(f"{name}/", inputs.digest(workspace, f"{name}/"))
            return here if inputs.beside_source(workspace, f"{name}/") else path
        if path != here or inputs.in_snapshot(workspace, name):
            return path
        self.inputs.setdefault(name, inputs.digest(workspace, name))
        return here

    def argv(self, command: Command, **variables: Any) -> list[str]:
        """A string goes to `sh` as it is; a list's items are templated. Either way no value is parsed as shell."""
        if isinstance(command, str):
            return ["sh", "-e", "-c", command]
        argv = [params.as_variable(item) for item in self.expand(command, **variables)]
        if not argv:
            raise InputError(t("the command of the step '{}' is empty. Set it.", self.step_run.step.id))
        return argv

    def variables(self, command: Command, reads: Iterable[str] = (), **extra: Any) -> dict[str, str]:
        """A command's variables. It gets the parameters that it names or `reads` lists, and depends on just those."""
        named = set(re.findall(r"PASSGATE_\w+", command if isinstance(command, str) else " ".join(command)))
        keys = [key for key in self.params.params if params.variable(key) in named and key not in extra]
        values = {key: self.params[key] for key in (*keys, *reads)}
        for key, value in values.items():
            for path in params.paths_of(self.params.params[key], value):
                if (self.repository.root / path).exists():
                    self.input(path)
        values |= {f"step_{name}": each.dir for name, each in self.step_run.upstream.items() if each.state == "done"}
        values |= {"out": self.out, "root": self.repository.root, "run": self._run.id} | extra
        return {params.variable(key): params.as_variable(value) for key, value in values.items()}

    def execute(
        self,
        argv: list[str],
        *,
        env: Mapping[str, str | None] | None = None,
        log: Path | None = None,
        limit: float | None = None,
        stop_when: Callable[[], bool] | None = None,
        stdout: Path | None = None,
    ) -> Outcome:
        """Run a command in the source's folder, under the step's time limit as well as its own.

        A variable that `env` sets to None is removed. With `stdout`, the log gets only the standard error.
        """
        variables = {**self.env, "PWD": str(self.cwd), **(env or {})}
        secrecy.require_restored([*argv, *(env or {}).values()])
        output = log or self.out / LOG
        if self._deadline:
            left = max(0.001, self._deadline - time.monotonic()) if self.processes else self._limit
            limit = min(filter(None, (limit, left)))
        outcome = run_process(
            argv,
            cwd=self.cwd,
            env={name: value for name, value in variables.items() if value is not None},
            log=output,
            limit=limit,
            stop_when=stop_when,
            stdout=stdout,
            own_watchdog=not self._runs_many,
            tick=lambda: self.progress.tick(output),
        )
        self.processes.append({"argv": argv, **asdict(outcome)})
        if self.step_run.step.while_waiting:  # notes are taken at a tick, and a short command has none
            self.progress.tick(output)
        return outcome

    def shell(self, command: Command, what: str, reads: Iterable[str] = (), **variables: Any) -> Outcome:
        """Run a command of the user's that must succeed."""
        outcome = self.execute(self.argv(command, **variables), env=self.variables(command, reads, **variables))
        if not outcome.ok:
            raise self.failure(what, outcome)
        return outcome

    def failure(self, what: str, outcome: Outcome, log: Path | None = None) -> ToolError:
        log = log or self.out / LOG
        return ToolError(with_log(t("{what} {ended}.", what=what, ended=outcome.describe()), log, tail(log)))

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold this for a measurement, so that no other runs on the machine meanwhile. It may be nested."""
        if self._is_alone:
            yield
            return
        asked, workspace = time.monotonic(), self._run.workspace
        with measurement_lock.alone(
            self._run.id,
            self.env,
            self.progress.say,
            step=self.step_run.step.id,
            repository=str(workspace.root),
            notice=measurement_lock.notice_of(workspace.state, self._run.folder.name),
        ):
            if self._deadline:  # the wait is not the step's own time
                self._deadline += time.monotonic() - asked
            self._is_alone = True
            try:
                yield
            finally:
                self._is_alone = False

    @contextmanager
    def many_commands(self) -> Iterator[None]:
        """Commands start more quickly within this, but their CPU time and memory are not measured."""
        with one_watchdog(self.cwd):
            self._runs_many = True
            try:
                yield
            finally:
                self._runs_many = False

    @contextmanager
    def in_copy_of(self, tree: str) -> Iterator[None]:
        """Run commands in a copy of that snapshot, which has no ignored files and no `.git`."""
        workspace, before = self._run.workspace, (self.cwd, self.tree)
        assert workspace.source
        self.cwd, self.tree = workspace.work / "earlier" / self._run.id, tree
        try:
            worktree.export(workspace.source, tree, self.cwd)
            yield
        finally:
            shutil.rmtree(self.cwd, ignore_errors=True)
            self.cwd, self.tree = before

    def lay_over_candidate(self) -> None:
        """Under `on_base`, bring the rest of the candidate into the copy, for a control run in the same place."""
        source = self._run.workspace.source
        if source and self.tree and self.step_run.source and self.tree != self.step_run.source:
            worktree.move(source, self.tree, self.step_run.source, self.cwd)
            self.tree = self.step_run.source

    def snapshot(self) -> str | None:
        """The source as it is in `cwd` now."""
        return self._run.snapshot() if self.cwd == self.repository.root else self.tree

    def check_source(self) -> None:
        """Raise if the source is no longer the one that this attempt speaks for."""
        if self.cwd == self.repository.root and (now := self.snapshot()) != self.step_run.source:
            if self.step_run.step.while_waiting and self._run.only_notes_added(self.step_run.source, now):
                return
            changed = some(self._run.changed(self.step_run.source, now), 10)
            void = phrase(
                "The source changed while it ran, so the attempt is void: {}. If the step itself writes there, have it "
                "write under $PASSGATE_OUT, or have git ignore those files, or list them under 'generated' in {}."
            )
            raise SourceMoved(t(void, changed, "passgate.yaml"))

    def checkpoint(self, key: str, data: Any) -> None:
        """Record part of a long job, so that an interruption does not lose it. `key` says what it is part of."""
        if self.is_evidence:
            self.check_source()
            self._run.record("checkpoint", step=self.step_run.step.id, key=key, data=data)

    def checkpoints(self, key: str, after: int = 0) -> list[Any]:
        """What attempts at this step have recorded under that key, later than the journal's entry `after`."""
        wanted, entries = (self.step_run.step.id, key), self._run.history.checkpoints
        return [entry["data"] for entry in entries if (entry["step"], entry["key"]) == wanted and entry["seq"] > after]

    def own_receipts(self) -> list[Receipt]:
        """Of the earlier attempts at this step, in every round, oldest first."""
        return [each for each in self.history.receipts if each.step == self.step_run.step.id]

    def attempts(self) -> list[outcomes.Attempt]:
        """Each receipt of the run, with what became of it and why."""
        return outcomes.attempts(self._run, self.steps)

    def candidates(self) -> list[outcomes.Candidate]:
        return outcomes.candidates(self._run, self.steps)

    def second_tries(self) -> list[Reason]:
        """A warning for each check that failed, and then passed with nothing changed."""
        return list(rejections.second_tries(self._run, self.steps))

    def touch(self, names: Iterable[str]) -> None:
        """Make these files of the working tree look new to a build system. A copy's files are new already."""
        self.writes.touch(names if self.cwd == self.repository.root else ())

    def other_runs(self) -> Iterator[RunHistory]:
        return (run for run in self.repository.runs() if run.folder != self.history.folder)

    def all_receipts(self) -> Iterator[tuple[RunHistory, Receipt]]:
        """At every step of this run, and then of the repository's others, latest first."""
        return ((run, each) for run in chain([self.history], self.other_runs()) for each in reversed(run.receipts))
