"""The reader for any other compiler: the user's regular expressions say what its lines look like."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from sys import intern
from typing import NamedTuple

from passgate.analysis.patterns import compile_setting
from passgate.analysis.prefixes import Prefixes
from passgate.analysis.timings import _text
from passgate.analysis.timings.model import Ending, Execution, Problem, StepTimer, Timings
from passgate.analysis.timings.units import UNITS
from passgate.errors import InputError
from passgate.language import listed, t

_MICROSECONDS = {  # not a message
    word: Decimal(us)
    for us, words in (
        ("0.001", "ns nsec nanosecond nanoseconds"),
        ("1", "us \u03bcs usec microsecond microseconds"),
        ("1e3", "ms msec millisecond milliseconds"),
        ("1e6", "s sec secs second seconds"),
        ("6e7", "min minute minutes"),
    )
    for word in words.split()
}
_TIME = re.compile(r"(?:\d{1,18}(?:\.\d{0,24})?|\.\d{1,24})(?:[eE][-+]?\d{1,2})?")
_COUNT = re.compile(r"\d{1,18}|\d{1,3}(?:,\d{3}){1,5}")


@dataclass(frozen=True)
class Patterns:
    timing: re.Pattern[str]
    unit: str | None
    """For lines that name none."""
    ops: re.Pattern[str] | None


def patterns(pattern: str | None, unit: str | None = None, ops_pattern: str | None = None) -> Patterns:
    """Check the three settings. A mistake raises InputError."""
    if not pattern:
        example = r"'(?P<name>\S+) took (?P<time>\S+) (?P<unit>\w+)'"
        raise InputError(t("The regex reader needs timings.pattern (--pattern), such as {}.", example))
    timing = compile_setting("timings.pattern (--pattern)", pattern, ("name", "time"), ("unit", "function", "ops"))
    ops = (
        compile_setting("timings.ops_pattern (--ops-pattern)", ops_pattern, ("ops",), ("function",))
        if ops_pattern
        else None
    )
    if unit and unit.casefold() not in _MICROSECONDS:
        raise InputError(t("timings.unit (--unit) is '{}'. Give one of {}.", unit, listed(UNITS)))
    if not unit and "unit" not in timing.groupindex:
        way_on = t("Set timings.unit (--unit) to one of {}, or add (?P<unit>...).", listed(UNITS))
        raise InputError(t("The times have no unit. {}", way_on))
    if ops and "function" in ops.groupindex and "function" not in timing.groupindex:
        cause = t("timings.ops_pattern (--ops-pattern) names a function, and timings.pattern does not.")
        raise InputError(t("{} Give (?P<function>...) in both, or leave it out of the first.", cause))
    return Patterns(timing, unit, ops)


class _Row(NamedTuple):
    name: str
    function: str | None
    us: int


@dataclass
class _File:
    rows: list[_Row] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    """The first count of each named function: later ones are of what the Passes made of it."""
    counts: list[tuple[int, int]] = field(default_factory=list)
    """For each count that names no function: how many rows came before it, and the count."""
    timers: list[StepTimer] = field(default_factory=list)
    step_us: Decimal | None = None
    torn: bool = False


def read(paths: Sequence[Path], ending: Ending, wanted: Patterns) -> Timings:
    found = _text.files(paths)
    files = [(path, file) for path in found for file in _scan(path, wanted)]
    # The finest step, because a log may drop trailing zeros, or give long times in a larger unit.
    step_us = min((file.step_us for _, file in files if file.step_us), default=1)
    timings = Timings(files=found, resolution_us=max(1, round(step_us)))
    modules = 0
    for path, file in files:
        for function, ops in file.sizes.items():
            timings.functions.setdefault(function, ops)
        executions, modules = _place(file, modules, timings.functions)
        timings.executions.extend(executions)
        timings.steps.extend(file.timers)
        if file.torn and not ending.clean_exit:
            timings.problems.append(Problem.cut(path, t("its last time has nothing after it, and may lack digits")))
        elif executions:
            passes: dict[str, list[str]] = defaultdict(list)
            for execution in executions:
                passes[execution.function].append(execution.name)
            _text.judge_end(path, list(passes.values()), t("function"), ending, timings)
    if not timings.executions:
        way_on = t("Check timings.pattern (--pattern) against the log, and that the compiler's timing is switched on.")
        timings.problems.append(_text.empty(paths, t("line that matches '{}'", wanted.timing.pattern), way_on))
    elif wanted.ops and not timings.functions:
        timings.caveats.append(t("No line matches '{}', so there is no op count.", wanted.ops.pattern))
    return timings


def _scan(path: Path, wanted: Patterns) -> list[_File]:
    """The file as a whole, or each of its streams if they are compiles of their own."""
    whole, streams = _File(), defaultdict[str, _File](_File)
    split = Prefixes().split
    # Only a pattern that looks at a line's start can match without the prefix where it does not with it.
    anchored = any(re.search(r"(?<!\[)\^|\\A|\(\?<!", each.pattern) for each in (wanted.timing, wanted.ops) if each)
    for number, line in enumerate(_text.lines(path, whole.timers), 1):
        bare = line.rstrip("\n")
        if not (anchored or wanted.timing.search(bare) or (wanted.ops and wanted.ops.search(bare))):
            continue
        stream, text = split(bare)
        size = _search(wanted.ops, text, bare) if wanted.ops else None
        timing = _search(wanted.timing, text, bare)
        if size or timing:
            try:
                for file in (whole, streams[stream]) if stream else (whole,):
                    _note(file, size, timing, wanted.unit, line != bare)
            except InputError as error:
                raise InputError(f"{path}:{number}: " + str(error)) from None
    # Ranks begin with the same Pass. Rows that the compiler itself numbers look like streams too, but do not.
    apart = [file for file in streams.values() if file.rows]
    if len({file.rows[0].name for file in apart}) != 1 or _entries(apart) != _entries([whole]):
        return [whole]
    apart[0].timers = whole.timers
    return apart


def _entries(files: Sequence[_File]) -> tuple[int, int, set[str]]:
    sized = {function for file in files for function in file.sizes}
    return sum(len(file.rows) for file in files), sum(len(file.counts) for file in files), sized


def _search(pattern: re.Pattern[str], text: str, line: str) -> re.Match[str] | None:
    """In the text after the prefix, unless the pattern was written for what looks like one, as in `fold | 12 ms`."""
    whole = pattern.search(line)
    if not (prefix := len(line) - len(text)):
        return whole
    if whole and "name" in pattern.groupindex and whole.end("name") <= prefix <= whole.start("time"):
        return whole
    return pattern.search(text) or whole


def _note(file: _File, size: re.Match[str] | None, timing: re.Match[str] | None, unit: str | None, ended: bool) -> None:
    if size and size["ops"]:
        _note_count(file, size)
    if timing and timing["name"] and timing["time"]:
        # A count on every line of a log without functions would otherwise begin a module each time.
        if timing.groupdict().get("ops") and (_function(timing) or not file.counts):
            _note_count(file, timing)
        _note_time(file, timing, unit)
        file.torn = not ended and timing.end("time") == len(timing.string)


def _function(match: re.Match[str]) -> str | None:
    return intern((match.groupdict().get("function") or "").strip()) or None


def _note_count(file: _File, match: re.Match[str]) -> None:
    if not _COUNT.fullmatch(text := match["ops"].strip()):
        raise InputError(t("'{}' is not an op count. Have (?P<ops>...) take a whole number alone.", text))
    ops = int(text.replace(",", ""))
    if function := _function(match):
        file.sizes.setdefault(function, ops)
    else:
        file.counts.append((len(file.rows), ops))


def _note_time(file: _File, match: re.Match[str], usual_unit: str | None) -> None:
    if not _TIME.fullmatch(text := match["time"].strip()) or Decimal(text) > 10**18:
        raise InputError(t("'{}' is not a time. Have (?P<time>...) take a number alone, with no commas.", text))
    unit = (match.groupdict().get("unit") or usual_unit or "").strip()
    if not (scale := _MICROSECONDS.get(unit.casefold())):
        way_on = t("Have (?P<unit>...) take one of {}, or set timings.unit.", listed(UNITS))
        raise InputError(t("'{}' is not a unit of time. {}", unit, way_on))
    time = Decimal(text)
    step_us = scale.scaleb(int(time.as_tuple().exponent))
    file.step_us = min(file.step_us or step_us, step_us)
    file.rows.append(_Row(intern(match["name"].strip()), _function(match), round(time * scale)))


def _place(file: _File, modules: int, sizes: dict[str, int]) -> tuple[list[Execution], int]:
    """Give each row its function, and each nameless count to the rows that it heads, or in some logs closes.

    `modules` is how many nameless functions there have been. The new number is returned.
    """
    places = [place for place, _ in file.counts]
    closing = bool(places) and places[0] > 0 and places[-1] == len(file.rows)
    borders = places[:-1] if closing else places[1:]
    labels: dict[int, str] = {}
    executions = []
    for index, row in enumerate(file.rows):
        part = bisect_right(borders, index)
        if not row.function and part not in labels:
            labels[part] = _text.numbered("module", modules + len(labels) + 1)
        executions.append(Execution(row.name, row.function or labels[part], row.us))
    for part, (place, ops) in enumerate(file.counts):
        nearest = place - 1 if closing else place
        if nearest < len(executions) and bisect_right(borders, nearest) == part:
            sizes.setdefault(executions[nearest].function, ops)
    return executions, modules + len(labels)
