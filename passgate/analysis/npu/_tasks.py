"""Reads kernel_details and op_summary tables into one trace per device."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import NamedTuple

from passgate.analysis.npu._locate import Recording
from passgate.analysis.npu._table import Table, open_table

COMMUNICATION, HOST_CPU, AI_CPU, UNKNOWN = "COMMUNICATION", "HOST_CPU", "AI_CPU", "UNKNOWN"
CUBE_CORES = ("AI_CORE", "MIX_AIC")
PIPES = [
    *(f"aic_{pipe}_ratio" for pipe in ("mac", "cube", "scalar", "mte1", "mte2", "mte3", "fixpipe")),
    *(f"aiv_{pipe}_ratio" for pipe in ("vec", "scalar", "mte2", "mte3")),
    *(f"{pipe}_ratio" for pipe in ("mac", "vec", "scalar", "mte1", "mte2", "mte3")),
]
_COLUMNS = {
    "name": ["Name", "Op Name"],
    "type": ["Type", "OP Type"],
    "core": ["Accelerator Core", "Task Type"],
    "start time": ["Start Time(us)", "Task Start Time(us)"],
    "duration": ["Duration(us)", "Task Duration(us)"],
    "step": ["Step Id", "Step"],
    "device": ["Device_id"],
    "stream": ["Stream ID"],
    "blocks": ["Block Dim", "Block Num"],
    "inputs": ["Input Shapes"],
    "outputs": ["Output Shapes"],
    "input formats": ["Input Formats"],
    "output formats": ["Output Formats"],
    "cube utilisation": ["cube_utilization(%)"],
    **{pipe: [pipe] for pipe in PIPES},
}
_SPREADSHEET_DIGITS = 15
RAGGED = "more or fewer cells than the header"


class Task(NamedTuple):
    start: int
    """Nanoseconds. Start times are near 1.7e15 us, where a float steps by 0.25 us."""
    end: int
    name: str
    type: str
    core: str
    step: str
    stream: str
    blocks: int
    inputs: str
    outputs: str
    formats: str
    cube_pct: float | None
    pipe: str
    pipe_ratio: float

    @property
    def ns(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Trace:
    label: str
    file: Path
    device: str
    rank: int | None
    tasks: list[Task]
    """In order of start."""
    ragged_lines: list[int]
    flaws: list[str]

    @functools.cached_property
    def compute(self) -> list[Task]:
        return [task for task in self.tasks if task.core != COMMUNICATION]


def read_traces(recording: Recording) -> list[Trace]:
    devices: dict[str, list[Task]] = defaultdict(list)
    ragged, flaws = [], []
    for file in recording.files:
        untimed = []
        with open_table(file, _COLUMNS, ("name", "start time", "duration")) as table:
            pipes = [pipe for pipe in PIPES if pipe in table]
            for row in table:
                if task := _task(row, pipes):
                    devices[_identifier(row.text("device"))].append(task)
                else:
                    untimed.append(row.line)
        ragged += table.ragged
        flaws += left_out(file, table.ragged, RAGGED)
        flaws += left_out(file, untimed, "no start time or duration")
    if recording.missing_slices:
        flaws.append(f"Slice {recording.missing_slices[0]} of {recording.label} is missing. Copy every slice.")
    if len(devices) == 2 and "" in devices:
        unplaced = devices.pop("")
        next(iter(devices.values())).extend(unplaced)
    return [
        Trace(
            recording.label + (f", device {device or 'unknown'}" if len(devices) > 1 else ""),
            recording.files[0],
            device,
            recording.rank,
            sorted(tasks, key=lambda task: task[:4]),
            ragged,
            flaws + _rounded(recording.label, tasks),
        )
        for device, tasks in sorted(devices.items()) or [("", [])]
    ]


def left_out(file: Path, lines: list[int], cause: str) -> list[str]:
    if not lines:
        return []
    where = f"line {lines[0]} has" if len(lines) == 1 else f"{len(lines)} lines from line {lines[0]} on have"
    return [f"{file.name}: {where} {cause}, so the figures leave that work out. Export the profile again."]


def _task(row: Table, pipes: list[str]) -> Task | None:
    name, kind = row.text("name"), row.text("type")
    start, duration = row.exact("start time"), row.exact("duration")
    if start is None or duration is None:
        return None
    if int(start.as_tuple().exponent) > 0 and start > 1e9:
        raise row.error("start time", "has lost digits, as when a spreadsheet saves it in scientific notation")
    ratio, pipe = max(((row.number(pipe) or 0.0, pipe) for pipe in pipes), default=(0.0, ""))
    formats = (row.text("input formats"), row.text("output formats"))
    return Task(
        start=round(start * 1000),
        end=round(start * 1000) + round(duration * 1000),
        name=intern(name),
        type=intern(kind) if kind not in ("", "0") else _type_from(name),
        core=_core(row.text("core"), name.lower().startswith(("hcom_", "hccl"))),
        step=_identifier(row.text("step")),
        stream=_identifier(row.text("stream")),
        blocks=int(row.number("blocks") or 0),
        inputs=intern(row.text("inputs")),
        outputs=intern(row.text("outputs")),
        formats=intern(" to ".join(formats)) if all(formats) else "",
        cube_pct=row.number("cube utilisation"),
        pipe=pipe if ratio else "",
        pipe_ratio=ratio,
    )


@functools.lru_cache(4096)
def _identifier(text: str) -> str:
    return re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", text)


@functools.lru_cache(256)
def _core(text: str, collective: bool) -> str:
    core = re.sub(r"[\s-]+", "_", text.upper())
    return COMMUNICATION if collective or core == "HCCL" else {"AICPU": AI_CPU, "": UNKNOWN}.get(core, core)


@functools.lru_cache(4096)
def _type_from(name: str) -> str:
    """Level0 records no type, but names end in it: `aclnnMm_MatMulCommon_MatMulV2`, `trans_TransData_3`, `Conv2D4`."""
    last = re.sub(r"-op\d+$", "", name.rpartition("/")[2])
    word = next((word for word in reversed(last.split("_")) if word[:1].isalpha()), last)
    return (word if re.search(r"V\d$", word) else word.rstrip("0123456789")) or "unnamed"


def _rounded(label: str, tasks: list[Task]) -> list[str]:
    """A spreadsheet keeps 15 digits, and a start time has 16 before the point."""
    coarse = all(task.start >= 1000 * 10**_SPREADSHEET_DIGITS and task.start % 10_000 == 0 for task in tasks)
    if len(tasks) < 8 or not coarse or all(task.ns % 1000 == 0 for task in tasks):
        return []
    return [
        f"{label}: every start time is a multiple of 10 us, as after a spreadsheet cut it to 15 digits, so gaps and "
        "idle time are not exact. Use the file as the profiler wrote it."
    ]
