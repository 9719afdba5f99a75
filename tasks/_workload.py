"""One run of the workload on one build: a fresh log folder, its own process group, and proof of what it loaded."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passgate.analysis.timings import regex
from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.pypto import CompileWatch
from passgate.analysis.timings.read import READERS, read_timings
from passgate.analysis.timings.sample import Sample, sample_of
from passgate.engine.context import LOG, Context
from passgate.engine.definition import Command
from passgate.engine.params import as_variable
from passgate.engine.preflight import Finding, Setup
from passgate.engine.process import Outcome
from passgate.engine.scope import matcher
from passgate.engine.slots import Slot
from passgate.errors import InputError, ToolError, near_miss

from ._right_build import proving
from ._sizes import working_size
from .build import INSTALL

NAMES = ("install_dir", "logs", "output", "script", "size", "args", "env")
"""What the workload's templates may use. A shell command gets all but the last two as variables, and "$@"."""
NO_FURTHER_OUTPUT = "output.command wrote nothing under $PASSGATE_OUTPUT, so nothing can be compared."
_FROM_THE_INSTALLATION = "and workload.env take it from the installation, through {{ install_dir }}."
_REGEX_SETTINGS = ("timings.pattern", "timings.unit", "timings.ops_pattern")


@dataclass(frozen=True)
class Trial:
    folder: Path
    outcome: Outcome
    timings: Timings
    wrong_build: str | None
    """Why this was not a run of the build that it was meant to be."""
    loaded: list[str]
    output: dict[str, str]
    """Digests of the files that `output.files` names."""

    def problems(self, pass_name: str | None) -> list[str]:
        found = self.timings.problems_for(pass_name) if pass_name else self.timings.spoilers("")
        if self.wrong_build:
            return [self.wrong_build]
        if found and self.outcome.ending == "timeout" and any(p.kind not in ("skipped", "failed") for p in found):
            limit = self.outcome.limit or 0
            return [
                f"The workload reached its limit of {limit:g} s before the compile had finished, so its log is cut. "
                f"Raise the limit: passgate run --set workload.timeout={max(1, round(4 * limit))}"
            ]
        if not found and not self.timings.executions:
            return [
                f"No Pass has a timing in {self.folder}. Run a workload that compiles, with its Passes switched on."
            ]
        return [problem.message for problem in found]

    def sample(self, pass_name: str) -> Sample:
        outcome = self.outcome
        return sample_of(
            self.timings,
            pass_name,
            wall=outcome.seconds,
            cpu=outcome.cpu_seconds,
            peak_bytes=outcome.peak_bytes,
            ran_to_limit=outcome.ending == "timeout",
        )


def check(setup: Setup) -> Iterator[Finding]:
    params = setup.params
    yield from _check_reader(setup)
    templates = str([params[f"workload.{key}"] for key in ("command", "args", "env")])
    for name, value in (("script", params["workload.script"]), ("size", working_size(params))):
        if value is None and setup.mentions(templates, name):
            yield Finding("error", f"The workload uses its {name}. Set it: --set workload.{name}={name.upper()}")
    if params["workload.size"] and not setup.mentions(templates, "size"):
        yield Finding("error", "workload.size is set, but not used. Put {{size}} in workload.args, or remove it.")
    yield from _check_args(setup)
    yield from setup.templates("workload.env", *NAMES)
    builds = "build.command" in params.params
    yield from setup.command("workload.command", *NAMES, may_be_built=builds)
    if "output.command" in params.params:
        yield from setup.command("output.command", *NAMES, may_be_built=True)


def _check_args(setup: Setup) -> Iterator[Finding]:
    args, command = setup.params["workload.args"], setup.params["workload.command"]
    if any(word.count("{{") > word.count("}}") for word in args):
        yield Finding("error", "workload.args was split at a space inside {{ }}. Write {{size}} with no spaces.")
        return
    yield from setup.templates("workload.args", *NAMES)
    # Otherwise every size would be the same workload. A shell line has too many ways to read its arguments to tell.
    if args and isinstance(command, list) and not setup.mentions(str([command, setup.params["workload.env"]]), "args"):
        yield Finding(
            "error", 'workload.args is set, but not used. Put "{{ args }}" in workload.command, or remove it.'
        )


