"""A profile's timeline as SVG. Tasks are added up in a fixed number of bins, so its size does not follow theirs."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

import numpy
from matplotlib.axes import Axes
from numpy.typing import NDArray
from pandas import DataFrame

from passgate._util.charts import BLUE, GREY, RED, canvas, cut_label
from passgate.analysis.npu._kernels import measure_kernels
from passgate.analysis.npu._locate import locate
from passgate.analysis.npu._shares import percent, ranked, total
from passgate.analysis.npu._tasks import COMMUNICATION, Trace, read_traces
from passgate.analysis.npu._time import around_gaps, busy, span
from passgate.analysis.npu.model import Kernel, NpuProfile
from passgate.analysis.timings.units import time_tick
from passgate.errors import Inconclusive
from passgate.language import t

_BINS = 400
_TYPES = 6
_MOST_DEVICES = 8
_MOST_CORES = 128


def draw(profile: NpuProfile | Path, path: Path) -> None:
    """`profile` is a result or a profile's path. Either way the files are read again: a result holds no tasks."""
    source = Path(profile.path if isinstance(profile, NpuProfile) else profile)
    recordings, kernel_files = locate(source)
    traces = (trace for each in recordings for trace in read_traces(each) if total(trace.tasks))
    if kernel_files and (kernels := measure_kernels(kernel_files).kernels):
        _draw_cores(kernels[0], path)
    elif shown := list(islice(traces, _MOST_DEVICES)):
        _draw_traces(shown, next(traces, None) is not None, path)
    else:
        raise Inconclusive(t("{} holds no timed operator, so no timeline was drawn. Record it again.", source))


def occupancy(tasks: DataFrame, origin: int, whole: int, bins: int = _BINS) -> NDArray[numpy.float64]:
    """The fraction of each bin in which one of the tasks runs."""
    inner = around_gaps(tasks)[["start", "end"]].to_numpy().ravel()
    edges = (numpy.concatenate([[tasks.start.min()], inner, [tasks.end.max()]]) - origin).astype(float)
    lengths = numpy.diff(edges, prepend=edges[0])
    lengths[::2] = 0
    so_far = numpy.interp(numpy.linspace(0, whole, bins + 1), edges, lengths.cumsum())
    return numpy.asarray(numpy.diff(so_far) * bins / whole)


def _lanes(trace: Trace, types: int) -> list[tuple[str, str, DataFrame]]:
    compute = trace.compute
    names = [each.name for each in ranked(compute, 1, "type")[:types]]
    lanes = [(name, BLUE, compute[compute.type == name]) for name in names]
    lanes.append((t("other operators") if types else t("compute"), BLUE, compute[~compute.type.isin(names)]))
    lanes.append((t("communication"), GREY, trace.tasks[trace.tasks.core == COMMUNICATION]))
    return [lane for lane in lanes if len(lane[2])]


def _draw_traces(traces: list[Trace], more: bool, path: Path) -> None:
    several = len(traces) > 1
    rows = [(trace, _lanes(trace, 0 if several else _TYPES)) for trace in traces]
    title = t("Timeline: a lane's height is how busy it is; shares are of the span")
    if several:
        title = t("Timelines, each from its own first task")
    if more:
        title = t("Timelines of the first {} devices, each from its own first task", _MOST_DEVICES)
    with canvas(path, 0.9 + 0.3 * sum(len(lanes) + 1 for _, lanes in rows), title) as axes:
        labels: list[str] = []
        for number, (trace, lanes) in enumerate(rows, 1):
            origin, whole = trace.tasks.start.min(), span(trace.tasks)
            who = "" if not several else f"#{number} " if trace.rank is None else f"rank {trace.rank} "
            for name, colour, tasks in lanes:
                _draw_lane(axes, len(labels), occupancy(tasks, origin, whole), whole, colour)
                labels.append(f"{who}{cut_label(name)} {percent(busy(tasks), whole):.1f}%")
            _draw_lane(axes, len(labels), 1 - occupancy(trace.tasks, origin, whole), whole, RED)
            labels.append(who + t("idle {:.1f}%", 100 - percent(busy(trace.tasks), whole)))
        axes.set_yticks(0.4 - numpy.arange(len(labels)), labels, fontsize=9)
        axes.set(xlim=(0, max(span(trace.tasks) for trace in traces) / 1000), ylim=(0.9 - len(labels), 1))
        axes.xaxis.set_major_formatter(time_tick)
        axes.grid(axis="x")


def _draw_lane(axes: Axes, row: int, filled: NDArray[numpy.float64], whole: int, colour: str) -> None:
    # A brief task would vanish in a long profile, so whatever runs at all gets a visible height.
    heights = numpy.where(filled > 1e-6, filled.clip(0.08, 1), 0).round(2)
    changes = numpy.flatnonzero(numpy.diff(heights, prepend=-1))
    edges = numpy.append(changes, _BINS) * (whole / 1000 / _BINS)
    axes.stairs(0.8 * heights[changes] - row, edges, baseline=-row, fill=True, color=colour, linewidth=0)


def _draw_cores(kernel: Kernel, path: Path) -> None:
    times = dict(islice(kernel.core_us.items(), _MOST_CORES)) or {t("whole task"): kernel.task_duration_us}
    with canvas(path, 1.2 + 0.16 * len(times), t("{}: time on each core", cut_label(kernel.name))) as axes:
        slowest = max(times.values())
        colours = [RED if us == slowest else BLUE for us in times.values()]
        axes.barh(range(len(times)), list(times.values()), color=colours)
        axes.set_yticks(range(len(times)), [cut_label(core) for core in times], fontsize=8)
        axes.set_ylim(len(times) - 0.4, -0.6)
        axes.xaxis.set_major_formatter(time_tick)
        axes.grid(axis="x")
