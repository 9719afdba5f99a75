"""Reading timings with the reader that a target names, or that a log's own words point to."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from passgate.analysis.timings import _text, pypto
from passgate.analysis.timings._pypto_files import is_rotated
from passgate.analysis.timings.model import Ending, Timings
from passgate.errors import InputError, near_miss
from passgate.language import listed, t

if TYPE_CHECKING:
    from passgate.analysis.timings import regex

READERS = ("pypto", "llvm", "spirv-opt", "mlir", "gcc", "clang", "rustc", "regex")
"""Each is a module here, which is imported only when it is used."""

# In lower case: each begins with a literal, which is searched for far faster than with IGNORECASE.
_SIGNS = {
    "pypto": re.compile(rb"runtime of pass \S+ for program"),
    "llvm": re.compile(rb"pass execution timing report"),
    "spirv-opt": re.compile(rb"pass name\s+cpu time\s+wall time"),
    "mlir": re.compile(rb" execution time report \.\.\."),
    "gcc": re.compile(rb"time(?: variable\s+(?:usr|wall)|s \(seconds\)\r?\n)"),
    "clang": re.compile(rb'"(?:traceevents":\[\{"pid":\d+,"tid"|total executecompiler")'),
    "rustc": re.compile(rb'time: +(?:\d+\.\d{3}; rss|\{"pass":)'),
}
_TIMING_LINES = {  # not a message
    "pypto": [r"\] PYPTO\(\d+\):"],
    "llvm": [r"\d\.\d{4} +\( *[\d.]+%\)", r"===-{20}", "(?i)timing report", "Total Execution Time", "-- ?Name ?--"],
    "spirv-opt": [r"(?i)PASS name\s+CPU time", r"(?:\s+\d+\.\d\d){4}"],
    "mlir": [r"\d\.\d{4} +\( *-?[\d.]+%\)", r"===-{20}", "Execution time report", "Total Execution Time", "--Name--"],
    "gcc": [r"^Time variable ", r":\s*\d+\.\d\d \([ \d]{3}%\)", r"^ TOTAL +:"],
    "rustc": [r'^time: +(?:\d+\.\d{3}|\{"pass":)'],
}
_BLOCK_BYTES = 1 << 20
_OVERLAP_BYTES = 256


def read_timings(
    paths: Path | Sequence[Path],
    reader: str = "pypto",
    *,
    clean_exit: bool = False,
    last_pass: str | None = None,
    patterns: regex.Patterns | None = None,
) -> Timings:
    """Read log files, each with its rotated siblings, and folders that hold them at any depth.

    A log that does not record its own end needs `clean_exit`, if the compiler was seen to exit with 0, or the
    `last_pass` that every function gets. Neither excuses a log that is seen to be cut. The regex reader needs
    `patterns`, from `regex.patterns`.
    """
    if reader not in READERS:
        cause = t("'{}' is not a timings reader.", reader) + near_miss(reader, READERS)
        raise InputError(t("{} Known: {}", cause, listed(READERS)))
    given, ending = _existing(paths), Ending(clean_exit, last_pass)
    if reader == "regex":
        from passgate.analysis.timings import regex

        return regex.read(given, ending, patterns or regex.patterns(None))
    timings: Timings = importlib.import_module(f"{__package__}.{reader.replace('-', '_')}").read(given, ending)
    return timings


def read_any(paths: Sequence[Path], reader: str | None, settings: Sequence[str | None], ending: Ending) -> Timings:
    """Without a reader, the regex reader's `settings` choose it, or else the log's own words."""
    if any(settings) and reader not in (None, "regex"):
        raise InputError(t("--reader {} takes no --pattern, --unit or --ops-pattern. Leave one of them out.", reader))
    reader = reader or ("regex" if any(settings) else recognise(paths))
    if reader == "pypto":
        return pypto.read(_existing(paths), ending, is_named=True)
    from passgate.analysis.timings import regex

    patterns = regex.patterns(*settings) if reader == "regex" else None
    timings = read_timings(paths, reader or "pypto", **asdict(ending), patterns=patterns)
    if not reader and not timings.executions:
        timings.caveats.append(t("No known format was recognised. For another compiler, give --reader or --pattern."))
    return timings


def timing_lines(reader: str, pattern: str | None) -> list[str]:
    """Patterns for the lines of that format, which are no part of what a compiler prints as its result."""
    return _TIMING_LINES.get(reader) or [pattern or "(?!)"]


def recognise(paths: Path | Sequence[Path]) -> str | None:
    """The reader whose words come first in these logs. A pipe is not looked into, since it can be read only once."""
    given = _existing(paths)
    if any(is_rotated(file) for path in given for file in (path.rglob("*") if path.is_dir() else [path])):
        return "pypto"
    return next(filter(None, (_first_sign(file) for file in _text.files(given) if file.is_file())), None)


def _first_sign(path: Path) -> str | None:
    with path.open("rb") as file:
        text = b""
        while block := file.read(_BLOCK_BYTES):
            text = text[-_OVERLAP_BYTES:] + block.lower().replace("\xa0".encode(), b" ")
            if found := [(match.start(), name) for name, sign in _SIGNS.items() if (match := sign.search(text))]:
                return min(found)[1]
    return None


def _existing(paths: Path | Sequence[Path]) -> list[Path]:
    given = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    for path in given:
        if not path.exists():
            raise InputError(t("{}: no such file or folder. Name a log file, or the folder that holds the logs.", path))
    return given
