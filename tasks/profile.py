"""Profile the workload, keep the samples inside the Pass, and draw them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from operator import methodcaller
from typing import Any

from passgate.analysis.profile import gperftools, perf
from passgate.analysis.profile.advice import advice_text
from passgate.analysis.profile.attribution import Focus, focus
from passgate.analysis.profile.bound import Bound, bound
from passgate.analysis.profile.flamegraph import differential, flamegraph
from passgate.analysis.profile.folded import write_folded
from passgate.analysis.profile.hotspots import Hotspot, charged
from passgate.analysis.profile.logging_cost import Logging, logger_depth, logging_in, logging_samples
from passgate.analysis.profile.model import Profile, pooled
from passgate.analysis.profile.names import class_and_method, is_unknown
from passgate.analysis.profile.profilers import Profiler, choose
from passgate.analysis.profile.read import read_profile
from passgate.analysis.profile.script import COUNTERS
from passgate.analysis.tables import write_records
from passgate.errors import InputError, ToolError
from passgate.language import mapped, t
from passgate.task import Context, Fact, Param, Setup, SetupCheck, fields_of

from ._perf.timing_facts import PROBLEMS
from ._perf.workload import Trial, run_workload
from ._perf.workload_sizes import working_size

ARGUMENTS = {
    "timings": Param("step", required=True, help="The step that timed the Passes."),
    "build": Param("step", help="The build to run; without it, the installed compiler."),
    "before": Param("step", help="An earlier profile, to draw the difference from."),
    "stacks": Param(choices=["fp", "dwarf"], default="dwarf"),
    "size": Param("int", min=1, help="In place of workload.size."),
}
_HOTSPOT = fields_of(
    Hotspot,
    name="The function's full name.",
    short="Its short name.",
    module="Its program or library.",
    self="The samples in the function itself.",
    charged="Those, with the samples of library code that it calls.",
    total="The samples with it anywhere on the stack.",
    share_pct="`charged`, as a share of the Pass.",
    self_pct="`self`, as a share of the Pass.",
    total_pct="`total`, as a share of the Pass.",
    callers="Its main callers.",
    leaves="Where its charged samples fell.",
    advice="The keys of the advice that fits.",
    cause="What it spends its time on.",
) | {"advice_text": Fact.of(list[list[str]], "That advice: each a cause and its remedy.")}
FACTS = {
    "problems": PROBLEMS,
    "profiler": Fact("text", "The profiler.", values=["perf", "gperftools"]),
    "stacks": Fact("text", "How stacks were unwound.", values=["fp", "dwarf"]),
    "frequency": Fact("int", "Samples a second."),
    "size": Fact("int", "The workload's size.", nullable=True),
    "samples": Fact("int", "The samples inside the Pass."),
    "total_samples": Fact("int", "The samples of the whole process."),
    "seconds": Fact("float", "The time that the Pass's samples stand for.", nullable=True),
    "logged_seconds": Fact("float", "The Pass's time by the log."),
    "counters": Fact.of(dict[str, float], "The hardware counters, by event."),
    "bound": Fact.of(
        Bound | None,
        "What limits the Pass.",
        kind="The limit.",
        inferred="Whether that comes from function names, and not from counters.",
        reason="Why.",
        compute_pct="The share of computing.",
        memory_pct="The share of memory work.",
        io_pct="The share of input and output.",
        ipc="Instructions a cycle.",
        misses_per_1000="Cache misses in 1,000 instructions.",
    ),
    "logging": Fact.of(
        Logging,
        "The part of the Pass that is logging.",
        share="As a fraction of the Pass's samples, with `arguments`.",
        arguments="The fraction in formatting that a function which also logs has asked for.",
        samples="All of the Pass's samples.",
        process_samples="The samples in logging, in the whole process.",
        lines="The lines of the whole log.",
    ),
    "hotspots": Fact("list", "The hottest functions.", items=Fact("record", fields=_HOTSPOT)),
    "names": Fact.of(list[str], "The ways in which an analysis may name a hot function."),
    "notes": Fact.of(list[str], "What the profiler lost."),
}
FOLDED, FLAMEGRAPH, DIFFERENCE = "folded.txt", "flamegraph.svg", "difference.svg"

_SAMPLES_WANTED = 600
# A DWARF sample is 16 kB, and perf takes about a millisecond to unwind it.
_MOST_SAMPLES = 20_000
_FREQUENCIES = (19, 4999)
_LISTED = 20
_SHOWN = 5
_LONG_SECONDS = 10
_MOST_RUNS = 16
_MOST_LONG_RUNS = 3

_probe = cache(perf.probe)
_probe_gperftools = cache(gperftools.failure)


def check(setup: Setup) -> Iterator[SetupCheck]:
    try:
        logger_depth(setup.params["profile.logging"])
        yield SetupCheck("ok", choose(setup.params["profile.tool"], _probe, _probe_gperftools).description)
    except (InputError, ToolError) as error:
        yield SetupCheck("error", str(error))


def run(context: Context) -> dict[str, Any]:
    name, build, before = context.args["timings"].facts["pass"], context.args["build"], context.args["before"]
    profiler = choose(context.params["profile.tool"], _probe, _probe_gperftools)
    trial, inside, frequency = _record(context, name, profiler)
    profile = inside.profile
    problems = trial.problems(name)
    logged = trial.timings.total_us(name) / 1e6
    if not problems and not _became_too_quick(context, trial, name, frequency):
        problems = inside.problems(context.params["profile.min_samples"], _cpu_share(trial) * logged)
        if problems and profiler.name == "gperftools":
            problems += profile.notes  # they say what it lost
    if problems:
        as_setting = methodcaller("replace", "--frame", "--set profile.frame=REGEX")
        return {"problems": [mapped(problem, as_setting) for problem in problems]}

    variant = t("{} build", build.facts["type"]) if build else t("installed build")
    subtitle = t("{}, {:.0%} of the whole process", variant, profile.samples / max(1, inside.total_samples))
    write_folded(profile, context.out / FOLDED)
    if profile.samples:
        (context.out / FLAMEGRAPH).write_text(flamegraph(profile, name, subtitle), "utf-8")
    if before:
        picture = differential(read_profile(before.dir / FOLDED), profile, t("{}: before and after", name), variant)
        (context.out / DIFFERENCE).write_text(picture, "utf-8")
    hotspots = charged(profile, context.params["profile.library"])
    columns = ("short", "module", "share_pct", "self_pct", "total_pct", "cause", "name")
    write_records(context.out / "hotspots.csv", [{key: getattr(spot, key) for key in columns} for spot in hotspots])
    context.summary = t("{:,} samples in {}", profile.samples, name)
    context.summary += t("; {:.0f}% in {}", hotspots[0].share_pct, hotspots[0].short) if hotspots else ""
    for spot in hotspots[:_SHOWN]:
        context.progress.say(f"{spot.share_pct:5.1f}%  {spot.short}")
    if profile.samples:
        context.progress.say(t("Flame graph: {}", context.repository.shown(context.out / FLAMEGRAPH)))
    hottest = hotspots[:_LISTED]
    logging = logging_in(profile, context.params["profile.logging"], inside.total_logging, _log_lines(trial))
    context.summary += t("; {:.0%} in logging", logging.share) if logging.share >= 0.01 else ""
    return {
        "problems": [],
        "profiler": profiler.name,
        "stacks": context.args["stacks"] if profiler.name == "perf" else "dwarf",
        "frequency": frequency,
        "size": context.args["size"] or working_size(context.params),
        "samples": profile.samples,
        "total_samples": inside.total_samples,
        "seconds": profile.seconds,
        "logged_seconds": logged,
        "counters": profile.counters,
        "bound": asdict(bound(profile)) if profile.samples else None,
        "logging": asdict(logging),
        "hotspots": [asdict(spot) | {"advice_text": list(map(advice_text, spot.advice))} for spot in hottest],
        "names": _names(hottest, name),
        "notes": list(profile.notes) if profiler.name == "gperftools" else [],
    }


def _log_lines(trial: Trial) -> int:
    lines = 0
    for path in trial.timings.files:
        with path.open("rb") as file:
            lines += sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
    return lines


def _focus(context: Context, whole: Profile, name: str) -> Focus:
    inside = focus(whole, name, context.params["profile.frame"])
    return replace(inside, total_logging=logging_samples(whole, context.params["profile.logging"]))


def _cpu_share(trial: Trial) -> float:
    """Logged times are wall times. On a busy machine, only part of them is there to be sampled."""
    return min(1.0, trial.outcome.cpu_seconds / max(trial.outcome.seconds, 1e-6))


def _became_too_quick(context: Context, trial: Trial, name: str, frequency: int) -> bool:
    """A Pass that an edit has made too quick to sample is a success, not a poor profile."""
    expected = trial.timings.total_us(name) / 1e6 * frequency
    return bool(context.args["before"] and expected < 3 * context.params["profile.min_samples"])


def _frequency(pass_seconds: float, whole_seconds: float, counters: bool) -> int:
    most = _MOST_SAMPLES / (1 + len(COUNTERS) * counters)  # each counter is sampled as often as the clock
    wanted = min(_SAMPLES_WANTED / max(pass_seconds, 1e-6), most / max(whole_seconds, 1e-6))
    return int(min(max(wanted, _FREQUENCIES[0]), _FREQUENCIES[1])) | 1  # odd, to keep out of step with timers


def _record(context: Context, name: str, profiler: Profiler) -> tuple[Trial, Focus, int]:
    """The last run, the samples inside the Pass, and how many were taken a second."""
    if (seconds := context.args["timings"].facts["average"]["wall_us"] / 1e6) > _LONG_SECONDS:
        context.progress.say(t("The workload took {:.0f} s when timed, and takes longer under a profiler.", seconds))
    return (_at_a_fitting_rate if profiler.name == "perf" else _until_enough)(context, name, profiler)


def _record_once(context: Context, profiler: Profiler, number: int, frequency: int) -> tuple[Trial, Profile]:
    folder = context.out / f"run-{number}"
    data = folder / ("perf.data" if profiler.name == "perf" else "cpu.prof")
    context.bulk.append(folder.name)
    with context.alone(), profiler.recording(data, context.args["stacks"], frequency) as command:
        trial = run_workload(context, context.args["build"], folder, size=context.args["size"], under=command)
    return trial, read_profile(data)


def _at_a_fitting_rate(context: Context, name: str, profiler: Profiler) -> tuple[Trial, Focus, int]:
    """This build's times are not known beforehand, so a thin first recording is made again at a better rate.

    If that is still short of samples, further runs are pooled with it.
    """
    known = context.args["timings"].facts["average"]
    chosen = context.params["profile.frequency"]
    frequency = chosen or _frequency(known["total_us"] / 1e6, known["cpu_us"] / 1e6, profiler.counters)
    for number in (1, 2):
        trial, whole = _record_once(context, profiler, number, frequency)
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
        if inside.flaws or trial.problems(name) or _became_too_quick(context, trial, name, frequency):
            break
        context.progress.say(t("The Pass has {} of {} samples needed: one more run.", inside.profile.samples, least))
        trial, whole = _record_once(context, profiler, number + len(runs), frequency)
        runs.append(whole)
        inside = _focus(context, pooled(runs), name)
    return trial, inside, frequency


def _until_enough(context: Context, name: str, profiler: Profiler) -> tuple[Trial, Focus, int]:
    """gperftools cannot sample faster than the kernel ticks, so a quick Pass is run several times instead."""
    asked = min(context.params["profile.frequency"] or _FREQUENCIES[1], gperftools.highest_frequency())
    least = context.params["profile.min_samples"]
    runs: list[Profile] = []
    spent = 0.0
    for number in range(1, _MOST_RUNS + 1):
        trial, whole = _record_once(context, profiler, number, asked)
        runs.append(whole)
        spent += trial.outcome.seconds
        inside = _focus(context, pooled(runs), name)
        wanted = max(least, _SAMPLES_WANTED / 4) if spent < _LONG_SECONDS else least
        within_reach = _MOST_RUNS * asked * trial.timings.total_us(name) / 1e6 >= least
        hopeless = not within_reach or (spent >= _LONG_SECONDS and _MOST_RUNS * inside.profile.samples < number * least)
        if inside.profile.samples >= wanted or hopeless or trial.problems(name):
            break
    seconds = sum(run.seconds or 0 for run in runs)
    return trial, inside, round(inside.total_samples / seconds) if seconds else asked


def _names(hotspots: list[Hotspot], pass_name: str) -> list[str]:
    """The ways in which an analysis may name a function that has real weight in this profile."""
    names: list[str] = []
    for spot in hotspots:
        if spot.share_pct >= 1 and not is_unknown(spot.name):
            method = class_and_method(spot.name)[1]
            # On its own, a name like `Run` or `find` could be an ordinary word.
            distinct = "_" in method.strip("_") or any(map(str.isupper, method[1:]))
            names += [spot.short, *([method] if distinct and method != pass_name else [])]
    return list(dict.fromkeys(names))
