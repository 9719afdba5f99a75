"""Time the Passes at several sizes, and project each to the size that matters."""

from __future__ import annotations

from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy

from passgate.analysis.stats.growth import Growth, Interval, Verdict
from passgate.analysis.stats.paired import noise_of
from passgate.analysis.tables import write_records
from passgate.analysis.timings.units import duration
from passgate.errors import ToolError
from passgate.language import clauses, joined, phrase, sentences, t
from passgate.task import Context, Fact, Param, machine_failed, some

from ._perf import goals, size_sweeps, workload_sizes
from ._perf.goals import size_in_words
from ._perf.size_sweeps import SizedRun
from ._perf.timing_facts import HOLLOW, PASS, PROBLEMS
from ._perf.workload_checks import check_sizes

ARGUMENTS = {
    "timings": Param("step", required=True, help="The step that timed the Passes at one size."),
    "build": Param("step", help="The build to run; without it, the installed compiler."),
    "before": Param("step", help="The baseline's growth, whose work and output this build must match at every size."),
}
_VERDICT = Fact.of(Verdict | None, "The projection against the target; none if there is no target.")
_ROW = {
    "name": PASS,
    "largest": Fact("float", "The largest size measured."),
    "largest_us": Fact("float", "The median time at that size."),
    "fitted_sizes": Fact.of(list[float], "The sizes that took long enough to be fitted."),
    "exponent": Fact.of(list[float] | None, "The exponent of growth, then its lower and upper bounds."),
    "near_sizes": Fact.of(list[float], "The fitted sizes nearest to the target."),
    "near_exponent": Fact.of(list[float] | None, "The exponent over those, with its bounds."),
    "bends": Fact("bool", "Whether the exponent grows with the size."),
    "projected_us": Fact.of(list[float] | None, "The time at the target, with its bounds."),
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
    "noise": Fact("float", "The spread between runs of one size."),
    "passes": Fact("list", "The fit of each Pass, worst first.", items=Fact("record", fields=_ROW)),
    "plots": Fact("map", "The `points` and `curve` of each plotted Pass."),
    "work": Fact("map", "At each size: `ops`, `largest_ops`, `executions`, `output`, `seconds` and `peak_bytes`."),
}
check = check_sizes

POINTS, FITS = "growth-points.csv", "growth.csv"
_PLOTTED = 4
_MAY_MISS: Verdict = "may miss"  # not a message


@dataclass(frozen=True)
class _Scale:
    unit: str
    """`ops`, or the workload's own `size`."""
    time: str
    """`us` for one execution on the largest function, or `total_us` for the whole run."""
    target: int | None
    allowed_us: float | None


def run(context: Context) -> dict[str, Any]:
    if not workload_sizes.growth_sizes(context.params):
        return {"problems": [t("There are no sizes to measure growth at. Set scale.sizes.")], "hollow": []}
    try:
        runs = size_sweeps.measure(context)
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
    name = context.args["timings"].facts["pass"]
    work = _work(runs, name)
    before = context.args["before"].facts.get("work", {}) if context.args["before"] else {}
    for size in filter(before.__contains__, work):
        if hollow := size_sweeps.less_work(int(size), before[size], work[size]):
            return {"problems": [], "hollow": hollow}
    return {"problems": [], "hollow": [], "work": work} | _judge(context, runs, name)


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


def _scale(context: Context, runs: list[SizedRun]) -> _Scale:
    params = context.params
    largest = [max(each["ops"] for each in run.passes.values()) for run in runs]
    # A workload that grows by adding functions says nothing about a larger function.
    unit = "ops" if min(largest) and max(largest) >= 1.5 * min(largest) else "size"
    target = params["scale.target"]
    if seconds := params["goal.time"]:
        return _Scale(unit, "total_us", target, seconds * 1e6 if target else None)
    if unit == "size":
        return _Scale(unit, "total_us", target, None)
    target = target or params["goal.ops"]
    return _Scale(unit, "us", target, None if params["goal.gain"] else goals.per_op(context).target_us(target))


