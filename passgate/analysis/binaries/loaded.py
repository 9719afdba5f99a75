"""Which programs and libraries a process really loaded, by the dynamic loader's own account.

Looking at /proc/PID/maps would miss a short process, and any that it starts.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.binaries.elf import build_id, is_static

_LINE = re.compile(rb"^\s*\d+:\s+(?:calling init|initialize program): (.+)$", re.MULTILINE)


def tracing(folder: Path) -> dict[str, str]:
    """Variables that make glibc's loader write its account into the folder, a file for each process."""
    return {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(folder / "ld")}


def read_loaded(folder: Path, cwd: Path, search_path: str) -> list[Path]:
    """The files that were loaded and still exist. A program is named as it was called, so it is looked up."""
    names = {os.fsdecode(name) for log in folder.glob("ld.*") for name in _LINE.findall(log.read_bytes())}
    found = (cwd / name if "/" in name else shutil.which(name, path=search_path) for name in names)
    return sorted({Path(path) for path in found if path and Path(path).is_file()})


@dataclass(frozen=True)
class Match:
    """What a process loaded, against what was built."""

    used: list[str]
    """The built files that it loaded."""
    foreign_copies: list[Path]
    """Files that it loaded which have a built file's name and other bytes."""
    observable: bool
    """False if the loader could not have told: there is no built binary, or one is linked statically."""


def match(
    loaded: Iterable[Path], install: Path, built: Mapping[str, str], digest: Callable[[Path], str | None]
) -> Match:
    """`built` gives the digest of each binary, by its name under `install`.

    A copy is as good if it has the same bytes or the same build id: Paddle's packaging rewrites its search path.
    """
    by_digest = {value: name for name, value in built.items()}
    names = {Path(name).name for name in built}

    def original(path: Path) -> str | None:
        if name := by_digest.get(digest(path) or ""):
            return name
        link = build_id(path)
        return next((name for name in built if link and link == build_id(install / name)), None)

    namesakes = {path: original(path) for path in loaded if {path.name, path.resolve().name} & names}
    return Match(
        used=sorted(set(filter(None, namesakes.values()))),
        foreign_copies=[path for path, name in namesakes.items() if not name],
        observable=bool(built) and not any(is_static(install / name) for name in built),
    )
