"""Running the compiler of one build once, on the workload or on another input."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passgate.analysis.outputs.written import STDOUT, Selection, Written
from passgate.analysis.timers.function import FunctionTimer, Reading
from passgate.analysis.timings.clang import move_traces
from passgate.analysis.timings.pypto import CompileWatch
from passgate.analysis.timings.read import timing_lines
from passgate.language import t
from passgate.task import LOG, Command, Context, Outcome, Settings, Setup, StepRun, as_variable, walk

from .building import INSTALL
from .right_build import Proof, proving
from .workload_sizes import working_size

NAMES = ("install_dir", "logs", "output", "script", "size", "args", "env")
"""What the workload's templates may use. A shell command gets all but the last two as variables, and "$@"."""
Status = int | str
"""The same for two runs that ended alike: an exit code, a signal's name, or `timeout`."""


@dataclass(frozen=True)
class Job:
    """What to compile. By default, the workload."""

    setting: str = "workload.command"
    script: Path | None = None
    size: int | None = None
    args: tuple[str, ...] | None = None
    """In place of workload.args."""


@dataclass(frozen=True)
class Compiled:
    folder: Path
    outcome: Outcome
    written: Written
    proof: Proof | None
    reading: Reading | None = None
    """Of the function's timer, if it was on."""

    @property
    def status(self) -> Status:
        if self.outcome.ending in ("crashed", "killed"):
            return str(self.outcome.signal)
        if self.outcome.ending == "finished":
            return self.outcome.exit_code or 0
        return "timeout" if self.outcome.ending == "timeout" else 0

    @property
    def ok(self) -> bool:
        return self.status == 0

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def discard_output(self) -> None:
        shutil.rmtree(self.folder / "output", ignore_errors=True)


def ending(status: Status) -> str:
    if isinstance(status, int):
        return t("exits with {}", status)
    return t("does not end") if status == "timeout" else t("dies of {}", status)


def templates_of(params: Settings) -> str:
    return str([params[f"workload.{key}"] for key in ("command", "args", "env")])


def compile_once(
    context: Context,
    build: StepRun | None,
    job: Job,
    folder: Path,
    *,
    limit: float | None = None,
    under: Sequence[str] = (),
    stop_when: Callable[[], bool] | None = None,
    prove: bool = True,
    timer: FunctionTimer | None = None,
) -> Compiled:
    """`under` is a profiler's or tracer's command line. With no build, the compiler is whichever one is installed."""
    output, printed = folder / "output", folder / STDOUT
    for each in (output, folder / "logs"):
        each.mkdir(parents=True)
    names = names_for(context, build, job, folder)
    argv, env = invocation(context, context.params[job.setting], names)
    apart = _prints_its_result(context, job)
    stops = context.params["workload.stop_after_compile"] and job.setting == "workload.command"
    reasons_to_stop = [stop_when, CompileWatch(folder / "logs").finished if stops else None]
    with (
        _without_additions(build),
        proving(context, build, folder, env) if prove else nullcontext() as proof,
        timer.attached({**context.env, **env}) if timer else nullcontext() as reading,
    ):
        outcome = context.execute(
            [*under, *argv],
            env=env | (proof.env if proof else {}) | (reading.env if reading else {}),
            log=folder / LOG,
            stdout=printed if apart else None,
            limit=limit or context.params["workload.timeout"],
            stop_when=lambda: any(reason() for reason in reasons_to_stop if reason),
        )
    if apart:
        with printed.open("rb") as source, (folder / LOG).open("ab") as log:
            shutil.copyfileobj(source, log)
    if context.params["timings.reader"] == "clang":
        move_traces(output, folder / "logs")

    selection = _selection(context, job)
    only_printed = _compares_by_default(context) and not selection.files and not selection.of(output)
    if only_printed:
        output.mkdir(exist_ok=True)
        shutil.copyfile(printed if apart else folder / LOG, output / STDOUT)
    printed.unlink(missing_ok=True)
    places = {str(context.cwd): "source", str(folder): "run", names["install_dir"]: "install"}
    places |= {names["script"]: "script"} if job.script else {}
    written = Written(output, selection, {path: name for path, name in places.items() if path}, only_printed)
    return Compiled(folder, outcome, written, proof, reading)


