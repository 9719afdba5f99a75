"""Which source files are the project's, and what their lines said when the profile was made."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from passgate.analysis.binaries.recorded_paths import RecordedPaths
from passgate.analysis.profile.origin import is_foreign_file

_LONGEST_LINE = 160
_LARGEST_FILE = 50_000_000
_PACKAGES = re.compile(r"/(?:site|dist)-packages/|/lib(?:64)?/python3[.\dt]*/")


class Sources:
    """The files on this machine. One that has changed since the time `recorded` gives no text."""

    def __init__(self, root: Path, recorded: float) -> None:
        self.root, self.recorded = root.resolve(), recorded
        self.changed: set[str] = set()
        """The sources, programs and libraries that were left out as newer than the profile."""
        self._lines: dict[str, list[bytes]] = {}

    def name(self, path: str) -> str | None:
        """How to show the file at a path that a compiler or interpreter recorded. None if it is not the project's."""
        path = os.path.normpath(path)
        return None if is_foreign_file(path) or _PACKAGES.search(path) else path.removeprefix(f"{self.root}/")

    def has(self, name: str) -> bool:
        return os.path.isfile(self.root / name)  # noqa: PTH113 (it never raises)

    def has_changed(self, path: Path) -> bool:
        if newer := path.stat().st_mtime > self.recorded:
            self.changed.add(str(path).removeprefix(f"{self.root}/"))
        return newer

    def read(self, name: str) -> bytes:
        path = self.root / name
        with suppress(OSError):
            if self.has(name) and path.stat().st_size < _LARGEST_FILE and not self.has_changed(path):
                return path.read_bytes()
        return b""

    def text(self, name: str, line: int) -> str:
        """One line, without its indentation or anything that a terminal would act on. Empty if it is not known."""
        if name not in self._lines:
            self._lines[name] = self.read(name).splitlines()
        text = " ".join(
            b"".join(self._lines[name][max(line, 1) - 1 : max(line, 0)]).decode("utf-8-sig", "replace").split()
        )
        shown = "".join("?" if unicodedata.category(each)[0] == "C" else each for each in text[:_LONGEST_LINE])
        return shown + "..." * (len(text) > _LONGEST_LINE)


class Snapshot(Sources):
    """The files of a repository as they were built. `copies` is where the build has installed some of them."""

    def __init__(self, root: Path, files: Collection[str], read: Callable[[str], bytes | None], copies: Path) -> None:
        super().__init__(root, float("inf"))
        self._files, self._read, self._copies = set(files), read, f"{copies.resolve()}/"
        self._paths = RecordedPaths(root, files, files)
        self._names: dict[str, str | None] = {}

    def name(self, path: str) -> str | None:
        if path not in self._names:
            real = os.path.realpath(path) if path.startswith("/") else path
            own = real.removeprefix(f"{self.root}/")
            # A crate's src/lib.rs, or a package's utils.py, is not the project's file of that name.
            could_be = real.startswith(self._copies) or super().name(path)
            self._names[path] = own if own in self._files else self._paths.source_of(path) if could_be else None
        return self._names[path]

    def has(self, name: str) -> bool:
        return name in self._files

    def read(self, name: str) -> bytes:
        return (self._read(name) or b"") if self.has(name) else super().read(name)
