"""Show a Pass's time across runs and commits, and mark where it became slower. Exits 0 whenever it can tell.

It reads the runs of this repository and of its linked worktrees. These times were not taken in pairs, so a mark is a
hint; `passgate bisect --pass` proves one.
"""

from __future__ import annotations

import argparse
import shlex
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from passgate._util.outputs import Output, check_all, optional
from passgate.analysis.history.model import Point, Series
from passgate.analysis.history.regressions import LEAST_LOSS, by_conditions, judge_series
from passgate.analysis.tables import write_csv
from passgate.analysis.timings.units import duration
from passgate.cli.output import emit, table
from passgate.engine.flow.expressions import some
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError, near_miss
from passgate.history.commits import Ancestry
from passgate.history.recorded_times import Records, read_runs

_SUBJECT_WIDTH = 40


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="PASS", help="default: that of the latest run")
    parser.add_argument(
        "--runs", type=Path, action="append", default=[], metavar="FOLDER", help="a further run, or a folder of runs"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw it")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write it for a spreadsheet, in microseconds")


def main(args: argparse.Namespace) -> int:
    if args.chart and args.chart.suffix.lower() != ".svg":
        raise InputError(f"--chart {args.chart}: the chart is SVG. Give a name that ends in .svg.")
    sheet, chart = optional(args.csv, "table of a history"), optional(args.chart, "chart of a history")
    check_all(sheet, chart)
    workspace = Workspace.around()
    records = read_runs(workspace, args.runs)
    left_out = [f"Left out: {each['dir']}: {each['why']}" for each in records.left_out]
    name = _choose(args.name, records, left_out)
    series = []
    for group in by_conditions(records.by_pass[name] if name else []):
        ancestry = Ancestry(workspace.root, group)
        series.append(judge_series(sorted(group, key=ancestry.order), ancestry.descends))
    if name:
        _write_files(sheet, chart, name, series)
        paragraphs = [f"{name}: its time in one run of the workload", *(_as_text(name, each) for each in series)]
    else:
        unwritten = ", so no file was written" if args.chart or args.csv else ""
        paragraphs = [f"No run in {workspace.root} has timed a Pass{unwritten}. Try: passgate start pass-survey"]
    data = {
        "pass": name,
        "passes": sorted(records.by_pass),
        "regressions": sum(point.is_regression for each in series for point in each.points),
        "series": [asdict(each.conditions) | {"points": list(map(_as_data, each.points))} for each in series],
        "left_out": records.left_out,
    }
    emit(args, data, "\n\n".join([*paragraphs, *filter(None, ["\n".join(left_out)])]))
    return Exit.OK


def _choose(asked: str | None, records: Records, left_out: list[str]) -> str | None:
    if not records.subjects:
        return None
    if asked and asked not in records.by_pass:
        hint = near_miss(asked, records.by_pass) or f" These were timed: {some(sorted(records.by_pass))}."
        raise InputError("\n".join([f"no run has timed the Pass '{asked}'.{hint}", *left_out]))
    return asked or max(records.subjects)[1]


def _as_data(point: Point) -> dict[str, Any]:
    measurement, change = point.measurement, point.change
    return {
        "measured": datetime.fromtimestamp(measurement.time).astimezone().isoformat(timespec="seconds"),
        **{
            key: getattr(measurement, key) for key in ("run", "step", "role", "commit", "subject", "based_on", "source")
        },
        "executions": measurement.executions,
        "mean_us": round(measurement.mean_us, 1),
        "times_us": measurement.times_us,
        "against": change and change.against.run,
        "against_commit": change and change.against.commit,
        "change": change and round(change.change, 4),
        "threshold": change and change.threshold and round(change.threshold, 4),
        "regression": point.is_regression,
    }


def _write_files(sheet: Output | None, chart: Output | None, name: str, series: list[Series]) -> None:
    if sheet:
        rows = []
        for number, each in enumerate(series, 1):
            for data in map(_as_data, each.points):
                times = data.pop("times_us")
                spread = {"runs": len(times), "min_us": min(times), "max_us": max(times)}
                rows.append({"pass": name, "series": number} | asdict(each.conditions) | data | spread)
        with sheet.writing() as path:
            write_csv(path, rows[0], (row.values() for row in rows), encoding="utf-8-sig")
    if chart:
        from passgate.analysis.history.chart import draw  # matplotlib takes a second to load

        chart.write(draw(name, series))


def _as_text(name: str, series: Series) -> str:
    heading = ["COMMIT", "MEASURED", "RUN", "AS", "TIME", "RUNS", "SPREAD", "CHANGE", "", "SUBJECT"]
    lines = [str(series.conditions), table([heading, *map(_row, series.points)], "<<<<>>>><<")]
    if any(point.measurement.based_on for point in series.points):
        lines.append("+ is a source that no commit holds, from a run that began on that commit.")
    for point in series.points:
        if point.change and point.is_regression:
            now, before = point.measurement, point.change.against
            lines.append(
                f"Regression: {now.label} in {now.run} takes {point.change.change:.0%} longer than {before.label} in "
                f"{before.run}; noise explains up to {point.change.threshold:.0%}."
            )
            if now.commit and before.commit and now.commit != before.commit:
                search = f"--good {before.label} --bad {now.label} --pass {shlex.quote(name)}"
                lines.append(f"  To prove it in pairs: passgate bisect {search} --build BUILD -- WORKLOAD")
    if not series.drift_is_known and any(point.is_regression for point in series.points):
        lines.append("No source was measured twice, so this may be the machine's drift. Survey one of them again.")
    return "\n".join(lines)


def _row(point: Point) -> list[str]:
    measurement, change = point.measurement, point.change
    times, subject = measurement.times_us, measurement.subject
    unjudged = change and change.threshold is None and change.change > LEAST_LOSS
    return [
        measurement.label,
        datetime.fromtimestamp(measurement.time).isoformat(" ", "minutes"),
        measurement.run,
        measurement.role,
        duration(measurement.mean_us),
        str(len(times)),
        f"{max(times) / min(times) - 1:.0%}" if len(times) > 1 else "",
        f"{change.change:+.1%}" if change else "",
        "REGRESSION" if point.is_regression else "not judged" if unjudged else "",
        subject if len(subject) <= _SUBJECT_WIDTH else f"{subject[: _SUBJECT_WIDTH - 1]}…",
    ]
