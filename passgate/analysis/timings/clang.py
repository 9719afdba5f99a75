"""The reader for clang's `-ftime-trace`: a JSON file for each compile.

Short events are left out of a trace, but its closing `Total` events hold them all, and count a recursion once.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from passgate.analysis.timings import _reports, _text
from passgate.analysis.timings._reports import Report, Row
from passgate.analysis.timings.llvm import is_no_pass
from passgate.analysis.timings.model import Ending, Problem, Timings
from passgate.analysis.timings.units import duration
from passgate.language import phrase, t

_BLOCK_CHARS = 1 << 20  # no event is longer
_START = re.compile(r'"traceEvents"\s*:\s*\[')
_OWN_START = b'{"traceEvents":[{"pid":'
_GAP = re.compile(r"[\s,]*")
_TOTAL = "Total "  # not a message
_LEGACY = "RunPass"  # the code generator's Passes have this one name, and their own as a detail
_STAGES = {"ExecuteCompiler", "Frontend", "Backend", "Optimizer", "CodeGenPasses", "OptModule", "OptFunction", "Source"}
_STAGES |= {"PerFunctionPasses", "PerModulePasses", "PerformPendingInstantiations", _LEGACY}
_SHORT_RUNS = phrase(
    "Short runs of the code generator's Passes are not in the trace, so their times may be too low. "
    "The listed ones take {} of {}. Add -ftime-trace-granularity=0."
)


def read(paths: Sequence[Path], _: Ending) -> Timings:
    timings = Timings(files=_text.files(paths), omits_quick_passes=True)
    reports: list[Report] = []
    legacy = Counter[str]()
    for path in timings.files:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            trace = _Trace(file)
            try:
                while trace.find_next():
                    reports += _report(trace.events(), legacy)
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
                timings.problems.append(Problem.cut(path, t("the trace's JSON stops short, or is damaged")))
    if legacy["listed"] < legacy["count"]:
        timings.caveats.append(t(_SHORT_RUNS, duration(legacy["listed_us"]), duration(legacy["us"])))
    way_on = t("Run with -ftime-trace, and name the .json file beside the object file. clang writes it as it exits.")
    return _reports.finished(timings, reports, _text.empty(paths, t("trace of clang's -ftime-trace"), way_on))


def move_traces(output: Path, logs: Path) -> None:
    """clang writes a trace beside its object file, where it would be taken for a part of the result."""
    for path in list(output.rglob("*.json")):
        if path.is_file():
            with path.open("rb") as file:
                is_trace = file.read(len(_OWN_START)) == _OWN_START
            if is_trace:
                (moved := logs / path.relative_to(output)).parent.mkdir(parents=True, exist_ok=True)
                path.replace(moved)


def _report(events: Iterator[dict[str, Any]], legacy: Counter[str]) -> Iterator[Report]:
    """Nothing for another program's trace. `legacy` sums how much of `RunPass` has events of its own."""
    totals, by_detail = Counter[str](), Counter[str]()
    for event in events:
        name = event.get("name", "") if event.get("ph") == "X" else ""
        if name == _LEGACY:
            by_detail[str(event["args"]["detail"])] += round(event["dur"])
            legacy["listed"] += 1
        elif name.startswith(_TOTAL) and "avg ms" in event.get("args", ()):
            totals[name.removeprefix(_TOTAL)] += round(event["dur"])
            legacy["count"] += event["args"]["count"] if name == _TOTAL + _LEGACY else 0
    if totals:
        passes = {name: us for name, us in by_detail.items() if not name.endswith("Pass Manager")}
        legacy.update(listed_us=min(by_detail.total(), totals[_LEGACY]), us=totals[_LEGACY])
        passes |= {name: us for name, us in totals.items() if _is_pass(name)}
        yield Report(rows=[Row(*each) for each in passes.items()], total_us=max(totals.values()))


def _is_pass(name: str) -> bool:
    return not (name in _STAGES or is_no_pass(name) or "AnalysisPass<" in name)


class _Trace:
    """Decodes one event at a time, since a trace may have hundreds of megabytes."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0

    def _read_on(self) -> bool:
        block = self._file.read(_BLOCK_CHARS)
        self._text, self._at = self._text[self._at :] + block, 0
        return bool(block)

    def find_next(self) -> bool:
        while not (start := _START.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - 100)
            if not self._read_on():
                return False
        self._at = start.end()
        return True

    def events(self) -> Iterator[dict[str, Any]]:
        decode, more = json.JSONDecoder().raw_decode, True
        while True:
            if more and len(self._text) - self._at < _BLOCK_CHARS:
                more = self._read_on()
            gap = _GAP.match(self._text, self._at)
            self._at = gap.end() if gap else self._at
            if self._text.startswith("]", self._at):
                return
            event, self._at = decode(self._text, self._at)
            yield event