def _check_reader(setup: Setup) -> Iterator[Finding]:
    params = setup.params
    if (reader := params["timings.reader"]) not in READERS:
        yield Finding("error", f"timings.reader must be one of {', '.join(READERS)}.{near_miss(reader, READERS)}")
    elif reader == "regex":
        try:
            regex.patterns(*(params[key] for key in _REGEX_SETTINGS))
        except InputError as error:
            yield Finding("error", str(error))
    elif unused := [key for key in _REGEX_SETTINGS if key in params.params and params[key]]:
        yield Finding("error", f"{unused[0]} is set, but not used. Set timings.reader to regex, or remove it.")
    if reader != "pypto" and params["workload.stop_after_compile"]:
        yield Finding("error", "workload.stop_after_compile needs PyPTO's log, which tells when to stop. Remove it.")


def _read(context: Context, logs: Path, outcome: Outcome) -> Timings:
    params = context.params
    reader = params["timings.reader"]
    patterns = regex.patterns(*(params[key] for key in _REGEX_SETTINGS)) if reader == "regex" else None
    return read_timings(logs, reader, clean_exit=outcome.ok, last_pass=params["timings.last_pass"], patterns=patterns)


def _names(context: Context, build: Slot | None, folder: Path, output: Path, size: int | None) -> dict[str, Any]:
    params = context.params
    for name in params["workload.inputs"]:
        context.input(name)
    names = {
        "install_dir": str(build.dir / INSTALL) if build and build.dir else "",
        "logs": str(folder / "logs"),
        "output": str(output),
        "script": str(context.input(params["workload.script"])) if params["workload.script"] else "",
        "size": size or working_size(params) or "",
    }
    return names | {"args": context.expand(params["workload.args"], **names, env=dict(context.env))}


def _invocation(
    context: Context, command: Command, names: Mapping[str, Any]
) -> tuple[list[str], dict[str, str | None]]:
    known = {**names, "env": dict(context.env)}
    argv = context.argv(command, **known)
    if isinstance(command, str):
        argv += ["workload", *map(as_variable, names["args"])]
    env: dict[str, str | None] = {"PYTHONDONTWRITEBYTECODE": "1"}  # the installed build is evidence
    env |= context.variables(command, **{key: value for key, value in names.items() if key != "args"})
    chosen = context.expand(context.params["workload.env"], **known)
    return argv, env | {key: as_variable(value) or None for key, value in chosen.items()}


def run_workload(
    context: Context, build: Slot | None, folder: Path, *, size: int | None = None, under: Sequence[str] = ()
) -> Trial:
    """`under` is a profiler's command line. With no build, the compiler is whichever one is installed."""
    params = context.params
    (folder / "logs").mkdir(parents=True)
    log = folder / LOG
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        output = Path(scratch, "output")
        output.mkdir()
        argv, env = _invocation(context, params["workload.command"], _names(context, build, folder, output, size))
        with proving(context, build, folder, env) as proof:
            outcome = context.execute(
                [*under, *argv],
                env=env | proof.env,
                log=log,
                limit=params["workload.timeout"],
                stop_when=CompileWatch(folder / "logs").finished if params["workload.stop_after_compile"] else None,
            )
            # A kernel may run for hours after it has compiled, so the log decides whether a timeout matters.
            if not outcome.ok and outcome.ending not in ("timeout", "stopped"):
                raise context.failure("The workload", outcome, log)
        wanted = params["output.files"] if "output.files" in params.params else []
        written = context.run.workspace.digests.folder(output) if wanted else {}

    logs = folder / "logs" if any(path.is_file() for path in (folder / "logs").rglob("*")) else log
    timings = _read(context, logs, outcome)
    compared = {name: digest for name, digest in written.items() if matcher(wanted).search(name)}
    wrong = proof.other_copy or proof.nothing_used
    wrong_build = wrong and f"The workload {wrong} Have workload.command {_FROM_THE_INSTALLATION}"
    return Trial(folder, outcome, timings, wrong_build, proof.used, compared)


def further_output(context: Context, build: Slot, folder: Path) -> dict[str, str]:
    """Digests of all that `output.command` writes with this build. The files stay in the folder, to be looked at."""
    command = context.params["output.command"]
    if not command:
        return {}
    output = folder / "output"
    output.mkdir(parents=True)
    argv, env = _invocation(context, command, _names(context, build, folder, output, None))
    with proving(context, build, folder, env) as proof:
        outcome = context.execute(argv, env=env | proof.env, log=folder / LOG, limit=context.params["workload.timeout"])
    shutil.rmtree(folder / "logs", ignore_errors=True)
    if not outcome.ok:
        raise context.failure("output.command", outcome, folder / LOG)
    # Another copy is allowed beside this build's, since a validator from elsewhere is a fair judge.
    if proof.nothing_used:
        raise ToolError(f"output.command {proof.nothing_used} Have output.command {_FROM_THE_INSTALLATION}")
    return context.run.workspace.digests.folder(output)
