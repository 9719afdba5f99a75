"""The profilers' CSV files, as written or as a spreadsheet saved them again. Columns are found by name."""

from __future__ import annotations

import csv
import gzip
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from passgate.errors import InputError

MISSING = frozenset({"", "n/a", "na", "#n/a", "nan", "none", "null", "-"})
_HEADER_WITHIN = 50
_SAMPLED_ROWS = 500
_LONGEST_LINE = 1 << 20
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_SPACERS = re.compile(r"[\s']|%$")
_NO_DATA = re.compile(r"|```\w*|(grand )?total:?|合计|总计|[(\[]?(us|µs|units?|-)[)\]]?", re.IGNORECASE)

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the headings that it goes by."""


def squash(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower().replace("µ", "u").replace("μ", "u"))


def _decimal_mark(text: str) -> str | None:
    """The decimal mark that a number shows. `1,234` shows none."""
    last = max(".,", key=text.rfind)
    if last not in text:
        return None
    if _GROUPED[last].fullmatch(text):
        return None if text.count(last) == 1 else ".,".replace(last, "")
    return last


def _holds_no_data(row: list[str], header: list[str]) -> bool:
    """Empty rows, totals, units, code fences, and the header again where slices were joined."""
    first = next(filter(None, map(str.strip, row)), "")
    # An operator may be called Total, but then its row is a full one.
    if _NO_DATA.fullmatch(first) and (len(row) < len(header) or not all(map(str.strip, row))):
        return True
    return squash(row[0]) == header[0] and list(map(squash, row)) == header


class Table:
    """Iterating moves through the rows; the other methods read the current one."""

    def __init__(self, path: Path, file: TextIO, columns: Columns, required: Sequence[str]) -> None:
        self.path, self.line = path, 0
        self.ragged: list[int] = []
        self._row: list[str] = []
        lines = self._lines(file)
        self._delimiter, self._header, self._index = self._find_header(lines, columns, required)
        self._width = max((at + 1 for at, heading in enumerate(self._header) if heading), default=0)
        rows = self._rows(lines, self.line)
        self._sample = list(islice(rows, _SAMPLED_ROWS))
        self._all = chain(self._sample, rows)
        self._marks: dict[str, str | None] = {}

    def __iter__(self) -> Iterator[Table]:
        for self.line, self._row in self._all:  # noqa: B020
            yield self

    def __contains__(self, column: str) -> bool:
        return column in self._index

    def text(self, column: str) -> str:
        text = self._row[self._index[column]].strip() if column in self._index else ""
        return "" if text.lower() in MISSING else text

    def number(self, column: str) -> float | None:
        digits = self._digits(column)
        return float(digits) if digits else None

    def exact(self, column: str) -> Decimal | None:
        digits = self._digits(column)
        return Decimal(digits if float(digits) else 0) if digits else None

    def error(self, column: str, cause: str) -> InputError:
        return InputError(
            f"{self.path}, line {self.line}: the {column} {self.text(column)[:40]!r} {cause}. "
            "Use the file as the profiler wrote it, or export it again."
        )

    def _digits(self, column: str) -> str:
        text = self.text(column)
        if not text:
            return ""
        if column not in self._marks:
            self._marks[column] = self._column_mark(column)
        if self._marks[column] == "," or not text.replace(".", "", 1).isdecimal():
            text = self._ungroup(column, _SPACERS.sub("", text))
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not 0 <= value < 1e20:
            raise self.error(column, "is not a number from 0 to 1e20")
        return text

    def _column_mark(self, column: str) -> str | None:
        # By column, since a spreadsheet leaves the start times, which end in a tab, as text.
        marks = (_decimal_mark(row[self._index[column]].strip()) for _, row in self._sample)
        return next(filter(None, marks), None)

    def _ungroup(self, column: str, text: str) -> str:
        mark = _decimal_mark(text) or self._marks[column]
        if mark is None and "," in text and self._delimiter == ",":
            raise self.error(column, "is ambiguous: its comma may mark decimals or thousands")
        if mark == "," or (mark is None and "," in text):
            return text.replace(".", "").replace(",", ".")
        return text.replace(",", "")

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE or "\0" in line:
                raise InputError(f"{self.path} is not CSV text in UTF-8. Use the profiler's CSV, or save it as UTF-8.")
            yield line

    def _find_header(
        self, lines: Iterator[str], columns: Columns, required: Sequence[str]
    ) -> tuple[str, list[str], dict[str, int]]:
        ours = {squash(heading): column for column, headings in columns.items() for heading in headings}
        absent = list(required)
        for line in islice(lines, _HEADER_WITHIN):
            self.line += 1
            for delimiter in ",;\t|":
                cells = [squash(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
                index = {ours[cell]: at for at, cell in reversed(list(enumerate(cells))) if cell in ours}
                absent = min(absent, [column for column in required if column not in index], key=len)
                if not absent:
                    return delimiter, cells, index
        if not self.line:
            return ",", [], {}
        wanted = ", ".join(" or ".join(map(repr, columns[column])) for column in absent)
        raise InputError(
            f"{self.path} has no column {wanted}. Give a kernel_details.csv, an op_summary CSV or an OpBasicInfo.csv "
            "as the profiler wrote it, or its folder."
        )

    def _rows(self, lines: Iterator[str], above: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=False)
        last = above
        for row in reader:
            line, last = last + 1, above + reader.line_num
            if last > line and any(cell.count(self._delimiter) >= self._width - 1 for cell in row if "\n" in cell):
                raise InputError(f"{self.path}, line {line}: a quote is never closed. Export the profile again.")
            if _holds_no_data(row, self._header):
                continue
            # With a cell too few or too many, any value may be its neighbour's.
            if len(row) < self._width or any(map(str.strip, row[self._width :])):
                self.ragged.append(line)
            else:
                yield line, row


@contextmanager
def open_table(path: Path, columns: Columns, required: Sequence[str]) -> Iterator[Table]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield Table(path, file, columns, required)
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. Copy or export it again.") from error
