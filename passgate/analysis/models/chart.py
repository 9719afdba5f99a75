"""Memory over time, as SVG."""

from __future__ import annotations

from pathlib import Path

from matplotlib.ticker import MaxNLocator

from passgate._util.charts import BLUE, GREY, RED, canvas
from passgate._util.templating import writable
from passgate.analysis.models.result import Audit
from passgate.analysis.models.sizes import size
from passgate.language import t

_MOST_POINTS = 1500
_LONGEST_LABEL = 70


def draw(result: Audit, path: Path) -> None:
    """Live activations at each node. A long model is thinned to the highest of each stretch."""
    peak = result.peak_activation_bytes
    live = result.live_bytes if peak is not None else []
    step = len(live) // _MOST_POINTS + 1
    power = min(max((peak or 0).bit_length() - 1, 0) // 10, 4)
    scale, unit = 1024**power, ("B", "KiB", "MiB", "GiB", "TiB")[power]
    with canvas(path, 3.4, t("Memory over time")) as axes:
        axes.set(ylabel=t("live activations ({})", unit), xlabel=t("nodes, in file order"))
        if live and peak:
            starts = range(0, len(live), step)
            heights = [max(live[start : start + step]) / scale for start in starts]
            axes.stairs(heights, [start + 0.5 for start in (*starts, len(live))], fill=True, color=BLUE)
            label = t("peak {} at {}", size(peak), writable(result.peak_node)[-_LONGEST_LABEL:])
            axes.plot([live.index(max(live)) + 1], [peak / scale], "o", color=RED, label=label)
            room = (result.memory_limit_bytes or 0) - result.weight_bytes
            if 0 < room <= 1.2 * peak:  # a limit far above would flatten the curve
                axes.axhline(room / scale, color=GREY, linestyle="--", label=t("the limit, less the weights"))
            axes.set_ylim(0, 1.5 * peak / scale)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.legend(loc="upper right", fontsize=8, frameon=False)  # not a message
        else:
            why = t("shapes are unknown") if peak is None else t("no activations")
            axes.text(0.5, 0.5, why, ha="center", transform=axes.transAxes)
            axes.set(xticks=[], yticks=[])
