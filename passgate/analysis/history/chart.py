"""A Pass's history as SVG: a panel for each series, a dot for each run, and a line through each source's mean."""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Sequence
from statistics import geometric_mean

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from passgate._util.charts import BLUE, GREY, RED, canvas
from passgate._util.templating import writable
from passgate.analysis.history.model import Series
from passgate.analysis.timings.units import time_tick
from passgate.language import t

MOST_PANELS = 6
_MOST_LABELS = 24
_OFFSET = "offset points"  # not a message
_LOG_SCALE_FROM = 20


def draw(name: str, series: Sequence[Series]) -> str:
    """The last series are drawn."""
    out, shown = io.StringIO(), series[-MOST_PANELS:]
    with canvas(out, 0.4 + 3 * len(shown), "") as unused:
        figure = unused.figure
        unused.remove()
        title = t("{}, in one run of the workload", name)
        if len(shown) < len(series):
            title = t("{} (the latest {} of {} series)", title, len(shown), len(series))
        figure.suptitle(writable(title), x=0.01, ha="left", weight="bold")
        for axes, each in zip(figure.subplots(len(shown), squeeze=False).flat, shown, strict=True):
            _panel(axes, each)
    return out.getvalue()


def _panel(axes: Axes, series: Series) -> None:
    sources = series.sources
    means = [geometric_mean([point.measurement.mean_us for point in points]) for points in sources]
    runs = [
        (x + 0.3 * ((number + 0.5) / len(points) - 0.5), us)
        for x, points in enumerate(sources)
        for number, point in enumerate(points)
        for us in point.measurement.times_us
    ]
    along, times = zip(*runs, strict=True)
    axes.scatter(along, times, s=12, color=GREY, alpha=0.6, linewidths=0)
    axes.plot(means, color=BLUE, marker="o", markersize=4, linewidth=1.2)
    step = math.ceil(len(sources) / _MOST_LABELS)
    for x, (first, *_) in enumerate(sources):
        if first.change and first.is_regression:
            axes.plot(x, means[x], "^", color=RED, markersize=9)
            words = f"{first.measurement.label} " * (step > 1) + f"{first.change.change:+.0%}"
            axes.annotate(words, (x, means[x]), (0, 9), textcoords=_OFFSET, ha="center", color=RED)
    if max(times) > _LOG_SCALE_FROM * min(times):
        axes.set(yscale="log", ylim=(min(times) / 1.8, max(times) * 3), ylabel=t("logarithmic scale"))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.2 * max(times))
    axes.yaxis.set_major_formatter(time_tick)
    ticks = range((len(sources) - 1) % step, len(sources), step)
    labels = [writable(sources[x][0].measurement.label) for x in ticks]
    slanted = len(labels) > 8
    axes.set_xticks(ticks, labels, fontsize=8, rotation=45 * slanted, ha="right" if slanted else "center")
    axes.set_xlim(-0.6, len(sources) - 0.4)
    axes.set_title(writable(textwrap.fill(str(series.conditions), 105, max_lines=2)), fontsize=9, loc="left")
    axes.grid(axis="y")
