"""Profiling the workload at several sizes, to see which code grows. Without a profiler, the times alone are used."""

from __future__ import annotations

import math
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from passgate.analysis.profile.hotspots import charged_depth
from passgate.analysis.profile.model import Line, Profile
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.origin import project_functions
from passgate.analysis.stats.growing_code import Place, spanning
from passgate.errors import InputError, ToolError
from passgate.language import listed, sentences, t
from passgate.task import Context, cause_of

from .profiling import Request, narrowed, profile_at
from .size_sweeps import SizedRun

_LEAST_US = 5000  # about 25 samples at the highest rate
_FOLDER = "profiles"


@dataclass
class Profiles:
    samples: dict[str, dict[int, dict[Place, float]]] = field(default_factory=lambda: defaultdict(dict))
    """By Pass, and then by the workload's size."""
    cpu_us: dict[tuple[str, int], float] = field(default_factory=dict)
    """For a Pass and a size, the most CPU time that the samples allow, where the profiler says what one is worth."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each line."""
    lacking: str = ""
    """Why the first Pass does not have the two profiles that it needs."""


def take(context: Context, runs: Sequence[SizedRun], names: Sequence[str]) -> Profiles:
    """One recording at a size serves all these Passes. The first of them decides the sizes and the rate."""
    if not context.params["scale.profile"]:
        return Profiles(lacking=t("scale.profile is off."))
    fastest = {run.size: run for run in sorted(runs, key=lambda run: -run.seconds) if names[0] in run.passes}
    seconds = {size: run.passes[names[0]]["total_us"] / 1e6 for size, run in fastest.items()}
    long_enough = [size for size in seconds if seconds[size] >= _LEAST_US / 1e6]
    too_quick = t("{} is too quick at these sizes to be profiled at two of them.", names[0])
    if len(long_enough) < 2:
        return Profiles(lacking=too_quick)
    sizes, found, folder = list(map(int, spanning(long_enough))), Profiles(), context.out / _FOLDER
    context.progress.say(t("Profiling at the sizes {}, to see which code grows.", listed([f"{n:,}" for n in sizes])))
    context.bulk.append(_FOLDER)
    for size in reversed(sizes):
        request = Request(
            names[0], context.args["build"], size, folder / f"size-{size}", seconds[size], fastest[size].seconds
        )
        try:
            problems = _add(context, found, replace(request, may_be_quick=True), size, names)
        except (InputError, ToolError) as error:
            problems = [cause_of(str(error))]
        else:
            shutil.rmtree(request.folder, ignore_errors=True)  # a recording takes hundreds of megabytes
        if problems and len(found.samples[names[0]]) < 2:
            found.lacking = t("At size {}: {}", size, sentences(problems))
        if problems and not any(found.samples.values()):
            break
    return found


def _add(context: Context, found: Profiles, request: Request, size: int, names: Sequence[str]) -> list[str]:
    """The problems of the first Pass's profile."""
    first, problems = profile_at(context, request), {}
    for name in names:
        each = (
            first
            if name == request.name
            else narrowed(context, replace(request, name=name), first.profiler, first.recorded)
        )
        problems[name] = each.problems or list(each.inside.flaws)
        if not problems[name]:
            found.samples[name][size] = _by_place(each.inside.profile, context.params["profile.library"])
            if seconds := each.inside.profile.seconds:
                found.cpu_us[name, size] = 1e6 * seconds * (1 + 2 / math.sqrt(each.inside.profile.samples))
            found.sources |= {line.place: line.source for line in each.lines}
    return problems[request.name]


def _by_place(profile: Profile, library: Sequence[str]) -> dict[Place, float]:
    """A sample with a line goes to the function that the line is written in, even if that was inlined."""
    places: dict[Place, float] = defaultdict(float)
    unplaced, project = dict(profile.worth), project_functions(profile, library)
    for (stack, trail), worth in profile.trails.items():
        if trail and isinstance(line := trail[0], Line):
            places[short_name(line.function), f"{line.file}:{line.line}"] += worth
            unplaced[stack] -= worth
    for stack, worth in unplaced.items():
        if worth > 1e-6:
            depth = charged_depth(stack, project)
            places[short_name(stack[-1 if depth is None else depth]), ""] += worth
    return places
