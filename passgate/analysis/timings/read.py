"""Reading timings with the reader that a target names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from passgate.analysis.timings import pypto, spirv_opt
from passgate.analysis.timings.model import Ending, Timings
from passgate.errors import InputError, near_miss

Reader = Callable[[Sequence[Path], Ending], Timings]

READERS: dict[str, Reader] = {"pypto": pypto.read, "spirv-opt": spirv_opt.read}


def read_timings(
    paths: Path | Sequence[Path], reader: str = "pypto", *, clean_exit: bool = False, last_pass: str | None = None
) -> Timings:
    """Read log files, each with its rotated siblings, and folders that hold them at any depth.

    A log that does not record its own end needs one of the last two arguments: `clean_exit` if the compiler was seen
    to exit with 0, or the `last_pass` that every function gets. Neither excuses a log that is seen to be cut.
    """
    if reader not in READERS:
        raise InputError(f"'{reader}' is not a timings reader.{near_miss(reader, READERS)} Known: {', '.join(READERS)}")
    given = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Name a log file, or the folder that holds the logs.")
    return READERS[reader](given, Ending(clean_exit, last_pass))
