"""Reads kernel_details and op_summary tables into one trace per device."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from sys import intern

import pandas

from passgate.analysis.npu._locate import Recording
from passgate.analysis.npu._table import Table, open_table
from passgate.errors import InputError
from passgate.language import phrase, sentences, t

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
    phrase("start time"): ["Start Time(us)", "Task Start Time(us)"],
    phrase("duration"): ["Duration(us)", "Task Duration(us)"],
    "step": ["Step Id", "Step"],
    "device": ["Device_id"],
    "stream": ["Stream ID"],
    "blocks": ["Block Dim", "Block Num"],
    "inputs": ["Input Shapes"],
    "outputs": ["Output Shapes"],
    "format_in": ["Input Formats"],
    "format_out": ["Output Formats"],
    "cube_pct": ["cube_utilization(%)"],
    **{pipe: [pipe] for pipe in PIPES},
}
_SPREADSHEET_DIGITS = 15


@dataclass(frozen=True)
class Trace:
    label: str
    file: Path
    device: str
    rank: int | None
    tasks: pandas.DataFrame
    """In order of start. Times are whole nanoseconds: starts are near 1.7e15 us, where a float steps by 0.25 us."""
    ragged_lines: list[int]
    flaws: list[str]

    @functools.cached_property
    def compute(self) -> pandas.DataFrame:
        return self.tasks[self.tasks.core != COMMUNICATION]


def read_traces(recording: Recording) -> list[Trace]:
    parts, ragged, flaws = [], [], list[str]()
    for file in recording.files:
        untimed: list[int] = []
        with open_table(file, _COLUMNS, ("name", "start time", "duration")) as table:  # not a message
            for rows in table:
                timed = (rows["start time"] != "") & (rows.duration != "")
                untimed += rows.index[~timed].tolist()
                parts.append(_tasks(table, rows[timed]))
        ragged += table.ragged
        flaws += table.left_out(untimed)
    if missing := recording.missing_slices:
        flaws.append(t("Slice {} of {} is missing. Copy every slice.", missing[0], recording.label))
    tasks = pandas.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    del parts
    if float(tasks.start.max()) + tasks.ns.astype(float).sum() >= 2**63:
        raise InputError(t("{} holds times of centuries. Check that they are in microseconds.", recording.label))
    if tasks.device.nunique() == 2 and (tasks.device == "").any():
        tasks["device"] = tasks.device.max()
    tasks = tasks.assign(end=tasks.start + tasks.ns).sort_values(["start", "end", "name", "type"], ignore_index=True)
    devices = {str(device): own for device, own in tasks.groupby("device")} or {"": tasks}
    # Snapshots know a device by its label, so that is the same in every language.
    labels = {device: recording.label + f", device {device or 'unknown'}" * (len(devices) > 1) for device in devices}
    file, rank = recording.files[0], recording.rank
    return [
        Trace(labels[device], file, device, rank, own, ragged, flaws + _rounded(recording.label, own))
        for device, own in devices.items()
    ]


def _tasks(table: Table, rows: pandas.DataFrame) -> pandas.DataFrame:
    # Of pipes that are equally busy, the first counts. The one with no name stands for none.
    pipes = sorted(table.found.keys() & PIPES, reverse=True)
    ratios = pandas.DataFrame({"": 0.0} | {pipe: table.numbers(rows[pipe]) for pipe in pipes}, rows.index)
    formats = zip(rows.format_in.tolist(), rows.format_out.tolist(), strict=True)
    names, kinds, cores = (rows[column].tolist() for column in ("name", "type", "core"))
    texts = {
        "type": [_type_from(name) if kind in ("", "0") else kind for name, kind in zip(names, kinds, strict=True)],
        "core": list(map(_core, cores, names)),
        "formats": [intern(" to ".join(pair)) if all(pair) else "" for pair in formats],
        **{column: list(map(intern, rows[column].tolist())) for column in ("name", "inputs", "outputs")},
        **{column: list(map(_identifier, rows[column].tolist())) for column in ("step", "stream", "device")},
    }
    return pandas.DataFrame(texts, rows.index, dtype=object).assign(
        start=table.numbers(rows["start time"], _start),  # not a message
        ns=table.numbers(rows.duration, _nanoseconds),
        blocks=table.numbers(rows.blocks) // 1,
        cube_pct=table.numbers(rows.cube_pct),
        busiest=ratios.idxmax(axis=1),
        ratio=ratios.max(axis=1),
    )


def _nanoseconds(digits: str) -> int:
    return round(Decimal(digits) * 1000) if float(digits) else 0


def _start(digits: str) -> int:
    if "e" in digits.lower() and float(digits) > 1e9 and int(Decimal(digits).as_tuple().exponent) > 0:
        raise ValueError(t("has lost digits, as when a spreadsheet saves it in scientific notation"))
    return _nanoseconds(digits)


@functools.lru_cache(4096)
def _identifier(text: str) -> str:
    return re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", text)


@functools.lru_cache(4096)
def _core(text: str, name: str) -> str:
    core, collective = intern(re.sub(r"[\s-]+", "_", text.upper())), name.lower().startswith(("hcom_", "hccl"))
    return COMMUNICATION if collective or core == "HCCL" else {"AICPU": AI_CPU, "": UNKNOWN}.get(core, core)


@functools.lru_cache(4096)
def _type_from(name: str) -> str:
    """Level0 records no type, but names end in it: `aclnnMm_MatMulCommon_MatMulV2`, `trans_TransData_3`, `Conv2D4`."""
    last = re.sub(r"-op\d+$", "", name.rpartition("/")[2])
    word = next((word for word in reversed(last.split("_")) if word[:1].isalpha()), last)
    return (word if re.search(r"V\d$", word) else word.rstrip("0123456789")) or "unnamed"


def _rounded(label: str, tasks: pandas.DataFrame) -> list[str]:
    """A spreadsheet keeps 15 digits, and a start time has 16 before the point."""
    coarse = (tasks.start >= 1000 * 10**_SPREADSHEET_DIGITS) & (tasks.start % 10_000 == 0)
    if len(tasks) < 8 or not coarse.all() or not (tasks.ns % 1000).any():
        return []
    cause = t("{}: every start time is a multiple of 10 us, as after a spreadsheet cut it to 15 digits.", label)
    return [sentences([cause, t("Gaps and idle time are not exact. Use the file as the profiler wrote it.")])]
