"""The host's side and the copies, from the tables that lie beside a table of tasks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import pandas

from passgate.analysis.npu._locate import infos, originals
from passgate.analysis.npu._shares import LISTED, percent
from passgate.analysis.npu._table import Columns, open_table
from passgate.analysis.npu._tasks import Trace
from passgate.analysis.npu.model import Host, Share
from passgate.errors import InputError
from passgate.language import t

_CALLS = {"name": ["API Name"], "time": ["Time(us)"], "level": ["Level"], "runs": ["Count"]}
_DEVICE_TASKS = {"name": ["kernel_type"], "time": ["task_time(us)"]}
_STEPS = {"name": ["Step"], "time": ["Preparing"]}
_OPTIONAL: Columns = {"device": ["Device_id"], "level": [], "runs": []}


def read_host(trace: Trace) -> tuple[Host, list[str]]:
    """Also gives a note for each table or row that could not be read: the tasks' figures hold without it."""
    notes: list[str] = []

    def read(stem: str, columns: Columns) -> pandas.DataFrame:
        parts = []
        try:
            files = originals(trace.file.parent, stem)
            parts = [part for file in files for part in _rows(file, columns, trace.device, notes) if len(part)]
        except (InputError, OSError) as error:
            notes.append(t("The {} table is left out. {}", stem, error))
        return pandas.concat(parts) if parts else pandas.DataFrame(columns=["name", "level", "runs", "time"])

    calls, copies, steps = read("api_stat", _CALLS), read("task_time", _DEVICE_TASKS), read("step_trace_time", _STEPS)
    levels = _by_level(calls, "")
    longest = calls.sort_values("time", ascending=False, kind="stable").head(LISTED).itertuples(index=False)
    host = Host(
        api_us=levels,
        calls=[Share(name, int(runs), us, percent(us, levels[level])) for name, level, runs, us in longest],
        sync_us=_time_in(calls, "synchronize"),
        allocation_us=_time_in(calls, "malloc|rtfree"),
        compile_us=_time_in(calls, "compile(?!andexecute|opt)"),
        transfer_us=_time_in(calls, "memcpy|memcopy"),
        device_transfer_us=_time_in(copies, "memcpy|sdma"),
        preparing_us=_time_in(steps, ""),
    )
    return host, notes


def _rows(file: Path, columns: Columns, device: str, notes: list[str]) -> Iterator[pandas.DataFrame]:
    with open_table(file, {**_OPTIONAL, **columns}, ["name"], given=False) as table:
        for part in table:
            rows = part[(part.time != "") & (part.device.str.lower().isin(["", "host", device]) | (not device))]
            runs = table.numbers(rows.runs).fillna(1).replace(0, 1)
            yield rows[["name"]].assign(level=rows.level.str.lower(), runs=runs, time=table.numbers(rows.time))
    notes += table.left_out()


def _by_level(rows: pandas.DataFrame, pattern: str) -> dict[str, float]:
    levels = rows[rows["name"].str.contains(pattern, case=False)].groupby("level", sort=False).time.sum()
    return {str(level): round(us, 3) for level, us in levels.items()}


def _time_in(rows: pandas.DataFrame, pattern: str) -> float | None:
    """One call shows at several levels, so the largest level counts and not their sum."""
    return max(_by_level(rows, pattern).values(), default=0.0) if len(rows) else None


def steps_before(trace: Trace) -> int:
    """How many steps torch_npu's schedule ran before it recorded; 0 if nothing says."""
    try:
        info = json.loads(infos(trace.file)[0].read_text(encoding="utf-8-sig", errors="replace"))
        schedule = info["config"]["common_config"]["schedule"]
        return sum(int(schedule.get(key, 0)) for key in ("skip_first", "wait", "warmup"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return 0
