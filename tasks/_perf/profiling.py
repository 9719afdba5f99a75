"""Profiling the workload at one size: which profiler, how many recordings, and the samples by function and by line."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import methodcaller
from pathlib import Path
from typing import Any, Literal

from passgate.analysis.profile import gperftools, perf, pyspy
from passgate.analysis.profile.attribution import Focus, focus
from passgate.analysis.profile.hotspots import Hotspot, charged
from passgate.analysis.profile.lines import HotLine, hot_lines, located
from passgate.analysis.profile.logging_cost import logging_samples
from passgate.analysis.profile.model import Profile, pooled
from passgate.analysis.profile.profilers import Profiler, choose
from passgate.analysis.profile.read import read_profile
from passgate.analysis.profile.script import COUNTERS
from passgate.analysis.profile.sources import Snapshot, Sources
from passgate.analysis.timings.model import Timings
from passgate.errors import ToolError
from passgate.language import mapped, t
from passgate.task import Command, Context, Settings, StepRun, walk

from .building import INSTALL
from .timers import frame_of, frame_with_tail_calls, timed_function
from .workload import Trial, run_workload

_SAMPLES_WANTED = 600
# A DWARF sample is 16 kB, and perf takes about a millisecond to unwind it.
_MOST_SAMPLES = 20_000
_FREQUENCIES = (19, 4999)
_LONG_SECONDS = 10
_MOST_RUNS = 16
_MOST_LONG_RUNS = 3
_FILES = {"perf": "perf.data", "gperftools": "cpu.prof", "py-spy": "stacks.txt", "command": "stacks.txt"}
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".rs")
_TAKES_THE_WORKLOAD = re.compile(r"\$\{?@|\{\{\s*workload\s*\}\}")
_MARK = "<workload>"
_INTERPRETER = re.compile(r"(?:lib)?python\d")
_MOSTLY_PCT = 80

_probe = cache(perf.probe)
_probe_gperftools = cache(gperftools.failure)
_probe_pyspy = cache(pyspy.failure)


@dataclass(frozen=True)
class Request:
    name: str
    """The Pass's."""
    build: StepRun | None
    size: int | None
    folder: Path
    """For the recordings. The caller lists it as bulk."""
    pass_seconds: float
    whole_seconds: float
    """About what the Pass and the whole process take at this size. They only choose the first rate."""
    stacks: Literal["fp", "dwarf"] = "dwarf"
    may_be_quick: bool = False
    """Whether a Pass that is too quick to sample is no problem, as after an edit."""
    timings: Timings | None = None
    """Of a run of its own, since a function's timer is off under a profiler."""


@dataclass(frozen=True)
class Recorded:
    trial: Trial
    """The last run."""
    whole: Profile
    frequency: int
    """Samples a second."""


@dataclass(frozen=True)
class Sampled:
    profiler: Profiler
    recorded: Recorded
    inside: Focus
    logged_seconds: float
    """The Pass's time in the last run. Times a share, it stands in where `inside.profile.seconds` is None."""
    functions: list[Hotspot]
    lines: list[HotLine]
    """Empty where the build has no line tables."""
    problems: list[str]


def profile_at(context: Context, request: Request) -> Sampled:
    """Profile the workload at one size. A Pass that turns out to run in Python is profiled again, as Python."""
    params, build = context.params, request.build
    installed = (name for name, _ in walk(str(build.dir / INSTALL))) if build and build.dir else ()
    python = bool(build and not build.facts["binaries"] and is_mostly_python(installed))
    profiler = profiler_for(params, python)
    if timed_function(params):
        with context.alone():
            timings = run_workload(context, build, request.folder / "timed", size=request.size).timings
        shutil.rmtree(request.folder / "timed")
        request = replace(request, timings=timings)
    sampled = narrowed(context, request, profiler, _record(context, request, profiler))
    is_native = params["profile.tool"] == "auto" and profiler.name in ("perf", "gperftools")
    if is_native and _may_be_python(sampled):
        context.progress.say(t("The Pass was not found in native code, so py-spy looks for it in Python."))
        if why := _probe_pyspy():
            return replace(sampled, problems=[*sampled.problems, why] if sampled.problems else [])
        profiler, again = profiler_for(params, python=True), replace(request, folder=request.folder / "python")
        in_python = narrowed(context, again, profiler, _record(context, again, profiler))
        return in_python if in_python.inside.profile.samples else sampled
    return sampled


