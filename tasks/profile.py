"""Profile the workload, keep the samples inside the Pass, and draw them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from passgate.analysis.profile.advice import advice_text
from passgate.analysis.profile.bound import Bound, bound
from passgate.analysis.profile.flamegraph import differential, flamegraph
from passgate.analysis.profile.folded import write_folded
from passgate.analysis.profile.hotspots import Hotspot, in_libraries_pct
from passgate.analysis.profile.lines import HotLine, hot_calls
from passgate.analysis.profile.logging_cost import Logging, logger_depth, logging_in
from passgate.analysis.profile.names import class_and_method, holder_name, is_unknown
from passgate.analysis.profile.quality import no_symbols
from passgate.analysis.profile.read import read_profile
from passgate.analysis.tables import write_records
from passgate.errors import InputError, ToolError
from passgate.language import t
from passgate.task import Context, Fact, Param, Repository, Setup, SetupCheck, StepRun, fields_of

from ._perf.profiling import Request, Sampled, is_mostly_python, own_command, profile_at, profiler_for
from ._perf.timing_facts import PROBLEMS
from ._perf.workload import Trial
from ._perf.workload_sizes import working_size

ARGUMENTS = {
    "timings": Param("step", required=True, help="The step that timed the Passes."),
    "build": Param("step", help="The build to run; without it, the installed compiler."),
    "before": Param("step", help="An earlier profile, to draw the difference from."),
    "release": Param("step", help="The Release build's profile. It is taken if this build has the same bytes."),
    "may_be_stripped": Param(
        "bool", help="Whether a build without symbols is no problem, since Debug is profiled too."
    ),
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
_LINE = fields_of(
    HotLine,
    file="Its file, from the repository's root.",
    line="Its number.",
    function="The function that it is written in.",
    samples="Its samples, with those of the library code that it calls.",
    share_pct="Those, as a share of the Pass.",
    source="Its text, in the source that was built.",
    total_pct="Its share with the project's functions that it calls.",
)
FACTS = {
    "problems": PROBLEMS,
    "profiler": Fact("text", "The profiler.", values=["perf", "gperftools", "py-spy", "command"]),
    "reused": Fact("bool", "Whether it is the profile of `release`."),
    "stripped": Fact("bool", "Whether it names none of the Pass's functions, as the build has no symbols."),
    "stacks": Fact("text", "How stacks were unwound; `own` is the profiler's own way.", values=["fp", "dwarf", "own"]),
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
    "lines": Fact("list", "The hottest lines; none without line tables.", items=Fact("record", fields=_LINE)),
    "calls": Fact("list", "The innermost calls that hold most of the time.", items=Fact("record", fields=_LINE)),
    "names": Fact.of(list[str], "The ways in which an analysis may name a hot function or line."),
    "notes": Fact.of(list[str], "What the profiler lost."),
}
FOLDED, FLAMEGRAPH, DIFFERENCE = "folded.txt", "flamegraph.svg", "difference.svg"
_FUNCTIONS, _LINES = "hotspots.csv", "lines.csv"
_KEPT = (FOLDED, f"{FOLDED}.json", FLAMEGRAPH, _FUNCTIONS, _LINES)

_LISTED = 20
_SHOWN = 5
_LINES_SHOWN = 3
# With fewer of its samples on a line, most of the Pass has no line tables, and the lines that are found would mislead.
_LEAST_PLACED_PCT = 50
_MUCH_IN_LIBRARIES_PCT = 10


def check(setup: Setup) -> Iterator[SetupCheck]:
    params = setup.params
    try:
        logger_depth(params["profile.logging"])
        if own_command(params):
            yield from setup.command("profile.command", "profile", "frequency", "workload")
        elif params["profile.command"]:
            text = t('profile.command is not used, as it does not run the workload: "$@", or {}.', "{{ workload }}")
            yield SetupCheck("warning", text)
        is_built = "build.command" in params.params and (setup.root / ".git").exists()
        python = is_built and is_mostly_python(Repository(setup.root).working_files())
        yield SetupCheck("ok", profiler_for(params, python).description)
    except (InputError, ToolError) as error:
        yield SetupCheck("error", str(error))


def run(context: Context) -> dict[str, Any]:
    timings, build, before, release = (context.args[key] for key in ("timings", "build", "before", "release"))
    if release and not release.facts.get("stripped") and _is_of_the_same_bytes(context, release):
        for file in filter(lambda file: file.is_file(), map(release.dir.joinpath, _KEPT)):
            shutil.copyfile(file, context.out / file.name)
        context.summary = t("this build is the same as Release, so that profile is taken")
        return {**release.facts, "reused": True}

    name, known = timings.facts["pass"], timings.facts["average"]
    context.bulk.append("runs")
    seconds = known["total_us"] / 1e6, known["cpu_us"] / 1e6
    stacks = context.args["stacks"]
    request = Request(name, build, context.args["size"], context.out / "runs", *seconds, stacks, bool(before))
    sampled = profile_at(context, request)
    if release and not release.facts.get("lines") and _loses_callers(request, sampled):
        context.progress.say(t("Frame pointers skip the line that calls a library, so this is recorded with DWARF."))
        unwound = replace(request, stacks="dwarf", folder=request.folder / "dwarf")
        if not (again := profile_at(context, unwound)).problems:
            request, sampled = unwound, again
    stripped = bool(context.args["may_be_stripped"]) and _is_stripped(request, sampled)
    if sampled.problems and not stripped:
        return {"problems": sampled.problems}

    inside, profiler, hotspots = sampled.inside, sampled.profiler, sampled.functions
    profile = inside.profile
    lines = sampled.lines if sum(line.share_pct for line in sampled.lines) >= _LEAST_PLACED_PCT else []
    calls = hot_calls(profile) if lines else []
    variant = t("{} build", build.facts["type"]) if build else t("installed build")
    subtitle = t("{}, {:.0%} of the whole process", variant, profile.samples / max(1, inside.total_samples))
    write_folded(profile, context.out / FOLDED)
    if profile.samples:
        (context.out / FLAMEGRAPH).write_text(flamegraph(profile, name, subtitle), "utf-8")
    if before and (before.facts["samples"] or profile.samples):
        picture = differential(read_profile(before.dir / FOLDED), profile, t("{}: before and after", name), variant)
        (context.out / DIFFERENCE).write_text(picture, "utf-8")
    columns = ("short", "module", "share_pct", "self_pct", "total_pct", "cause", "name")
    write_records(context.out / _FUNCTIONS, [{key: getattr(spot, key) for key in columns} for spot in hotspots])
    if lines:
        write_records(context.out / _LINES, list(map(asdict, lines)))
    context.summary = t("{:,} samples in {}", profile.samples, name)
    context.summary += t("; {:.0f}% in {}", hotspots[0].share_pct, hotspots[0].short) if hotspots else ""
    context.summary += t("; {:.0f}% at {}", lines[0].share_pct, lines[0].place) if lines else ""
    for spot in hotspots[:_SHOWN]:
        context.progress.say(f"{spot.share_pct:5.1f}%  {spot.short}")
    for line in lines[:_LINES_SHOWN]:
        context.progress.say(f"{line.share_pct:5.1f}%  {line.place}  {line.source}")
    if profile.samples:
        context.progress.say(t("Flame graph: {}", context.repository.shown(context.out / FLAMEGRAPH)))
    hottest = hotspots[:_LISTED]
    log_lines = _log_lines(sampled.recorded.trial)
    logging = logging_in(profile, context.params["profile.logging"], inside.total_logging, log_lines)
    context.summary += t("; {:.0%} in logging", logging.share) if logging.share >= 0.01 else ""
    return {
        "problems": [],
        "reused": False,
        "stripped": stripped,
        "profiler": profiler.name,
        "stacks": {"perf": request.stacks, "gperftools": "dwarf"}.get(profiler.name, "own"),
        "frequency": sampled.recorded.frequency,
        "size": context.args["size"] or working_size(context.params),
        "samples": profile.samples,
        "total_samples": inside.total_samples,
        "seconds": profile.seconds,
        "logged_seconds": sampled.logged_seconds,
        "counters": profile.counters,
        "bound": asdict(bound(profile)) if profile.samples else None,
        "logging": asdict(logging),
        "hotspots": [asdict(spot) | {"advice_text": list(map(advice_text, spot.advice))} for spot in hottest],
        "lines": list(map(asdict, lines[:_LISTED])),
        "calls": list(map(asdict, calls)),
        "names": [*_names(hottest, lines[:_LISTED], name), *(call.place.rpartition("/")[2] for call in calls)],
        "notes": list(profile.notes),
    }


def _is_of_the_same_bytes(context: Context, release: StepRun) -> bool:
    theirs, ours = release.upstream.get(release.step.args.get("build", "")), context.args["build"]
    return bool(theirs and ours and theirs.facts["digest"] == ours.facts["digest"])


def _is_stripped(request: Request, sampled: Sampled) -> bool:
    """A sound run in which the Pass is not to be seen, while code of the build's own has no names."""
    whole, binaries = sampled.recorded.whole, request.build.facts["binaries"] if request.build else ()
    unnamed = {f"[{path.rpartition('/')[2]}]" for path in binaries}
    blind = sum(count for stack, count in whole.stacks.items() if not unnamed.isdisjoint(stack))
    is_unseen = not sampled.inside.profile.samples or no_symbols(sampled.inside.profile) is not None
    in_pass = sampled.logged_seconds / max(sampled.recorded.trial.outcome.seconds, 1e-6) * whole.samples
    return is_unseen and blind > in_pass / 2 > 0 and not sampled.recorded.trial.problems(request.name)


