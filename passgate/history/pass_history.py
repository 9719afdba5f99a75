"""One Pass's history: its judged series, as data and as a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from passgate.analysis.history.model import Point, Series
from passgate.analysis.history.regressions import by_conditions, judge_series
from passgate.analysis.tables import write_csv
from passgate.engine.source.workspace import Workspace
from passgate.errors import InputError, near_miss
from passgate.history.commits import Ancestry
from passgate.history.recorded_times import Records, read_runs
from passgate.language import some, t


@dataclass(frozen=True)
class PassHistory:
    name: str | None
    """None if no run has timed a Pass."""
    series: list[Series]
    records: Records

    def json(self) -> dict[str, Any]:
        return {
            "pass": self.name,
            "passes": sorted(self.records.by_pass),
            "regressions": sum(point.is_regression for each in self.series for point in each.points),
            "series": [asdict(each.conditions) | {"points": list(map(_as_data, each.points))} for each in self.series],
            "left_out": self.records.left_out,
        }

    def write_sheet(self, path: Path) -> None:
        rows = []
        for number, each in enumerate(self.series, 1):
            for data in map(_as_data, each.points):
                times = data.pop("times_us")
                spread = {"runs": len(times), "min_us": min(times), "max_us": max(times)}
                rows.append({"pass": self.name, "series": number} | asdict(each.conditions) | data | spread)
        write_csv(path, rows[0], (row.values() for row in rows), encoding="utf-8-sig")


def read_history(workspace: Workspace, asked: str | None, further: Sequence[Path]) -> PassHistory:
    """Of the Pass that is asked for, or else of the latest run's."""
    records = read_runs(workspace, further)
    if not records.subjects:
        return PassHistory(None, [], records)
    if asked and asked not in records.by_pass:
        hint = near_miss(asked, records.by_pass, t("These were timed: {}.", some(sorted(records.by_pass))))
        raise InputError("\n".join([t("no run has timed the Pass '{}'.", asked) + hint, *records.omissions()]))
    name, series = asked or max(records.subjects)[1], []
    for group in by_conditions(records.by_pass[name]):
        ancestry = Ancestry(workspace.root, group)
        series.append(judge_series(sorted(group, key=ancestry.order), ancestry.descends))
    return PassHistory(name, series, records)


def _as_data(point: Point) -> dict[str, Any]:
    measurement, change = point.measurement, point.change
    return {
        "measured": datetime.fromtimestamp(measurement.time).astimezone().isoformat(timespec="seconds"),
        **{key: vars(measurement)[key] for key in ("run", "step", "role", "commit", "subject", "based_on", "source")},
        "executions": measurement.executions,
        "mean_us": round(measurement.mean_us, 1),
        "times_us": measurement.times_us,
        "against": change and change.against.run,
        "against_commit": change and change.against.commit,
        "change": change and round(change.change, 4),
        "threshold": change and change.threshold and round(change.threshold, 4),
        "regression": point.is_regression,
    }
