"""The profilers' CSV files, as written or as a spreadsheet saved them again. Columns are found by name.

`csv` splits the rows, since `pandas.read_csv` pads a short row and keeps no line numbers.
"""

from __future__ import annotations

import csv
import functools
import gzip
import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas

from passgate.errors import InputError
from passgate.language import joined, listed, sentences, t, translated

MISSING = frozenset({"", "n/a", "na", "#n/a", "nan", "none", "null", "-"})
_HEADER_WITHIN = 50
_ROWS_AT_ONCE = 4000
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


@functools.lru_cache(1 << 14)
def _text(cell: str) -> str:
    return "" if cell.strip().lower() in MISSING else cell.strip()


class Table:
    """Iterating gives the rows in parts: frames of text, indexed by line. What is missing is empty."""

    def __init__(self, path: Path, file: TextIO, columns: Columns, required: Sequence[str], way_on: str) -> None:
        self.path, self._columns = path, columns
        self.ragged: list[int] = []
        lines = self._lines(file)
        above, self._delimiter, self._header, self.found = self._find_header(lines, required, way_on)
        self._width = max((at + 1 for at, heading in enumerate(self._header) if heading), default=0)
        self._all = self._rows(lines, above)
        self._marks: dict[str, str | None] = {}

    def __iter__(self) -> Iterator[pandas.DataFrame]:
        while True:
            rows = dict(islice(self._all, _ROWS_AT_ONCE))
            cells = {column: [_text(row[at]) for row in rows.values()] for column, at in self.found.items()}
            yield pandas.DataFrame(dict.fromkeys(self._columns, "") | cells, list(rows), dtype=object)
            if len(rows) < _ROWS_AT_ONCE:
                return

    def numbers(self, cells: pandas.Series[str], parse: Callable[[str], float] = float) -> pandas.Series[Any]:
        """NaN for an empty cell. `parse` takes plain digits, and may raise a ValueError that says what is wrong."""
        texts, values = list(filter(None, cells.unique())), {"": math.nan}
        # By column, since a spreadsheet leaves the start times, which end in a tab, as text.
        column = str(cells.name)
        mark = self._marks[column] = self._marks.get(column) or next(filter(None, map(_decimal_mark, texts)), None)
        for text in texts:
            try:
                values[text] = parse(self._digits(text, mark))
            except ValueError as cause:
                where = t("{}, line {}", self.path, (cells == text).idxmax())
                fault = t("{}: the {} {!r} {}.", where, translated(column), text[:40], cause)
                raise InputError(t("{} Use the file as the profiler wrote it, or export it again.", fault)) from None
        return pandas.Series([values[text] for text in cells.tolist()], cells.index, dtype=None if texts else float)

    def _digits(self, text: str, mark: str | None) -> str:
        if mark == "," or not text.replace(".", "", 1).isdecimal():
            text = _SPACERS.sub("", text)
            mark = _decimal_mark(text) or mark
            if mark is None and "," in text and self._delimiter == ",":
                raise ValueError(t("is ambiguous: its comma may mark decimals or thousands"))
            is_decimal = mark == "," or (mark is None and "," in text)
            text = text.replace(".", "").replace(",", ".") if is_decimal else text.replace(",", "")
        with suppress(ValueError):
            if 0 <= float(text) < 1e20:
                return text
        raise ValueError(t("is not a number from 0 to 1e20"))

    def left_out(self, untimed: Sequence[int] = ()) -> Iterator[str]:
        """A sentence on the ragged rows, and one on those that lack a time."""
        causes = {t("more or fewer cells than the header"): self.ragged, t("no start time or duration"): untimed}
        for cause, lines in causes.items():
            if lines:
                where = t("{} lines from line {} on have", len(lines), lines[0])
                fault = t("{}: {} {}", self.path.name, where if lines[1:] else t("line {} has", lines[0]), cause)
                yield t("{}, so the figures leave that work out. Export the profile again.", fault)

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE or "\0" in line:
                raise InputError(t("{} is not CSV text in UTF-8. Use the profiler's CSV, or save as UTF-8.", self.path))
            yield line

    def _find_header(
        self, lines: Iterator[str], required: Sequence[str], way_on: str
    ) -> tuple[int, str, list[str], dict[str, int]]:
        ours = {squash(heading): column for column, headings in self._columns.items() for heading in headings}
        absent, number = list(required), 0
        for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
            for delimiter in ",;\t|":
                cells = [squash(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
                index = {ours[cell]: at for at, cell in reversed(list(enumerate(cells))) if cell in ours}
                absent = min(absent, [column for column in required if column not in index], key=len)
                if not absent:
                    return number, delimiter, cells, index
        if not number:
            return 0, ",", [], {}
        wanted = listed(joined(map(repr, self._columns[column]), " or ", " 或 ") for column in absent)
        raise InputError(sentences([t("{} has no column {}.", self.path, wanted), way_on]))

    def _rows(self, lines: Iterator[str], above: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=False)
        last = above
        for row in reader:
            line, last = last + 1, above + reader.line_num
            if last > line and any(cell.count(self._delimiter) >= self._width - 1 for cell in row if "\n" in cell):
                raise InputError(t("{}, line {}: a quote is never closed. Export the profile again.", self.path, line))
            if _holds_no_data(row, self._header):
                continue
            # With a cell too few or too many, any value may be its neighbour's.
            if len(row) < self._width or any(map(str.strip, row[self._width :])):
                self.ragged.append(line)
            else:
                yield line, row


@contextmanager
def open_table(path: Path, columns: Columns, required: Sequence[str], given: bool = True) -> Iterator[Table]:
    """A table that is not `given` by the user lies beside one that is."""
    way_on = t("Give a kernel_details, op_summary or OpBasicInfo CSV as the profiler wrote it, or its folder.")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield Table(path, file, columns, required, way_on if given else "")
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(t("{} cannot be read: {}. Copy or export it again.", path, error)) from error
