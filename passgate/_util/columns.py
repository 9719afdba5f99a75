"""Text in columns, which line up in Chinese too."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def table(rows: Sequence[Sequence[str]], align: str = "") -> str:
    """Rows in columns. `align` holds one `<` or `>` per column; the default is `<`."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, index: int) -> str:
        gap = " " * (widths[index] - width(cell))
        return gap + cell if align[index : index + 1] == ">" else cell + gap

    return "\n".join("  ".join(pad(cell, index) for index, cell in enumerate(row)).rstrip() for row in rows)
