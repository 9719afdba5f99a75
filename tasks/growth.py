"""Time the Passes at several sizes, and project each to the size that matters, and find the code that grows."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, astuple
from typing import Any

import numpy

from passgate.analysis.stats.growing_code import Interval, Part
from passgate.analysis.stats.growth import Growth, NoUpperBound, Projection, Verdict
from passgate.analysis.stats.paired import noise_of
from passgate.analysis.tables import write_records
from passgate.errors import ToolError
from passgate.language import t
from passgate.task import Context, Fact, Param, machine_failed, some

from ._perf import goals, growth_words, size_profiles, size_sweeps, workload_sizes
from ._perf.growth_words import MAY_MISS, Row, Scale
from ._perf.size_profiles import Profiles
from ._perf.size_sweeps import SizedRun, Sweeps
from ._perf.timing_facts import HOLLOW, PASS, PROBLEMS
from ._perf.workload_checks import check_sizes

ARGUMENTS = {
    "timings": Param("step", required=True, help="The step that timed the Passes at one size."),
    "build": Param("step", help="The build to run; without it, the installed compiler."),
    "before": Param("step", help="The baseline's growth, whose work and output this build must match at every size."),
}
_VERDICT = Fact.of(Verdict | None, "The projection against the target; none if there is no target.")
_CODE = {
    "exponent": Fact.of(list[float], "The exponent of its time, then its lower and upper bounds."),
    "power": Fact("int", "The whole power that its work is shown to grow with. At 1, the rest may be caches."),
    "share": Fact("float", "Its fraction of the Pass at the largest size."),
    "share_at_target": Fact("float", "The same, projected to the target.", nullable=True),
}
_LINE = _CODE | {"line": Fact("text", "`file:line`."), "source": Fact("text", "Its text; empty if not at hand.")}
_FUNCTION = _CODE | {
    "function": Fact("text", "Its short name."),
    "lines": Fact("list", "Its lines that grow, largest first.", items=Fact("record", fields=_LINE)),
}
_ROW = {
    "name": PASS,
    "largest": Fact("float", "The largest size measured."),
    "largest_us": Fact("float", "The median time at that size."),
    "fitted_sizes": Fact.of(list[float], "The sizes that took long enough to be fitted."),
    "exponent": Fact.of(list[float] | None, "The exponent of growth, then its lower and upper bounds."),
    "near_sizes": Fact.of(list[float], "The fitted sizes nearest to the target."),
    "near_exponent": Fact.of(list[float] | None, "The exponent over those, with its bounds."),
    "bends": Fact("bool", "Whether the exponent grows with the size."),
    "projected_us": Fact.of(
        list[float | None] | None, "The time at the target, with its bounds. The upper may be none."
    ),
    "no_upper_bound": Fact.of(NoUpperBound | None, "Why it is none."),
    "growing": Fact("list", "The functions that grow faster than the input.", items=Fact("record", fields=_FUNCTION)),
    "verdict": _VERDICT,
}
FACTS = {
    "problems": PROBLEMS,
    "hollow": HOLLOW,
    "pass": PASS,
    "verdict": _VERDICT,
    "no_verdict": Fact("text", "Why nothing could be judged; else empty."),
    "warning": Fact("text", "The Passes that miss or may miss, in a sentence; else empty."),
    "own_warning": Fact("text", "The same for this Pass alone."),
    "objection": Fact("text", "Why scale.gate stays shut; else empty."),
    "unit": Fact("text", "What a size counts.", values=["ops", "size"]),
    "time": Fact("text", "What is timed: one execution, or the whole run.", values=["us", "total_us"]),
    "target": Fact("int", "The size that matters.", nullable=True),
    "allowed_us": Fact("float", "The time allowed at that size.", nullable=True),
    "sizes": Fact.of(list[int], "The workload's sizes."),
    "runs": Fact("int", "The runs at each size."),
    "further_runs": Fact("int", "The runs that were added to settle a doubt."),
    "profiled_sizes": Fact.of(list[int], "The sizes that were profiled."),
    "not_profiled": Fact("text", "Why growth by function is missing; else empty."),
    "noise": Fact("float", "The spread between runs of one size."),
    "passes": Fact("list", "The fit of each Pass, worst first.", items=Fact("record", fields=_ROW)),
    "plots": Fact("map", "The `points` and `curve` of each plotted Pass."),
    "work": Fact("map", "At each size: `ops`, `largest_ops`, `executions`, `output`, `seconds` and `peak_bytes`."),
}
check = check_sizes

POINTS, FITS, CODE = "growth-points.csv", "growth.csv", "growth-code.csv"
_PLOTTED = 4
_PROFILED, _MOST_PROFILED = 5, 12
_FUNCTIONS, _LINES = 4, 2


def run(context: Context) -> dict[str, Any]:
    if not workload_sizes.growth_sizes(context.params):
        return {"problems": [t("There are no sizes to measure growth at. Set scale.sizes.")], "hollow": []}
    try:
        return _measure(context)
    except size_sweeps.InvalidRun as invalid:
        return {"problems": [str(invalid)], "hollow": []}
    except size_sweeps.OtherOutput as other:
        return {"problems": [], "hollow": [str(other)]}
    except ToolError as error:
        if context.args["before"] and context.processes and not machine_failed(context.processes[-1], str(error)):
            return {"problems": [], "hollow": [str(error)]}
        if context.args["before"]:
            raise
        way_on = t("If it cannot take this size, set scale.sizes, or scale.enabled=false.")
        raise ToolError(str(error) + "\n" + way_on) from error


def _measure(context: Context) -> dict[str, Any]:
    name, sweeps = context.args["timings"].facts["pass"], Sweeps(context)
    sweeps.measure()
    runs = sweeps.runs
    before = context.args["before"].facts.get("work", {}) if context.args["before"] else {}
    for size, work in _work(runs, name).items():
        if size in before and (hollow := size_sweeps.less_work(int(size), before[size], work)):
            return {"problems": [], "hollow": hollow}
    scale = _scale(context, runs)
    profiles = size_profiles.take(context, runs, _worth_a_profile(context, _fits(runs, scale, Profiles()), scale))
    while _settle_a_doubt(context, sweeps, fits := _fits(runs, scale, profiles), scale):
        pass
    facts = {"problems": [], "hollow": [], "work": _work(runs, name), "further_runs": len(sweeps.further)}
    return facts | _judge(context, runs, fits, scale, profiles)


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts["hollow"])


def _work(runs: list[SizedRun], name: str) -> dict[str, dict[str, Any]]:
    """What was done at each size. An output that differs between runs is None, since nothing can be held to it."""
    work = {}
    for size in sorted({run.size for run in runs}):
        same = [run for run in runs if run.size == size]
        work[str(size)] = {
            "ops": min(run.ops for run in same),
            "executions": min(run.passes.get(name, {}).get("count", 0) for run in same),
            "largest_ops": min(run.passes.get(name, {}).get("ops", 0) for run in same),
            "seconds": [run.seconds for run in same],
            "peak_bytes": [run.peak_bytes for run in same],
            "output": same[0].output if len({run.output for run in same}) == 1 else None,
        }
    return work


def _scale(context: Context, runs: list[SizedRun]) -> Scale:
    params = context.params
    largest = [max(each["ops"] for each in run.passes.values()) for run in runs]
    # A workload that grows by adding functions says nothing about a larger function.
    unit = "ops" if min(largest) and max(largest) >= 1.5 * min(largest) else "size"
    target = params["scale.target"]
    if seconds := params["goal.time"]:
        return Scale(unit, "total_us", target, seconds * 1e6 if target else None)
    if unit == "size":
        return Scale(unit, "total_us", target, None)
    target = target or params["goal.ops"]
    return Scale(unit, "us", target, None if params["goal.gain"] else goals.per_op(context).target_us(target))


def _fits(runs: list[SizedRun], scale: Scale, profiles: Profiles) -> dict[str, Growth]:
    points: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    samples: dict[str, dict[float, Any]] = defaultdict(dict)
    cpu_us: dict[str, dict[float, float]] = defaultdict(dict)
    for run in runs:
        for name in run.passes:
            if size := _size_of(run, name, scale):
                points[name][size].append(run.passes[name][scale.time])
                if profile := profiles.samples[name].get(run.size):
                    samples[name][size] = profile
                # A profile is of all the executions, and the time may be of one.
                if (cpu := profiles.cpu_us.get((name, run.size))) and (timed := run.passes[name])[scale.time]:
                    cpu_us[name][size] = cpu * timed[scale.time] / timed["total_us"]
    resolution = max(run.resolution_us for run in runs)
    return {
        name: Growth(times, scale.target, resolution, samples[name], cpu_us[name]) for name, times in points.items()
    }


def _size_of(run: SizedRun, name: str, scale: Scale) -> float:
    return run.passes.get(name, {}).get("ops", 0) if scale.unit == "ops" else run.size


def _verdict(context: Context, name: str, fit: Growth, scale: Scale) -> Verdict | None:
    """goal.time is for the Pass that was named, if one was."""
    is_judged = not context.params["goal.time"] or context.params["pass"] in (None, name)
    return fit.verdict(scale.allowed_us) if scale.allowed_us and is_judged else None


def _worth_a_profile(context: Context, fits: dict[str, Growth], scale: Scale) -> list[str]:
    """The chosen Pass and, in a survey, those in doubt and those that will be slowest. The first sets the rate."""
    own = context.args["timings"].facts["pass"]
    if context.args["build"] or context.params["profile.frame"]:  # that pattern finds only the chosen Pass
        return [own]
    worst = sorted((name for name in fits if fits[name].sizes), key=lambda name: -fits[name].likely_us)
    doubted = [name for name in worst if _verdict(context, name, fits[name], scale) in ("miss", MAY_MISS)]
    first = [own] if context.params["pass"] else worst[:1]
    return list(dict.fromkeys([*first, own, *doubted, *worst[:_PROFILED]]))[:_MOST_PROFILED]


def _settle_a_doubt(context: Context, sweeps: Sweeps, fits: dict[str, Growth], scale: Scale) -> bool:
    """Whether further runs were made. With a build, only the chosen Pass's verdict is used."""
    own = context.args["timings"].facts["pass"]
    wanted = {
        name: sizes
        for name, fit in fits.items()
        if scale.allowed_us and _verdict(context, name, fit, scale) and (name == own or not context.args["build"])
        if (sizes := fit.sizes_to_repeat(scale.allowed_us))
    }
    repeated = {run.size for run in sweeps.runs for name in wanted if _size_of(run, name, scale) in wanted[name]}
    return bool(repeated) and sweeps.repeat(
        sorted(repeated), t("Noise leaves a doubt about {}.", some(list(wanted), 3))
    )


