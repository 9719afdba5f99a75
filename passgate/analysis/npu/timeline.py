"""A profile's timeline as SVG. Tasks are added up in a fixed number of bins, so its size does not follow theirs."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy
from matplotlib.axes import Axes
from numpy.typing import NDArray

from passgate._util.charts import BLUE, GREY, RED, canvas, cut_label
from passgate.analysis.npu._kernels import measure_kernels
from passgate.analysis.npu._locate import locate
from passgate.analysis.npu._shares import percent, ranked, total
from passgate.analysis.npu._tasks import COMMUNICATION, Task, Trace, read_traces
from passgate.analysis.npu._time import around_gaps, busy, span
from passgate.analysis.npu.model import Kernel, NpuProfile
from passgate.analysis.timings.units import time_tick
from passgate.errors import Inconclusive

_BINS = 400
_TYPES = 6
_MOST_DEVICES = 8
_MOST_CORES = 128

_Lane = tuple[str, str, Sequence[Task]]


def draw(profile: NpuProfile | Path, path: Path) -> None:
    """`profile` is a result or a profile's path. Either way the files are read again: a result holds no tasks."""
    source = Path(profile.path if isinstance(profile, NpuProfile) else profile)
    recordings, kernel_files = locate(source)
    traces = (trace for each in recordings for trace in read_traces(each) if total(trace.tasks))
    out = io.StringIO()
    if kernel_files and (kernels := measure_kernels(kernel_files).kernels):
        _draw_cores(kernels[0], out)
    elif shown := list(islice(traces, _MOST_DEVICES)):
        _draw_traces(shown, next(traces, None) is not None, out)
    else:
        raise Inconclusive(f"{source} holds no timed operator, so no timeline was drawn. Record it again.")
    path.write_text(out.getvalue(), encoding="utf-8")


def occupancy(tasks: Sequence[Task], origin: int, whole: int, bins: int = _BINS) -> NDArray[numpy.float64]:
    """The fraction of each bin in which one of the tasks runs."""
    inner = [time for left, right in around_gaps(tasks) for time in (left.end, right.start)]
    times = [tasks[0].start, *inner, tasks[0].start + span(tasks)]
    edges = numpy.array([time - origin for time in times], dtype=float)
    lengths = numpy.diff(edges, prepend=edges[0])
    lengths[::2] = 0
    so_far = numpy.interp(numpy.linspace(0, whole, bins + 1), edges, lengths.cumsum())
    return numpy.asarray(numpy.diff(so_far) * bins / whole)


def _lanes(trace: Trace, types: int) -> Iterator[_Lane]:
    names = [each.name for each in ranked(((task.type, task.ns) for task in trace.compute), 1)[:types]]
    for name in names:
        yield name, BLUE, [task for task in trace.compute if task.type == name]
    yield "other operators" if types else "compute", BLUE, [task for task in trace.compute if task.type not in names]
    yield "communication", GREY, [task for task in trace.tasks if task.core == COMMUNICATION]


def _draw_traces(traces: list[Trace], more: bool, out: io.StringIO) -> None:
    several = len(traces) > 1
    rows = [(trace, [lane for lane in _lanes(trace, 0 if several else _TYPES) if lane[2]]) for trace in traces]
    title = "Timeline: a lane's height is how busy it is; shares are of the span"
    if several:
        title = f"Timelines{f' of the first {_MOST_DEVICES} devices' if more else ''}, each from its own first task"
    with canvas(out, 0.9 + 0.3 * sum(len(lanes) + 1 for _, lanes in rows), title) as axes:
        labels: list[str] = []
        for number, (trace, lanes) in enumerate(rows, 1):
            origin, whole = trace.tasks[0].start, span(trace.tasks)
            who = "" if not several else f"#{number} " if trace.rank is None else f"rank {trace.rank} "
            for name, colour, tasks in lanes:
                _draw_lane(axes, len(labels), occupancy(tasks, origin, whole), whole, colour)
                labels.append(f"{who}{cut_label(name)} {percent(busy(tasks), whole):.1f}%")
            _draw_lane(axes, len(labels), 1 - occupancy(trace.tasks, origin, whole), whole, RED)
            labels.append(f"{who}idle {100 - percent(busy(trace.tasks), whole):.1f}%")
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


def _draw_cores(kernel: Kernel, out: io.StringIO) -> None:
    times = dict(islice(kernel.core_us.items(), _MOST_CORES)) or {"whole task": kernel.task_duration_us}
    with canvas(out, 1.2 + 0.16 * len(times), f"{cut_label(kernel.name)}: time on each core") as axes:
        slowest = max(times.values())
        axes.barh(
            range(len(times)), list(times.values()), color=[RED if us == slowest else BLUE for us in times.values()]
        )
        axes.set_yticks(range(len(times)), [cut_label(core) for core in times], fontsize=8)
        axes.set_ylim(len(times) - 0.4, -0.6)
        axes.xaxis.set_major_formatter(time_tick)
        axes.grid(axis="x")
