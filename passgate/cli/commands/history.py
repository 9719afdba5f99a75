"""Show a Pass's time across runs and commits, and mark where it became slower. Exits 0 whenever it can tell.

It reads the runs of this repository and of its linked worktrees. These times were not taken in pairs, so a mark is a
hint; `passgate bisect --pass` proves one.
"""

from __future__ import annotations

import argparse
import shlex
from datetime import datetime
from pathlib import Path

from passgate._util.columns import table
from passgate._util.outputs import check_all, optional
from passgate.analysis.history.model import Point, Series
from passgate.analysis.history.regressions import LEAST_LOSS
from passgate.analysis.timings.units import duration
from passgate.cli.output import emit
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError
from passgate.history.pass_history import read_history
from passgate.language import joined, phrase, t

_SUBJECT_WIDTH = 40


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="PASS", help=t("default: that of the latest run"))
    add("--runs", type=Path, action="append", default=[], metavar="FOLDER", help=t("a further run, or folder of runs"))
    add("--chart", type=Path, metavar="FILE.svg", help=t("draw it"))
    add("--csv", type=Path, metavar="FILE", help=t("write it for a spreadsheet, in microseconds"))


def main(args: argparse.Namespace) -> int:
    if args.chart and args.chart.suffix.lower() != ".svg":
        raise InputError(t("--chart {}: the chart is SVG. Give a name that ends in .svg.", args.chart))
    sheet, chart = optional(args.csv, phrase("table of a history")), optional(args.chart, phrase("chart of a history"))
    check_all(sheet, chart)
    workspace = Workspace.around()
    history = read_history(workspace, args.name, args.runs)
    if name := history.name:
        if sheet:
            with sheet.writing() as path:
                history.write_sheet(path)
        if chart:
            from passgate.analysis.history.chart import draw  # matplotlib takes a second to load

            chart.write(draw(name, history.series))
        parts = [t("{}: its time in one run of the workload", name), *(_as_text(name, each) for each in history.series)]
    else:
        unwritten = t(", so no file was written") if chart or sheet else ""
        parts = [t("No run in {} has timed a Pass{}. Try: passgate start pass-survey", workspace.root, unwritten)]
    emit(args, history.json(), "\n\n".join(filter(None, [*parts, "\n".join(history.records.omissions())])))
    return Exit.OK


def _as_text(name: str, series: Series) -> str:
    heading = [t("COMMIT"), t("MEASURED"), t("RUN"), t("AS"), t("TIME"), t("RUNS"), t("SPREAD"), t("CHANGE")]
    lines = [str(series.conditions), table([[*heading, "", t("SUBJECT")], *map(_row, series.points)], "<<<<>>>><<")]
    if any(point.measurement.based_on for point in series.points):
        lines.append(t("+ is a source that no commit holds, from a run that began on that commit."))
    for point in series.points:
        if (change := point.change) and point.is_regression:
            now, before = point.measurement, change.against
            one, other = (joined([each.label, each.run], " in ", " @ ") for each in (now, before))
            text = phrase("Regression: {} takes {:.0%} longer than {}; noise explains up to {:.0%}.")
            lines.append(t(text, one, change.change, other, change.threshold))
            if now.commit and before.commit and now.commit != before.commit:
                search = f"--good {before.label} --bad {now.label} --pass {shlex.quote(name)}"
                lines.append("  " + t("To prove it in pairs: passgate bisect {} --build BUILD -- WORKLOAD", search))
    if not series.drift_is_known and any(point.is_regression for point in series.points):
        lines.append(t("No source was measured twice, so this may be the machine's drift. Survey one of them again."))
    return "\n".join(lines)


def _row(point: Point) -> list[str]:
    measurement, change = point.measurement, point.change
    times, subject = measurement.times_us, measurement.subject
    unjudged = change and change.threshold is None and change.change > LEAST_LOSS
    return [
        measurement.label,
        datetime.fromtimestamp(measurement.time).isoformat(" ", "minutes"),
        measurement.run,
        {"survey": t("survey"), "baseline": t("baseline"), "candidate": t("candidate")}[measurement.role],
        duration(measurement.mean_us),
        str(len(times)),
        f"{max(times) / min(times) - 1:.0%}" if len(times) > 1 else "",
        f"{change.change:+.1%}" if change else "",
        t("REGRESSION") if point.is_regression else t("not judged") if unjudged else "",
        subject if len(subject) <= _SUBJECT_WIDTH else f"{subject[: _SUBJECT_WIDTH - 1]}…",
    ]