def _judge(
    context: Context, runs: list[SizedRun], fits: dict[str, Growth], scale: Scale, profiles: Profiles
) -> dict[str, Any]:
    name, asked = context.args["timings"].facts["pass"], context.params["pass"]
    # Noise is the spread of all the Passes' time between runs of one size, at the worse of the two largest.
    totals = defaultdict(list)
    for run in runs:
        totals[run.size].append(max(1, sum(timed["total_us"] for timed in run.passes.values())))
    rows = [_row(each, fit, _verdict(context, each, fit, scale), scale, profiles) for each, fit in fits.items()]
    rows.sort(key=lambda row: (row["verdict"] != "miss", -fits[row["name"]].likely_us))
    _write_tables(context, runs, rows)
    for row in rows:  # caches slow every Pass down, and that is worth reading only where it matters
        matters = row["name"] == name or row["verdict"] in ("miss", MAY_MISS)
        shown = [each for each in row["growing"] if matters or each["power"] > 1][:_FUNCTIONS]
        row["growing"] = [each | {"lines": each["lines"][:_LINES]} for each in shown]

    own = next((row for row in rows if row["name"] == name), None)
    gated = [row for row in rows if asked in (None, row["name"])]
    plotted = [row["name"] for index, row in enumerate(rows) if index < _PLOTTED or row is own]
    unjudged = growth_words.why_no_verdict(context, scale)
    unjudged = unjudged if gated else t("{} ran on no function with an op count.", asked)
    context.summary = growth_words.warning(gated, scale) or growth_words.summary(name, own, scale)
    return asdict(scale) | {
        "pass": name,
        "sizes": sorted(totals),
        "runs": context.params["scale.runs"],
        "profiled_sizes": sorted({size for each in profiles.samples.values() for size in each}),
        "not_profiled": profiles.lacking,
        "noise": max(noise_of(totals[size]) or 0 for size in sorted(totals)[-2:]),
        "passes": rows,
        "plots": {each: _plot(fits[each], scale) for each in plotted},
        "verdict": own and own["verdict"],
        "no_verdict": unjudged,
        "warning": growth_words.warning(rows, scale),
        "own_warning": growth_words.warning([own] if own else [], scale),
        "objection": unjudged or growth_words.objection(gated, scale),
    }