def _judge(context: Context, runs: list[SizedRun], name: str) -> dict[str, Any]:
    import pandas as pd

    scale, asked = _scale(context, runs), context.params["pass"]
    records = [
        {"run": number, "size": run.size, "pass": each, **timed}
        for number, run in enumerate(runs, 1)
        for each, timed in run.passes.items()
    ]
    table = pd.DataFrame(records)
    by_size = table[table[scale.unit] > 0].groupby(["pass", scale.unit], sort=False)[scale.time].agg(list)
    points: dict[Any, Any] = {each: times.droplevel(0).to_dict() for each, times in by_size.groupby("pass", sort=False)}
    # Noise is the spread of all the Passes' time between runs of one size, at the worse of the two largest.
    totals = table.groupby(["size", "run"])["total_us"].sum().clip(lower=1).groupby("size").agg(list)
    resolution = max(run.resolution_us for run in runs)
    fits = {each: Growth(times, scale.target, resolution) for each, times in points.items()}
    # goal.time is for the Pass that was named, if one was.
    judged = [asked] if asked and context.params["goal.time"] else list(fits)
    rows = [_row(each, fit, points[each], scale, each in judged) for each, fit in fits.items()]
    rows.sort(key=lambda row: (row["verdict"] != "miss", -(row["projected_us"] or [row["largest_us"]])[0]))
    write_records(context.out / POINTS, records)
    write_records(context.out / FITS, list(map(_flat, rows)))

    own = next((row for row in rows if row["name"] == name), None)
    gated = [row for row in rows if asked in (None, row["name"])]
    plotted = [row["name"] for index, row in enumerate(rows) if index < _PLOTTED or row is own]
    unjudged = _why_no_verdict(context, scale) if any(gated) else t("{} ran on no function with an op count.", asked)
    context.summary = _warning(gated, scale) or _summary(name, own, scale)
    return asdict(scale) | {
        "pass": name,
        "sizes": sorted({run.size for run in runs}),
        "runs": context.params["scale.runs"],
        "noise": max(noise_of(each) or 0 for each in totals.iloc[-2:]),
        "passes": rows,
        "plots": {each: _plot(fits[each], points[each], scale) for each in plotted},
        "verdict": own and own["verdict"],
        "no_verdict": unjudged,
        "warning": _warning(rows, scale),
        "own_warning": _warning([own] if own else [], scale),
        "objection": unjudged or _warning(gated, scale),
    }


def _row(name: str, fit: Growth, times: dict[float, list[float]], scale: _Scale, judged: bool) -> dict[str, Any]:
    def bounds(interval: Interval | None) -> list[float] | None:
        return list(astuple(interval)) if interval else None

    return {
        "name": name,
        "largest": max(times),
        "largest_us": float(numpy.median(times[max(times)])),
        "fitted_sizes": fit.sizes,
        "exponent": bounds(fit.exponent),
        "near_sizes": fit.near_sizes,
        "near_exponent": bounds(fit.near_exponent),
        "bends": fit.bends,
        "projected_us": bounds(fit.at(scale.target)) if scale.target else None,
        "verdict": fit.verdict(scale.allowed_us) if scale.allowed_us and judged else None,
    }


def _plot(fit: Growth, times: dict[float, list[float]], scale: _Scale) -> dict[str, Any]:
    sizes = fit.sizes if fit.bends else fit.near_sizes
    ends = [*sizes, scale.target or sizes[0]] if sizes else []
    along = sorted({*numpy.geomspace(min(ends), max(ends), 24)[1:-1].tolist(), *ends}) if ends else []
    return {
        "points": [[size, us] for size, each in times.items() for us in each],
        "curve": [[size, *astuple(interval)] for size in along if (interval := fit.at(size))],
    }


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    intervals = {
        f"{key}{end}": row[key] and row[key][index]
        for key in ("exponent", "near_exponent", "projected_us")
        for index, end in enumerate(("", "_low", "_high"))
    }
    return row | intervals | {key: " ".join(map(str, row[key])) for key in ("fitted_sizes", "near_sizes")}


def _why_no_verdict(context: Context, scale: _Scale) -> str:
    if scale.allowed_us:
        return ""
    if context.params["goal.time"]:
        return t("There is no size to hold goal.time at. Set scale.target.")
    if context.params["goal.gain"]:
        return t("goal.gain sets no time to hold a projection to. Set goal.time and scale.target.")
    return t("No function's logged op count grows with the size. Set goal.time and scale.target.")


def _projection(row: dict[str, Any]) -> str:
    if not row["projected_us"]:
        return t("{} already", duration(row["largest_us"]))
    return t("about {} ({} to {})", *map(duration, row["projected_us"]))


def _warning(rows: list[dict[str, Any]], scale: _Scale) -> str:
    def about(verdict: Verdict, words: str) -> str:
        if not scale.allowed_us or not (found := [row for row in rows if row["verdict"] == verdict]):
            return ""
        first = [joined([row["name"], _projection(row)], ", ", " ") for row in found[:3]]
        rest = t("also {}", some([row["name"] for row in found[3:]])) if found[3:] else ""
        return t(words, duration(scale.allowed_us), size_in_words(scale.unit, scale.target), clauses([*first, rest]))

    sure = about("miss", phrase("Projected to miss the target of {} at {}: {}."))
    return sentences([sure, about(_MAY_MISS, phrase("May miss the target of {} at {}: {}."))])


def _summary(name: str, row: dict[str, Any] | None, scale: _Scale) -> str:
    if not row or not row["exponent"]:
        return t("{} is too quick at these sizes to show its growth", name)
    text = t("{} grows with exponent {:.2f} ({:.2f} to {:.2f})", name, *row["exponent"])
    text += t(", to {} at {}", _projection(row), size_in_words(scale.unit, scale.target)) if scale.target else ""
    return text + (t(", which would meet the target of {}", duration(scale.allowed_us)) if scale.allowed_us else "")
