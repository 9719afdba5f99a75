"""Error along the network, as SVG."""

from __future__ import annotations

import math
from pathlib import Path

from matplotlib.ticker import MaxNLocator

from passgate._util.charts import BLUE, GREY, RED, canvas
from passgate._util.templating import writable
from passgate.analysis.compare.model import Comparison, Row
from passgate.language import phrase, t

_MOST_POINTS = 1500
_LONGEST_LABEL = 90


def _points(result: Comparison) -> list[tuple[int, Row]]:
    """One step and rank: the lead's. A long network is thinned to the worst of each stretch."""
    where = result.findings[0].where if result.findings else result.shown[0].where if result.shown else ""
    points = list(enumerate((row for row in result.tensors if row.where == where and row.role == "output"), 1))
    step = len(points) // _MOST_POINTS + 1
    stretches = (points[start : start + step] for start in range(0, len(points), step))
    return [max(part, key=lambda p: (_is_lead(result, p[1]), p[1].wrong, p[1].rel_l2)) for part in stretches]


def _is_lead(result: Comparison, row: Row) -> bool:
    return result.first in (row.operator or row.name, row.name)


def _has_no_figure(row: Row) -> bool:
    return bool(row.nonfinite_differ or row.nonfinite_both) or row.status == "shape_mismatch" or row.rel_l2 == math.inf


def draw(result: Comparison, path: Path) -> None:
    points = _points(result)
    limits = [(x, row.tolerance.rel_l2) for x, row in points if row.tolerance.rel_l2 and row.method != "calls"]
    sizes = [
        size
        for size in [x for _, row in points for x in (row.rel_l2, row.own_error or 0)] + [y for _, y in limits]
        if 0 < size < math.inf
    ]
    low, high = max(min(sizes, default=1e-6) / 4, 1e-18), min(max(sizes, default=1.0) * 4, 1e18)

    def height(row: Row) -> float:
        return high if _has_no_figure(row) else min(max(row.rel_l2, low), high)

    title, where = t("Error along the network"), points[0][1].where if points else ""
    with canvas(path, 3.8, t("{} ({})", title, where) if where else title) as axes:
        axes.plot([x for x, _ in points], [height(row) for _, row in points], color=GREY, linewidth=0.5)
        if limits:
            axes.plot(*zip(*limits, strict=True), "_", color=GREY, markersize=5, label=t("allowed error"))
        if own := [(x, max(row.own_error, low)) for x, row in points if row.own_error is not None and row.paired]:
            axes.plot(*zip(*own, strict=True), ".", color="#1a7f37", markersize=3, label=t("against its replay"))
        groups: dict[tuple[str, str, str], list[tuple[int, float]]] = {}
        for x, row in points:
            groups.setdefault(_look(row), []).append((x, height(row)))
        for (label, colour, marker), group in groups.items():
            axes.plot(*zip(*group, strict=True), marker, color=colour, markersize=4, label=t(label))
        caption = t("outputs, in order of completion")
        for x, row in [point for point in points if _is_lead(result, point[1])][:1]:
            axes.axvline(x, color=RED, linestyle="--", linewidth=1)
            caption += "\n" + t("dashed: {}", writable(row.operator or row.name)[-_LONGEST_LABEL:])
        axes.set(yscale="log", ylim=(low / 1.5, high * 1.5), ylabel=t("relative L2 error (0 at the bottom)"))
        axes.set_xlabel(caption, fontsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.grid(axis="y")
        axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))  # not a message


def _look(row: Row) -> tuple[str, str, str]:
    if row.absorbed:
        return phrase("harmless overflow"), GREY, "x"
    if _has_no_figure(row):
        return phrase("NaN, Inf or shape"), RED, "x"
    if row.wrong:
        return (phrase("wrong, passed on"), "#bf8700", "o") if row.inherited else (phrase("mismatch"), RED, "D")
    if row.status == "drifted":
        return phrase("drifted"), "#bf8700", "."
    return (phrase("statistics only"), GREY, "o") if row.estimated else (phrase("match"), BLUE, "o")
