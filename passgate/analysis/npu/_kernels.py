"""Reads msOpProf's tables: one kernel launch, core by core."""

from __future__ import annotations

from pathlib import Path

import pandas

from passgate.analysis.npu._locate import originals
from passgate.analysis.npu._shares import mark, percent
from passgate.analysis.npu._table import open_table
from passgate.analysis.npu._tasks import PIPES
from passgate.analysis.npu.model import Kernel, NpuProfile, Operator, Pace

_BASIC = {
    "name": ["Op Name"],
    "duration": ["Task Duration(us)"],
    "blocks": ["Block Dim", "Block Num"],
    "device": ["Device Id"],
    "frequency": ["Current Freq"],
    "rated_frequency": ["Rated Freq"],
}
_CORES = {"block": ["block_id"], "part": ["sub_block_id"], "aic": ["aic_time(us)"], "aiv": ["aiv_time(us)"]}
_MOST_KERNELS = 20


def measure_kernels(files: list[Path]) -> NpuProfile:
    flaws: list[str] = []
    launches = [kernel for file in files for kernel in _read(file, flaws)]
    times = pandas.DataFrame([(each.name, each.task_duration_us) for each in launches], columns=["kernel", "us"])
    if not (whole := float(times.us.sum())):
        return NpuProfile(kind="kernel", flaws=flaws)
    kernels = times.groupby("kernel", sort=False).us.agg(["count", "sum", "median"])
    by_time = times.sort_values("us", kind="stable").groupby("kernel").groups
    operators, typical = [], []
    for name, count, us, _ in kernels.sort_values("sum", ascending=False, kind="stable").itertuples():
        middle, share = launches[by_time[name][count // 2]], percent(us, whole)
        hot = len(kernels) > 1 and share >= mark("hot_pct")
        operators.append(Operator(name, count, round(us, 3), share, hot, "", middle.busiest_pipe, middle.busiest_ratio))
        typical.append(middle)
    each_us = {str(name): us for name, us in kernels["median"].items()}
    once = sum(each_us.values())
    return NpuProfile(
        kind="kernel",
        tasks=len(launches),
        flaws=flaws,
        compute_us=round(whole, 3),
        operators=operators,
        kernels=typical[:_MOST_KERNELS],
        pace=Pace("", None, 0, once, None, once, None, each_us, dict.fromkeys(each_us, 1.0)),
    )


def _read(file: Path, flaws: list[str]) -> list[Kernel]:
    sides, ratios = _read_pipes(file, flaws)
    pipe, ratio = max(ratios.items(), key=lambda item: item[1], default=(None, None))
    # A mixed kernel's cube and vector cores do different work, so each side is held against itself.
    spread = max((round(max(side.values()) / min(side.values()), 3) for side in sides if side), default=None)
    cores = {core: us for side in sides for core, us in side.items()}
    with open_table(file, _BASIC, ("name", "duration")) as table:
        rows = pandas.concat(table)
    timed = rows[rows.duration != ""]
    flaws += table.left_out(rows.index.difference(timed.index).tolist())
    numbers = (table.numbers(timed[each]).fillna(0) for each in ("duration", "blocks", "frequency", "rated_frequency"))
    return [
        Kernel(name, device, us, int(blocks) or None, pipe, ratio and round(ratio, 3), spread, cores, 0 < now < rated)
        for name, device, us, blocks, now, rated in zip(timed["name"], timed.device, *numbers, strict=True)
    ]


def _read_pipes(basic: Path, flaws: list[str]) -> tuple[list[dict[str, float]], dict[str, float]]:
    """Each core's time on the cube and on the vector side, and each pipe's mean ratio."""
    if not (files := originals(basic.parent, "pipeutilization")):
        return [], {}
    with open_table(files[0], _CORES | {pipe: [pipe] for pipe in PIPES}, ("block",)) as table:
        rows = pandas.concat(table)
    flaws += table.left_out()
    cores = {side: zip(rows.block, rows.part, table.numbers(rows[side]), strict=True) for side in ("aic", "aiv")}
    sides = [{f"{block} {part or side}": us for block, part, us in each if us > 0} for side, each in cores.items()]
    means = pandas.Series({pipe: table.numbers(rows[pipe]).mean() for pipe in PIPES if pipe in table.found}).dropna()
    return sides, {str(pipe): mean for pipe, mean in means.items()}
