"""What all charts share. The same figures give the same SVG, and text stays text, so the viewer's fonts draw it."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passgate._util.templating import writable

BLUE, RED, GREY = "#0969da", "#cf222e", "#57606a"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "passgate",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.color": "#e6e9ed",
}
_LONGEST_LABEL = 36


@contextmanager
def canvas(out: io.StringIO | Path, height: float, title: str) -> Iterator[Axes]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(8.5, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(writable(title))
        yield axes
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})


def cut_label(label: str) -> str:
    return writable(label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…")
