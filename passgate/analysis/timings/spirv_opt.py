"""The reader for `spirv-opt --time-report`: a heading for each module, then a row as each Pass ends."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from passgate.analysis.prefixes import Prefixes
from passgate.analysis.timings import _text
from passgate.analysis.timings.model import Ending, Execution, Problem, Timings
from passgate.language import t

_RESOLUTION_US = 10_000
_HEADING = re.compile(r"PASS name\s+CPU time\s+WALL time", re.IGNORECASE)

# After the name: CPU, wall, user and system time, then perhaps two counts of memory.
_TIME = r"(?:\d{1,12}\.\d\d|Failed)"
_ROW = re.compile(rf"\s*+(\S++)\s++{_TIME}\s++({_TIME})\s++{_TIME}\s++{_TIME}(?:\s++(?:-?\d++|Failed)){{0,2}}\s*")
_ROW_BEGUN = re.compile(r"(?=.{30}) *+[a-z][\w=-]*+ {4,}\d++\.\d\d\b")
_ERROR = re.compile(r"error: line \d+: ")


def read(paths: Sequence[Path], ending: Ending) -> Timings:
    timings = Timings(files=_text.files(paths), resolution_us=_RESOLUTION_US)
    modules = 0
    for path in timings.files:
        known = len(timings.problems)
        tables = _tables(path, timings)
        for rows in tables:
            modules += 1
            timings.executions.extend(Execution(name, _text.numbered("module", modules), us) for name, us in rows)
        if any(tables) and len(timings.problems) == known:
            _text.judge_end(path, [[name for name, _ in rows] for rows in tables], t("module"), ending, timings)
    if not timings.executions and not timings.problems:
        way_on = t("Give spirv-opt some Passes and --time-report, and keep its stderr.")
        timings.problems.append(_text.empty(paths, t("row of a spirv-opt time report"), way_on))
    return timings


def _tables(path: Path, timings: Timings) -> list[list[tuple[str, int]]]:
    tables: list[list[tuple[str, int]]] = []
    latest: dict[str, list[tuple[str, int]]] = {}  # by stream
    found: dict[str, Problem] = {}  # the first of each kind
    split = Prefixes().split
    for number, whole in enumerate(_text.lines(path, timings.steps), 1):
        stream, line = split(whole)
        where = f"{path}:{number}"
        if _HEADING.search(line):
            latest[stream] = []
            tables.append(latest[stream])
        elif row := _ROW.fullmatch(line):
            if stream not in latest:
                way_on = t("Keep all of spirv-opt's stderr.")
                found.setdefault("lost", Problem.lost(where, t("a row comes before any heading"), way_on))
            elif row[2] == "Failed":
                message = t("{}: spirv-opt could not read the clock for {}. Run the workload again.", where, row[1])
                found.setdefault("lost", Problem("lost", message, row[1]))
            else:
                latest[stream].append((row[1], round(float(row[2]) * 1e6)))
        elif _ERROR.match(line):  # a Pass that fails still gets its row
            found.setdefault("failed", Problem.failed(where, line.strip()))
        elif stream in latest and _ROW_BEGUN.match(line):
            found.setdefault("cut", Problem.cut(where, t("this row stops short, or other output broke into it")))
    timings.problems.extend(found.values())
    return tables
