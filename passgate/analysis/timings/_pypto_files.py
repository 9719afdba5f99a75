"""Which files make up a PyPTO log, and which of them one process wrote."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# r0.1.1 puts a dash before the time stamp, later versions an underscore.
_ROTATED = re.compile(r"pypto-log-(\d+)[-_](\d+)\.log", re.IGNORECASE)
_OUTPUT_FOLDER = re.compile(r"output_\d{8}_\d{6}.*")
_TEXT_SUFFIXES = (".log", ".txt", ".out")


@dataclass(frozen=True)
class Series:
    """Files to be read one after another. With a pid they are rotated files, perhaps of several holders of it."""

    pid: int | None
    files: tuple[Path, ...]


def is_rotated(path: Path) -> bool:
    return _ROTATED.fullmatch(path.name) is not None


def files_under(folder: Path) -> list[Path]:
    """The kind of each entry comes with the listing, which saves two system calls a file."""
    found: list[Path] = []
    with suppress(PermissionError, FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                found += files_under(folder / entry.name)
            elif entry.name.lower().endswith(_TEXT_SUFFIXES) and entry.is_file():
                found.append(folder / entry.name)
    return found


def with_siblings(path: Path) -> Iterator[Path]:
    yield path
    if own := _ROTATED.fullmatch(path.name):
        for other in path.parent.iterdir():
            if (match := _ROTATED.fullmatch(other.name)) and match[1] == own[1] and other.is_file():
                yield other


def _place(path: Path, real_folder: str) -> tuple[tuple[object, int | None], int]:
    """The series that a file belongs to, and its rank there."""
    if match := _ROTATED.fullmatch(path.name):
        return (real_folder, int(match[1])), int(match[2])
    real = path.absolute()
    # r0.1.x gives each Pass a file of its own, in numbered folders under the process's output folder.
    if real.parent.name.startswith("Pass_") or real.name == "run.log":
        for folder in real.parents:
            if _OUTPUT_FOLDER.fullmatch(folder.name):
                return (folder, None), 0
    return (real, None), 0


def into_series(paths: Iterable[Path]) -> list[Series]:
    resolved = cache(os.path.realpath)  # many files share a folder
    unique = {}
    for path in paths:
        folder = resolved(os.path.dirname(path))  # noqa: PTH120
        unique[resolved(path) if path.is_symlink() else f"{folder}/{path.name}"] = path.parts, path, folder
    ranked: dict[tuple[object, int | None], list[tuple[int, Path]]] = defaultdict(list)
    for _, path, folder in sorted(unique.values()):
        key, rank = _place(path, folder)
        ranked[key].append((rank, path))
    return [Series(pid, tuple(path for _, path in sorted(files))) for (_, pid), files in ranked.items()]
