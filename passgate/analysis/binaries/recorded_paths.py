"""Which file of a repository a compiler meant by a path. It may have run in a folder that has gone since."""

from __future__ import annotations

import filecmp
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path


class RecordedPaths:
    def __init__(self, root: Path, files: Iterable[str], wanted: Collection[str]) -> None:
        """Only namesakes of the `wanted` files are told apart."""
        names = {name.rpartition("/")[2] for name in wanted}
        self._root = root.resolve()
        self._namesakes: dict[str, list[str]] = defaultdict(list)
        for file in files:
            if (name := file.rpartition("/")[2]) in names:
                self._namesakes[name].append(file)

    def source_of(self, recorded: str) -> str | None:
        """None for a file from elsewhere, and where two files fit equally well."""
        files = self._namesakes.get(recorded.rpartition("/")[2])
        if not files:
            return None
        path = Path(recorded)
        exists = path.is_absolute() and os.path.isfile(path)  # noqa: PTH113 (it never raises)
        if exists and (same := [file for file in files if self._root / file == path.resolve()]):
            return same[0]
        ending = "/" + "/".join(part for part in os.path.normpath(recorded).split("/") if part not in ("", ".."))
        if exists:  # a copy, or the file of another checkout; a system header has no more than its name in common
            copies = [file for file in files if filecmp.cmp(path, self._root / file, shallow=False)]
            if len(copies) == 1:
                return copies[0]
            files = [file for file in files if "/" in file or file in copies]
        longest = max((file for file in files if ending.endswith(f"/{file}")), key=len, default=None)
        # Before DWARF 5, a path is relative to a folder that the line table does not name.
        longer = [] if path.is_absolute() else [file for file in files if file.endswith(ending)]
        fitting = [*longer, *filter(None, [longest])]
        return fitting[0] if len(fitting) == 1 else None