def _loses_callers(request: Request, sampled: Sampled) -> bool:
    """libc has no frame pointers, so such a stack lacks the function that called it."""
    by_pointers = request.stacks == "fp" and sampled.profiler.name == "perf"
    return by_pointers and bool(sampled.lines) and in_libraries_pct(sampled.inside.profile) >= _MUCH_IN_LIBRARIES_PCT


def _log_lines(trial: Trial) -> int:
    lines = 0
    for path in trial.timings.files:
        with path.open("rb") as file:
            lines += sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
    return lines


def _names(hotspots: list[Hotspot], lines: list[HotLine], pass_name: str) -> list[str]:
    """The ways in which an analysis may name a function or a line that has real weight in this profile."""
    names: list[str] = []
    shares = [(spot.short, spot.share_pct) for spot in hotspots] + [(line.function, line.share_pct) for line in lines]
    for function, share in shares:
        if share >= 1 and not is_unknown(function):
            method = class_and_method(function)[1]
            # On its own, a name like `Run` or `find` could be an ordinary word.
            distinct = "_" in method.strip("_") or any(map(str.isupper, method[1:]))
            names += [function, holder_name(function), *([method] if distinct and method != pass_name else [])]
    names += [line.place.rpartition("/")[2] for line in lines if line.share_pct >= 1]
    return list(dict.fromkeys(names))
