"""The host's side and the copies, from the tables that lie beside a table of tasks."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path

from passgate.analysis.npu._locate import infos, originals
from passgate.analysis.npu._shares import LISTED, percent
from passgate.analysis.npu._table import Columns, open_table
from passgate.analysis.npu._tasks import RAGGED, Trace, left_out
from passgate.analysis.npu.model import Host, Share
from passgate.errors import InputError

_CALLS = {"name": ["API Name"], "time": ["Time(us)"], "level": ["Level"], "count": ["Count"]}
_DEVICE_TASKS = {"name": ["kernel_type"], "time": ["task_time(us)"]}
_STEPS = {"name": ["Step"], "time": ["Preparing"]}

_Row = tuple[str, str, int, float]


def read_host(trace: Trace) -> tuple[Host, list[str]]:
    """Also gives a note for each table or row that could not be read: the tasks' figures hold without it."""
    notes: list[str] = []

    def read(stem: str, columns: Columns) -> list[_Row]:
        try:
            files = originals(trace.file.parent, stem)
            return [row for file in files for row in _rows(file, columns, trace.device, notes)]
        except (InputError, OSError) as error:
            notes.append(f"The {stem} table is left out. {str(error).partition('. Give ')[0]}")
            return []

    calls, copies, steps = read("api_stat", _CALLS), read("task_time", _DEVICE_TASKS), read("step_trace_time", _STEPS)
    levels = _by_level(calls, "")
    longest = sorted(calls, key=lambda call: -call[3])[:LISTED]
    host = Host(
        api_us=levels,
        calls=[Share(name, count, us, percent(us, levels[level])) for name, level, count, us in longest],
        sync_us=_time_in(calls, "synchronize"),
        allocation_us=_time_in(calls, "malloc|rtfree"),
        compile_us=_time_in(calls, "compile(?!andexecute|opt)"),
        transfer_us=_time_in(calls, "memcpy|memcopy"),
        device_transfer_us=_time_in(copies, "memcpy|sdma"),
        preparing_us=_time_in(steps, ""),
    )
    return host, notes


def _rows(file: Path, columns: Columns, device: str, notes: list[str]) -> list[_Row]:
    with open_table(file, {**columns, "device": ["Device_id"]}, ["name"]) as table:
        rows = [
            (row.text("name"), row.text("level").lower(), int(row.number("count") or 1), us)
            for row in table
            if (not device or row.text("device").lower() in ("", "host", device))
            and (us := row.number("time")) is not None
        ]
    notes += left_out(file, table.ragged, RAGGED)
    return rows


def _by_level(rows: list[_Row], pattern: str) -> dict[str, float]:
    levels: dict[str, float] = defaultdict(float)
    for name, level, _, us in rows:
        if re.search(pattern, name, re.IGNORECASE):
            levels[level] += us
    return {level: round(us, 3) for level, us in levels.items()}


def _time_in(rows: list[_Row], pattern: str) -> float | None:
    """One call shows at several levels, so the largest level counts and not their sum."""
    return max(_by_level(rows, pattern).values(), default=0.0) if rows else None


def steps_before(trace: Trace) -> int:
    """How many steps torch_npu's schedule ran before it recorded; 0 if nothing says."""
    try:
        info = json.loads(infos(trace.file)[0].read_text(encoding="utf-8-sig", errors="replace"))
        schedule = info["config"]["common_config"]["schedule"]
        return sum(int(schedule.get(key, 0)) for key in ("skip_first", "wait", "warmup"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return 0
