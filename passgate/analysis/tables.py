"""Tables for spreadsheets."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path


def write_csv(
    path: Path,
    header: Iterable[str],
    rows: Iterable[Iterable[object]],
    *,
    encoding: str = "utf-8",
    line_end: str = "\r\n",
) -> None:
    """None is an empty cell, and text stays text."""
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator=line_end)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def write_records(path: Path, records: Sequence[Mapping[str, object]]) -> None:
    """A run's evidence: a column for each key, empty where a record has no value or NaN."""
    header = list(dict.fromkeys(key for record in records for key in record))
    write_csv(path, header, ([_known(record.get(key)) for key in header] for record in records), line_end="\n")


def _known(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value


def _cell(value: object) -> object:
    """A spreadsheet would run a name that begins like a formula."""
    if not isinstance(value, str):
        return value
    return f"'{value}" if value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@")) else value