def narrowed(context: Context, request: Request, profiler: Profiler, recorded: Recorded) -> Sampled:
    """The samples of the Pass that `request` names. One recording serves any number of Passes."""
    name, trial, library = request.name, recorded.trial, context.params["profile.library"]
    problems, logged = trial.problems(name), trial.timings.total_us(name) / 1e6
    inside = _with_tail_calls(context, request, recorded, _focus(context, recorded.whole, name))
    if not problems and not _is_too_quick(context, request, trial, recorded.frequency):
        problems = inside.problems(context.params["profile.min_samples"], _cpu_share(trial) * logged)
        if problems and profiler.name == "gperftools":
            problems += inside.profile.notes  # they say what it lost
        if profiler.name == "py-spy" and not inside.profile.samples:
            problems.append(t(pyspy.MISSED))
    profile = located(inside.profile, _sources(context, request.build), library)
    as_setting = methodcaller("replace", "--frame", "--set profile.frame=REGEX")
    problems = [mapped(problem, as_setting) for problem in problems]
    inside = replace(inside, profile=profile)
    return Sampled(profiler, recorded, inside, logged, charged(profile, library), hot_lines(profile), problems)


def is_mostly_python(files: Iterable[str]) -> bool:
    return sum(name.endswith(".py") - name.endswith(_COMPILED) for name in files) > 0


def own_command(params: Settings) -> Command | None:
    """The flow `triage` has a profile.command too, which runs a program of its own and so is not meant."""
    command = params["profile.command"]
    return command if command and _TAKES_THE_WORKLOAD.search(str(command)) else None


def profiler_for(params: Settings, python: bool) -> Profiler:
    tool = params["profile.tool"]
    if tool == "auto" and own_command(params):
        return Profiler("command", False, t("The profiler is profile.command."))
    return choose("py-spy" if python and tool == "auto" else tool, _probe, _probe_gperftools, _probe_pyspy)


def _may_be_python(sampled: Sampled) -> bool:
    """Python ran, and the Pass has no samples; or it is the whole process, which is mostly in the interpreter."""
    if not sampled.inside.profile.samples:
        return any(map(_INTERPRETER.match, sampled.recorded.whole.modules.values()))
    return sum(spot.share_pct for spot in sampled.functions if _INTERPRETER.match(spot.module)) > _MOSTLY_PCT


def _sources(context: Context, build: StepRun | None) -> Sources:
    if not (build and build.dir and build.source):
        return Sources(context.cwd, float("inf"))
    repository = context.repository
    read = partial(repository.read, build.source)
    return Snapshot(context.cwd, repository.files(build.source), read, build.dir / INSTALL)


def _with_tail_calls(context: Context, request: Request, recorded: Recorded, inside: Focus) -> Focus:
    """Others may call those functions too, so they count only if that brings the samples nearer to the timer."""
    if not (frame := frame_with_tail_calls(context.params, request.build)):
        return inside
    trial, wider = recorded.trial, _focus(context, recorded.whole, request.name, frame)
    timed = trial.timings.total_us(request.name) / 1e6 / max(trial.outcome.seconds, 1e-6) * inside.total_samples
    return min(inside, wider, key=lambda each: (not each.profile.samples, abs(each.profile.samples - timed)))


def _focus(context: Context, whole: Profile, name: str, frame: str | None = None) -> Focus:
    inside = focus(whole, name, frame or frame_of(context.params))
    return replace(inside, total_logging=logging_samples(whole, context.params["profile.logging"]))


def _cpu_share(trial: Trial) -> float:
    """Logged times are wall times. On a busy machine, only part of them is there to be sampled."""
    return min(1.0, trial.outcome.cpu_seconds / max(trial.outcome.seconds, 1e-6))


def _is_too_quick(context: Context, request: Request, trial: Trial, frequency: int) -> bool:
    """A Pass that an edit has made too quick to sample is a success, not a poor profile."""
    expected = trial.timings.total_us(request.name) / 1e6 * frequency
    return request.may_be_quick and expected < 3 * context.params["profile.min_samples"]


def _frequency(pass_seconds: float, whole_seconds: float, counters: bool) -> int:
    most = _MOST_SAMPLES / (1 + len(COUNTERS) * counters)  # each counter is sampled as often as the clock
    wanted = min(_SAMPLES_WANTED / max(pass_seconds, 1e-6), most / max(whole_seconds, 1e-6))
    return int(min(max(wanted, _FREQUENCIES[0]), _FREQUENCIES[1])) | 1  # odd, to keep out of step with timers


def _record(context: Context, request: Request, profiler: Profiler) -> Recorded:
    if (seconds := request.whole_seconds) > _LONG_SECONDS:
        context.progress.say(t("The workload took {:.0f} s when timed, and takes longer under a profiler.", seconds))
    return (_at_a_fitting_rate if profiler.name == "perf" else _until_enough)(context, request, profiler)


