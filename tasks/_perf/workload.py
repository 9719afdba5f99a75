"""One run of the workload on one build: a fresh log folder, its own process group, and proof of what it loaded."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.timings import regex
from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.read import READERS, read_timings
from passgate.analysis.timings.sample import Sample, sample_of
from passgate.errors import InputError, ToolError, near_miss
from passgate.task import LOG, Context, Outcome, Setup, SetupCheck, StepRun

from .invoking import NAMES, Compiled, Job, compile_once
from .oracles import varying_of
from .workload_sizes import working_size

NO_FURTHER_OUTPUT = "output.command wrote nothing under $PASSGATE_OUTPUT, so nothing can be compared."
WRITE_OUTPUT = (
    'Have it write its result there, as in: workload: {command: [mycc, "{{ script }}", -o, "{{ output }}/result"]}. '
    'If there is nothing to compare, add the line: output: {unchecked: "WHY"}'
)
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
    """Digests of what it wrote, less what is known to vary."""
    compiled: Compiled | None = None
    """With its files, if they were to be kept, or are not what was expected."""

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


def check(setup: Setup) -> Iterator[SetupCheck]:
    params = setup.params
    yield from _check_reader(setup)
    templates = str([params[f"workload.{key}"] for key in ("command", "args", "env")])
    for name, value in (("script", params["workload.script"]), ("size", working_size(params))):
        if value is None and setup.mentions(templates, name):
            yield SetupCheck("error", f"The workload uses its {name}. Set it: --set workload.{name}={name.upper()}")
    if params["workload.size"] and not setup.mentions(templates, "size"):
        yield SetupCheck("error", "workload.size is set, but not used. Put {{size}} in workload.args, or remove it.")
    yield from _check_args(setup)
    yield from setup.templates("workload.env", *NAMES)
    builds = "build.command" in params.params
    yield from setup.command("workload.command", *NAMES, may_be_built=builds)
    if "output.command" in params.params:
        yield from _check_output(setup, templates)


def _check_output(setup: Setup, templates: str) -> Iterator[SetupCheck]:
    params = setup.params
    yield from setup.command("output.command", *NAMES, may_be_built=True)
    yield from setup.command("output.judge", "baseline_output", "candidate_output", may_be_built=True)
    for pattern in params["output.patterns"]:
        try:
            re.compile(pattern.encode())
        except re.error as error:
            yield SetupCheck("error", f"output.patterns has '{pattern}', which is no regular expression: {error}.")
    if not setup.mentions(templates, "output") and not params["output.command"] and not params["output.unchecked"]:
        yield SetupCheck(
            "warning",
            "The workload is not given {{ output }}, so only its standard output can be compared. If that is not the "
            f"compiler's result, the run will be refused after its first build. {WRITE_OUTPUT}",
        )


def _check_args(setup: Setup) -> Iterator[SetupCheck]:
    args, command = setup.params["workload.args"], setup.params["workload.command"]
    if any(word.count("{{") > word.count("}}") for word in args):
        yield SetupCheck("error", "workload.args was split at a space inside {{ }}. Write {{size}} with no spaces.")
        return
    yield from setup.templates("workload.args", *NAMES)
    # Otherwise every size would be the same workload. A shell line has too many ways to read its arguments to tell.
    if args and isinstance(command, list) and not setup.mentions(str([command, setup.params["workload.env"]]), "args"):
        yield SetupCheck(
            "error", 'workload.args is set, but not used. Put "{{ args }}" in workload.command, or remove it.'
        )


def _check_reader(setup: Setup) -> Iterator[SetupCheck]:
    params = setup.params
    if (reader := params["timings.reader"]) not in READERS:
        yield SetupCheck("error", f"timings.reader must be one of {', '.join(READERS)}.{near_miss(reader, READERS)}")
    elif reader == "regex":
        try:
            regex.patterns(*(params[key] for key in _REGEX_SETTINGS))
        except InputError as error:
            yield SetupCheck("error", str(error))
    elif unused := [key for key in _REGEX_SETTINGS if key in params.params and params[key]]:
        yield SetupCheck("error", f"{unused[0]} is set, but not used. Set timings.reader to regex, or remove it.")
    if reader != "pypto" and params["workload.stop_after_compile"]:
        yield SetupCheck("error", "workload.stop_after_compile needs PyPTO's log, which tells when to stop. Remove it.")


def timings_of(context: Context, compiled: Compiled) -> Timings:
    params, logs = context.params, compiled.folder / "logs"
    reader = params["timings.reader"]
    patterns = regex.patterns(*(params[key] for key in _REGEX_SETTINGS)) if reader == "regex" else None
    source = logs if any(path.is_file() for path in logs.rglob("*")) else compiled.folder / LOG
    last = params["timings.last_pass"]
    return read_timings(source, reader, clean_exit=compiled.outcome.ok, last_pass=last, patterns=patterns)


def wrong_build(compiled: Compiled, setting: str = "workload.command") -> str | None:
    """Another command may use another copy beside this build's, since a validator from elsewhere is a fair judge."""
    proof, is_workload = compiled.proof, setting == "workload.command"
    wrong = proof and ((is_workload and proof.other_copy) or proof.nothing_used)
    subject = "The workload" if is_workload else setting
    return f"{subject} {wrong} Have {setting} {_FROM_THE_INSTALLATION}" if wrong else None


def run_workload(
    context: Context,
    build: StepRun | None,
    folder: Path,
    *,
    size: int | None = None,
    under: Sequence[str] = (),
    limit: float | None = None,
    stop_when: Callable[[], bool] | None = None,
    keep: Callable[[dict[str, str]], bool] = lambda _: False,
) -> Trial:
    """`under` is a profiler's command line. With no build, the compiler is whichever one is installed.

    `keep` says from the output's digests whether its files are still needed.
    """
    compiled = compile_once(context, build, Job(size=size), folder, limit=limit, under=under, stop_when=stop_when)
    outcome, written = compiled.outcome, compiled.written
    output = written.digests(varying_of(context.args.get("timings"))) if build and not under else {}
    if not (kept := keep(output)):
        compiled.discard_output()
    # A kernel may run for hours after it has compiled, so the log decides whether a timeout matters.
    if not outcome.ok and outcome.ending not in ("timeout", "stopped"):
        raise context.failure("The workload", outcome, folder / LOG)
    used = compiled.proof.used if compiled.proof else []
    timings = timings_of(context, compiled)
    return Trial(folder, outcome, timings, wrong_build(compiled), used, output, compiled if kept else None)


def further_output(context: Context, build: StepRun, folder: Path) -> Compiled:
    """Run `output.command`, which must succeed."""
    compiled = compile_once(context, build, Job("output.command"), folder)
    if not compiled.ok:
        raise context.failure("output.command", compiled.outcome, folder / LOG)
    if wrong := wrong_build(compiled, "output.command"):
        raise ToolError(wrong)
    return compiled
