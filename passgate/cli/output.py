"""What a command prints: one JSON object or text on stdout, progress on stderr."""

from __future__ import annotations

import argparse
import json
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from passgate.masking.mask import shown

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from users' files may hold escape sequences, which a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def emit(args: argparse.Namespace, data: Mapping[str, Any], text: str) -> None:
    """Print a command's result, as `data` with --json and as `text` without."""
    print(json.dumps(shown(data), allow_nan=False, indent=2) if args.json else printable(shown(text)), flush=True)


def say(text: str) -> None:
    print(printable(shown(text)), file=sys.stderr, flush=True)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def table(rows: Sequence[Sequence[str]], align: str = "") -> str:
    """Rows in columns. `align` holds one `<` or `>` per column; the default is `<`."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, index: int) -> str:
        gap = " " * (widths[index] - _width(cell))
        return gap + cell if align[index : index + 1] == ">" else cell + gap

    return "\n".join("  ".join(pad(cell, index) for index, cell in enumerate(row)).rstrip() for row in rows)