@contextmanager
def _under_command(context: Context, output: Path, frequency: int) -> Iterator[list[str]]:
    command = own_command(context.params) or ""
    names: dict[str, Any] = {"profile": output, "frequency": frequency}
    argv = context.argv(command, **names, workload=_MARK)
    variables = [f"{name}={value}" for name, value in context.variables(command, **names).items()]
    if isinstance(command, str):
        argv.append("profile.command")
    elif argv.pop() != _MARK or _MARK in argv:
        raise ToolError(t("In profile.command, {} must be the last item, by itself.", "{{ workload }}"))
    yield ["env", *variables, *argv]
    if not output.is_file():
        raise ToolError(t("profile.command wrote no $PASSGATE_PROFILE. Have it write folded stacks into that file."))


def _record_once(
    context: Context, request: Request, profiler: Profiler, number: int, frequency: int
) -> tuple[Trial, Profile]:
    folder = request.folder / f"run-{number}"
    data = folder / _FILES[profiler.name]
    recording = profiler.recording(data, request.stacks, frequency)
    with (
        context.alone(),
        _under_command(context, data, frequency) if profiler.name == "command" else recording as under,
    ):
        trial = run_workload(context, request.build, folder, size=request.size, under=under)
    if request.timings and trial.outcome.ok:
        trial = replace(trial, timings=request.timings)
    read: Callable[..., Profile] = pyspy.read_recording if profiler.name == "py-spy" else read_profile
    return trial, read(data, sources=_sources(context, request.build))


def _at_a_fitting_rate(context: Context, request: Request, profiler: Profiler) -> Recorded:
    """This build's times are not known beforehand, so a thin first recording is made again at a better rate.

    If that is still short of samples, further runs are pooled with it.
    """
    name, chosen = request.name, context.params["profile.frequency"]
    frequency = chosen or _frequency(request.pass_seconds, request.whole_seconds, profiler.counters)
    for number in (1, 2):
        trial, whole = _record_once(context, request, profiler, number, frequency)
        inside = _focus(context, whole, name)
        in_pass = _cpu_share(trial) * trial.timings.total_us(name) / 1e6
        # A busy machine stretches the logged time unevenly, so the samples are the better witness, if there are any.
        in_pass = min(in_pass, inside.profile.samples / frequency or in_pass)
        better = _frequency(in_pass, trial.outcome.cpu_seconds, profiler.counters)
        thin = inside.profile.samples < _SAMPLES_WANTED / 4 and better > 2 * frequency
        if chosen or not thin or number == 2 or trial.problems(name):
            break
        frequency = better

    least, runs = context.params["profile.min_samples"], [whole]
    most = _MOST_RUNS if trial.outcome.seconds < _LONG_SECONDS else _MOST_LONG_RUNS
    while least * len(runs) / most <= inside.profile.samples < least:  # short, but within reach
        if inside.flaws or trial.problems(name) or _is_too_quick(context, request, trial, frequency):
            break
        context.progress.say(t("The Pass has {} of {} samples needed: one more run.", inside.profile.samples, least))
        trial, whole = _record_once(context, request, profiler, number + len(runs), frequency)
        runs.append(whole)
        inside = _focus(context, pooled(runs), name)
    return Recorded(trial, pooled(runs), frequency)


def _until_enough(context: Context, request: Request, profiler: Profiler) -> Recorded:
    """Only perf samples thousands of times a second. With the others, a quick Pass is run several times instead."""
    name, chosen, least = request.name, context.params["profile.frequency"], context.params["profile.min_samples"]
    if profiler.name == "gperftools":
        asked = min(chosen or _FREQUENCIES[1], gperftools.highest_frequency())
    else:
        asked = chosen or min(_frequency(request.pass_seconds, request.whole_seconds, False), pyspy.HIGHEST_FREQUENCY)
    runs: list[Profile] = []
    spent = 0.0
    for number in range(1, _MOST_RUNS + 1):
        trial, whole = _record_once(context, request, profiler, number, asked)
        runs.append(whole)
        spent += trial.outcome.seconds
        inside = _focus(context, pooled(runs), name)
        samples, expected = inside.profile.samples, asked * trial.timings.total_us(name) / 1e6
        wanted = max(least, _SAMPLES_WANTED / 4) if spent < _LONG_SECONDS else least
        is_absent = not samples and number * expected * _cpu_share(trial) >= 3 * least
        hopeless = _MOST_RUNS * expected < least or (spent >= _LONG_SECONDS and _MOST_RUNS * samples < number * least)
        if samples >= wanted or is_absent or hopeless or trial.problems(name):
            break
    if profiler.name == "gperftools" and (seconds := sum(run.seconds or 0 for run in runs)):
        asked = round(inside.total_samples / seconds)
    elif profiler.name == "command":  # it may have a rate of its own
        asked = round(inside.total_samples / max(spent, 1e-6))
    return Recorded(trial, pooled(runs), asked)
