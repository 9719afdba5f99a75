"""The reports' charts, as SVG."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from passgate._util.charts import BLUE, GREY, RED, canvas, cut_label
from passgate.analysis.timings.units import duration, time_tick
from passgate.language import t

_SERIES = (BLUE, "#1a7f37", "#8250df", "#bf8700", GREY)
_LOG_SCALE_FROM = 20
_OFFSET, _ACROSS = "offset points", "axes fraction"  # not a message


@dataclass(frozen=True)
class Stage:
    label: str
    mean_us: float
    runs_us: Sequence[float]


@dataclass(frozen=True)
class Bar:
    label: str
    mean_us: float
    target_us: float | None
    misses: bool


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[Sequence[float]]
    """Each a size and a time."""
    curve: Sequence[Sequence[Any]]
    """Each a size, the fitted time, its lower bound, and its upper bound or None. Empty if nothing was fitted."""
    real: Sequence[float] = ()
    """The size and the time of a real run at the target."""
    real_was_stopped: bool = False


@dataclass(frozen=True)
class Target:
    size: float
    us: float | None
    proportional: bool
    """Smaller sizes may take less, in proportion."""


def trend(name: str, stages: Sequence[Stage], target_us: float | None) -> str:
    """A line through the means, a dot for each run, and the target."""
    out = io.StringIO()
    times = [*filter(None, [target_us]), *(us for stage in stages for us in stage.runs_us)]
    with canvas(out, 3.4, t("{}: mean time of an execution (a dot for each run)", name)) as axes:
        axes.plot([stage.mean_us for stage in stages], color=BLUE, marker="_", markersize=34, linewidth=1.2)
        for x, stage in enumerate(stages):
            spread = numpy.linspace(-0.02, 0.02, len(stage.runs_us) + 2)[1:-1] * len(stages)
            axes.scatter(x + spread, stage.runs_us, s=14, color=GREY, alpha=0.7, linewidths=0, zorder=3)
            top = (x, max(stage.runs_us))
            axes.annotate(duration(stage.mean_us), top, (0, 7), textcoords=_OFFSET, color=BLUE, weight="bold")
        if target_us:
            axes.axhline(target_us, color=RED, linestyle="--", linewidth=1)
            label = t("Target {}", duration(target_us))
            axes.annotate(label, (0, target_us), (5, 4), (_ACROSS, "data"), _OFFSET, color=RED)
        if min(times) > 0 and max(times) > _LOG_SCALE_FROM * min(times):
            axes.set(yscale="log", ylim=(min(times) / 1.8, max(times) * 2.2), ylabel=t("log scale"))
            axes.yaxis.set_minor_locator(NullLocator())
        else:
            axes.set_ylim(0, 1.18 * max(times))
        axes.yaxis.set_major_formatter(time_tick)
        axes.set_xticks(range(len(stages)), [stage.label for stage in stages])
        axes.set_xlim(-0.6, len(stages) - 0.5)
        axes.grid(axis="y")
    return out.getvalue()


def ranking(bars: Sequence[Bar]) -> str:
    """A bar for each Pass, red if it misses its target, which is a black tick."""
    out = io.StringIO()
    longest = max(1, *(bar.mean_us for bar in bars))
    with canvas(out, 0.9 + 0.28 * len(bars), t("Mean time of an execution")) as axes:
        colours = [RED if bar.misses else BLUE for bar in bars]
        axes.barh(range(len(bars)), [bar.mean_us for bar in bars], height=0.62, color=colours)
        # A target far beyond every bar would flatten them all.
        ticks = {y: bar.target_us for y, bar in enumerate(bars) if bar.target_us and bar.target_us <= 4 * longest}
        axes.scatter(list(ticks.values()), list(ticks), marker="|", s=260, color="black", zorder=3)
        axes.set_yticks(range(len(bars)), [cut_label(bar.label) for bar in bars])
        axes.set(xlim=(0, 1.04 * max([longest, *ticks.values()])), ylim=(len(bars) - 0.4, -0.6))
        means = axes.secondary_yaxis("right")
        means.set_yticks(range(len(bars)), [duration(bar.mean_us) for bar in bars])
        means.tick_params(length=0)
        axes.xaxis.set_major_formatter(time_tick)
        axes.grid(axis="x")
    return out.getvalue()


def growth(curves: Sequence[Curve], title: str, size_label: str, target: Target | None) -> str:
    """Log-log: a dot for each run, the fit and its band, dashed past the last run, and a star for a real run.

    A projection ends in a diamond or, if it has only a lower bound, in a triangle at that bound.
    """
    out = io.StringIO()
    sizes = [point[0] for each in curves for point in each.points] + ([target.size] if target else [])
    times = [max(1, point[1]) for each in curves for point in (*each.points, *each.curve, each.real) if point]
    with canvas(out, 4.8, title) as axes:
        axes.set(xscale="log", yscale="log", xlabel=size_label, xlim=(min(sizes) / 1.3, max(sizes) * 1.3))
        keys = [_draw_curve(axes, each, colour, target) for each, colour in zip(curves, cycle(_SERIES))]
        labels = [cut_label(each.label) for each in curves]
        marks = (
            {"^": t("Lower bound; the upper is unknown")}
            if any(each.curve and each.curve[-1][3] is None for each in curves)
            else {}
        )
        if any(each.real for each in curves):
            stopped = any(each.real_was_stopped for each in curves)
            marks["*"] = t("Real run (hollow: stopped before its end)") if stopped else t("Real run")
        keys += [Line2D([], [], color=GREY, marker=mark, markersize=8, linestyle="") for mark in marks]
        labels += marks.values()
        if target:
            axes.axvline(target.size, color=GREY, linewidth=0.8)
            top = axes.secondary_xaxis("top")
            top.set_xticks([target.size], [f"{target.size:,.0f}"])
            top.minorticks_off()
        if target and target.us:
            ends = numpy.array(axes.get_xlim())
            allowed = target.us * (ends / target.size) ** target.proportional
            keys += axes.plot(ends, allowed, color=RED, linewidth=1.4)
            labels.append(t("Target {}", duration(target.us)))
            times.append(target.us)
        # A band that is nearly unbounded would flatten all the rest.
        axes.set_ylim(min(times) / 2, max(times) * 4)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:,.0f}" if size >= 1 else ""))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(sizes) < 3000 * min(sizes) else (1,)))
        axes.yaxis.set_major_formatter(time_tick)
        axes.minorticks_off()
        # To Matplotlib a label that starts with an underscore may mean "leave out".
        labels = [f" {label}" for label in labels]
        axes.legend(keys, labels, loc="upper left", fontsize=9, frameon=False)  # not a message
        axes.grid()
    return out.getvalue()


def _draw_curve(axes: Axes, each: Curve, colour: str, target: Target | None) -> Line2D:
    sizes, times = numpy.array(each.points).T
    (dots,) = axes.plot(sizes, times.clip(1), "o", color=colour, markersize=4, alpha=0.8, markeredgewidth=0)
    if each.curve:
        along, fitted, low, high = numpy.array(each.curve, dtype=float).T
        is_open = numpy.isnan(high)
        axes.fill_between(along, low, high, color=colour, alpha=0.12, linewidth=0)
        fitted = numpy.where(is_open, low, fitted)
        for part, dashes in ((along <= sizes.max(), "-"), (along >= sizes.max(), "--")):
            axes.plot(along[part], fitted[part], color=colour, linestyle=dashes, linewidth=1.2)
        if target:
            mark = "^" if is_open.any() else "D"
            axes.plot(along[along == target.size], fitted[along == target.size], mark, color=colour, markersize=6)
    if each.real:
        fill = "white" if each.real_was_stopped else colour
        axes.plot(*each.real, "*", color=colour, markerfacecolor=fill, markersize=13, zorder=4)
    return dots