@contextmanager
def _without_additions(build: StepRun | None) -> Iterator[None]:
    """Some compilers leave a stub or a cache beside their own files. Every run must meet the build as it was made."""

    def installed() -> set[str]:
        files = walk(str(build.dir)) if build and build.dir else ()  # from above, so that no link is followed
        return {path for name, path in files if name.startswith(f"{INSTALL}/")}

    before = installed()
    try:
        yield
    finally:
        for path in installed() - before:
            Path(path).unlink(missing_ok=True)


def _compares_by_default(context: Context) -> bool:
    """A flow with no way to leave anything out of the output is held only to the files that it names."""
    return "output.patterns" in context.params.params


def _prints_its_result(context: Context, job: Job) -> bool:
    """Only then is the standard output kept apart, since the log loses the order of the two streams by that."""
    if not _compares_by_default(context) or job.setting != "workload.command":
        return _compares_by_default(context)
    return not Setup.mentions(templates_of(context.params), "output") and not context.params["timings.ops_pattern"]


def _selection(context: Context, job: Job) -> Selection:
    params = context.params
    if not _compares_by_default(context):
        named = params["output.files"] if "output.files" in params.params else []
        return Selection(named, [] if named else ["."]) if job.setting == "workload.command" else Selection()
    # output.files names what the workload writes. Another command may write other files.
    files = params["output.files"] if job.setting == "workload.command" else []
    timings = timing_lines(params["timings.reader"], params["timings.pattern"])
    return Selection(files, params["output.ignore"], params["output.patterns"], timings)


def names_for(context: Context, build: StepRun | None, job: Job, folder: Path) -> dict[str, Any]:
    params = context.params
    for name in params["workload.inputs"]:
        context.input(name)
    script = context.input(params["workload.script"]) if params["workload.script"] else ""
    names = {
        "install_dir": str(build.dir / INSTALL) if build and build.dir else "",
        "logs": str(folder / "logs"),
        "output": str(folder / "output"),
        "script": str(job.script or script),
        "size": job.size or working_size(params) or "",
    }
    args = params["workload.args"] if job.args is None else list(job.args)
    return names | {"args": context.expand(args, **names, env=dict(context.env))}


def invocation(context: Context, command: Command, names: Mapping[str, Any]) -> tuple[list[str], dict[str, str | None]]:
    known = {**names, "env": dict(context.env)}
    argv = context.argv(command, **known)
    if isinstance(command, str):
        argv += ["workload", *map(as_variable, names["args"])]
    env: dict[str, str | None] = {"PYTHONDONTWRITEBYTECODE": "1"}  # the installed build is evidence
    env |= context.variables(command, **{key: value for key, value in names.items() if key != "args"})
    chosen = context.expand(context.params["workload.env"], **known)
    return argv, env | {key: as_variable(value) or None for key, value in chosen.items()}


def repeating(context: Context, builds: Mapping[str, StepRun], job: Job) -> str:
    """A shell script that does the job with each build, and shows the differences."""
    mark = "/PASSGATE-RESULTS"
    lines = ["#!/bin/sh", f"cd {shlex.quote(str(context.repository.root))} && results=$(mktemp -d) || exit"]
    for side, build in builds.items():
        names = names_for(context, build, job, Path(mark, side))
        argv, env = invocation(context, context.params[job.setting], names)
        unset = [word for name, value in env.items() if value is None for word in ("-u", name)]
        given = [f"{name}={value}" for name, value in env.items() if value and not name.startswith("PASSGATE_STEP_")]
        quoted = ("'" + word.replace("'", "'\\''") + "'" for word in (*unset, *given, *argv))
        command = " ".join(quoted).replace(mark, "'\"$results\"'")
        exits = t("The baseline exits with $?.") if side == "baseline" else t("The candidate exits with $?.")
        lines += [f'mkdir -p "$results/{side}/output" "$results/{side}/logs"']
        lines += [f'env {command} > "$results/{side}/{STDOUT}"', f'echo "{exits}"']
    compared = " ".join(f'"$results/{side}"' for side in builds)
    lines += [f"diff -r -x logs {compared} | head -n 40", 'echo "' + t("Both outputs are in $results") + '"']
    return "\n".join(lines) + "\n"
