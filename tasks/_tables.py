"""Tables for spreadsheets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    def as_text(value: Any) -> Any:  # a spreadsheet would take these for formulas
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    pandas.DataFrame(list(rows)).map(as_text).to_csv(path, index=False, errors="replace")
