"""Reads msOpProf's tables: one kernel launch, core by core."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from passgate.analysis.npu._config import mark
from passgate.analysis.npu._locate import originals
from passgate.analysis.npu._shares import percent
from passgate.analysis.npu._table import open_table
from passgate.analysis.npu._tasks import PIPES, RAGGED, left_out
from passgate.analysis.npu.model import Kernel, NpuProfile, Operator, Pace

_BASIC = {
    "name": ["Op Name"],
    "duration": ["Task Duration(us)"],
    "blocks": ["Block Dim", "Block Num"],
    "device": ["Device Id"],
    "frequency": ["Current Freq"],
    "rated frequency": ["Rated Freq"],
}
_PIPES = {
    "block": ["block_id"],
    "part": ["sub_block_id"],
    "aic": ["aic_time(us)"],
    "aiv": ["aiv_time(us)"],
    **{pipe: [pipe] for pipe in PIPES},
}
_MOST_KERNELS = 20


def measure_kernels(files: list[Path]) -> NpuProfile:
    flaws: list[str] = []
    launches = defaultdict(list)
    for file in files:
        for kernel in _read(file, flaws):
            launches[kernel.name].append(kernel)
    times = {name: sum(each.task_duration_us for each in group) for name, group in launches.items()}
    whole = sum(times.values())
    if not whole:
        return NpuProfile(kind="kernel", flaws=flaws)
    operators, typical = [], []
    for name in sorted(times, key=lambda name: -times[name]):
        group = sorted(launches[name], key=lambda each: each.task_duration_us)
        middle, share = group[len(group) // 2], percent(times[name], whole)
        hot = len(times) > 1 and share >= mark("hot_pct")
        pipe = (middle.busiest_pipe, middle.busiest_ratio)
        operators.append(Operator(name, len(group), round(times[name], 3), share, hot, "", *pipe))
        typical.append(middle)
    each_us = {name: median(each.task_duration_us for each in group) for name, group in launches.items()}
    once = sum(each_us.values())
    return NpuProfile(
        kind="kernel",
        tasks=sum(map(len, launches.values())),
        flaws=flaws,
        compute_us=round(whole, 3),
        operators=operators,
        kernels=typical[:_MOST_KERNELS],
        pace=Pace("", None, 0, once, None, once, None, each_us, dict.fromkeys(each_us, 1.0)),
    )


def _read(file: Path, flaws: list[str]) -> list[Kernel]:
    sides, ratios = _read_pipes(file, flaws)
    pipe = max(ratios, key=ratios.__getitem__, default=None)
    # A mixed kernel's cube and vector cores do different work, so each side is held against itself.
    spreads = [max(side.values()) / min(side.values()) for side in sides.values()]
    kernels, untimed = [], []
    with open_table(file, _BASIC, ("name", "duration")) as table:
        for row in table:
            if (duration := row.number("duration")) is None:
                untimed.append(row.line)
                continue
            frequency, rated = row.number("frequency"), row.number("rated frequency")
            kernel = Kernel(
                name=row.text("name"),
                device=row.text("device"),
                task_duration_us=duration,
                blocks=int(row.number("blocks") or 0) or None,
                busiest_pipe=pipe,
                busiest_ratio=round(ratios[pipe], 3) if pipe else None,
                slowest_over_fastest_block=round(max(spreads), 3) if spreads else None,
                core_us={core: us for side in sides.values() for core, us in side.items()},
                below_rated_frequency=bool(frequency and rated and frequency < rated),
            )
            kernels.append(kernel)
    flaws += left_out(file, table.ragged, RAGGED) + left_out(file, untimed, "no duration")
    return kernels


def _read_pipes(basic: Path, flaws: list[str]) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Each core's time by side, and each pipe's mean ratio."""
    sides: dict[str, dict[str, float]] = defaultdict(dict)
    ratios = defaultdict(list)
    for file in originals(basic.parent, "pipeutilization")[:1]:
        with open_table(file, _PIPES, ("block",)) as table:
            for row in table:
                for side in ("aic", "aiv"):
                    if us := row.number(side):
                        sides[side][f"{row.text('block')} {row.text('part') or side}"] = us
                for pipe in PIPES:
                    if (ratio := row.number(pipe)) is not None:
                        ratios[pipe].append(ratio)
        flaws += left_out(file, table.ragged, RAGGED)
    return sides, {pipe: fmean(values) for pipe, values in ratios.items()}