def _row(name: str, fit: Growth, verdict: Verdict | None, scale: Scale, profiles: Profiles) -> Row:
    def bounds(interval: Interval | Projection | None) -> list[float | None] | None:
        return list(astuple(interval)) if interval else None

    def code(part: Part, line: Part | None = None) -> dict[str, Any]:
        own = line or part
        shares = {"share": own.share, "share_at_target": fit.share_at_target(part, line)}
        if line:
            where: dict[str, Any] = {"line": line.line, "source": profiles.sources.get(line.line, "")}
        else:
            where = {"function": part.function, "lines": [code(part, each) for each in part.lines]}
        return where | shares | {"exponent": bounds(own.exponent), "power": own.power}

    return {
        "name": name,
        "largest": max(fit.runs),
        "largest_us": float(numpy.median(fit.runs[max(fit.runs)])),
        "fitted_sizes": fit.sizes,
        "exponent": bounds(fit.exponent),
        "near_sizes": fit.near_sizes,
        "near_exponent": bounds(fit.near_exponent),
        "bends": fit.bends,
        "projected_us": bounds(fit.at(scale.target)) if scale.target else None,
        "no_upper_bound": fit.no_upper_bound,
        "verdict": verdict,
        "growing": list(map(code, fit.growing)),
    }


def _plot(fit: Growth, scale: Scale) -> dict[str, Any]:
    sizes = fit.sizes if fit.bends else fit.near_sizes
    ends = [*sizes, scale.target or sizes[0]] if sizes else []
    along = sorted({*numpy.geomspace(min(ends), max(ends), 24)[1:-1].tolist(), *ends}) if ends else []
    return {
        "points": [[size, us] for size, each in fit.runs.items() for us in each],
        "curve": [[size, *astuple(interval)] for size in along if (interval := fit.at(size))],
    }


def _write_tables(context: Context, runs: list[SizedRun], rows: list[Row]) -> None:
    points = [
        {"run": number, "size": run.size, "pass": each, **timed}
        for number, run in enumerate(runs, 1)
        for each, timed in run.passes.items()
    ]
    code = [
        {"pass": row["name"], "function": function["function"], "line": "", "source": ""} | _flat(each)
        for row in rows
        for function in row["growing"]
        for each in (function, *function["lines"])
    ]
    write_records(context.out / POINTS, points)
    write_records(context.out / FITS, list(map(_flat, rows)))
    if code:
        write_records(context.out / CODE, code)


def _flat(row: Row) -> Row:
    intervals = {
        f"{key}{end}": row[key] and row[key][index]
        for key in ("exponent", "near_exponent", "projected_us")
        if key in row
        for index, end in enumerate(("", "_low", "_high"))
    }
    sizes = {key: " ".join(map(str, row[key])) for key in ("fitted_sizes", "near_sizes") if key in row}
    return {key: value for key, value in row.items() if key not in ("growing", "lines")} | intervals | sizes
