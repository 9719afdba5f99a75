"""What one run of a compiler wrote, read as a stream and freed of what names that run."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from passgate._util.globs import matcher

STDOUT = "stdout"
"""The file that stands for the standard output, where a compiler writes no other."""

_BLOCK_BYTES = 4 << 20
_FEW_WORDS_BYTES = 80
_STATUS = re.compile(rb"(?i)(?=.*(?:done|ok|success|finish|complet|pass))[^\d\n]*\n?")
_DURATION = re.compile(rb"(?<![\w.])\d+(?:\.\d+)? ?(?:ns|us|\xc2\xb5s|ms|s|secs?|seconds)\b")


@dataclass(frozen=True)
class Varying:
    """What differs between runs of one build, by the name of the file. It is left out of every comparison."""

    words: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Patterns whose first group is what comes before a word that varies."""
    lines: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The numbers of lines that vary, and have no word of their own to be known by."""
    any_order: Sequence[str] = ()
    """Files with the same lines in another order."""
    files: Sequence[str] = ()
    """Files that are left out whole."""
    numbers_in_names: bool = False
    notes: Sequence[str] = ()
    """All of that, for people."""


@dataclass(frozen=True)
class Selection:
    """Which part of the output counts, by the settings."""

    files: Sequence[str] = ()
    ignore: Sequence[str] = ()
    patterns: Sequence[str] = ()
    """Text that is left out of names and contents."""
    timing_lines: Sequence[str] = ()
    """Lines that are left out of the standard output."""

    def of(self, folder: Path) -> list[str]:
        wanted, ignored = matcher(self.files or ["."]).search, matcher(self.ignore).search
        names = (str(Path(top, name).relative_to(folder)) for top, _, each in os.walk(folder) for name in each)
        return sorted(name for name in names if wanted(name) and not (self.ignore and ignored(name)))


@dataclass(frozen=True)
class Written:
    folder: Path
    selection: Selection
    places: Mapping[str, str]
    """The paths that belong to this run or its build, each with the name to show in its place."""
    printed: bool = False
    """The folder holds the standard output."""

    @cached_property
    def _places(self) -> list[tuple[bytes, bytes]]:
        spellings = {each: name for path, name in self.places.items() for each in (path, os.path.realpath(path))}
        return [(os.fsencode(path), f"<{spellings[path]}>".encode()) for path in sorted(spellings, key=len)[::-1]]

    def _plain(self, data: bytes) -> bytes:
        for path, name in self._places:
            data = data.replace(path, name)
        for pattern in self.selection.patterns:
            data = re.sub(pattern.encode(), b"*", data, flags=re.MULTILINE)
        return data

    def names(self, varying: Varying) -> dict[str, Path]:
        """Names that come out the same, such as those of time-stamped folders, are numbered in their order."""
        found: dict[str, Path] = {}
        seen: dict[str, int] = {}
        for real in self.selection.of(self.folder):
            name = os.fsdecode(self._plain(os.fsencode(real)))
            name = re.sub(r"[0-9a-fA-F]*\d[0-9a-fA-F]*", "*", name) if varying.numbers_in_names else name
            seen[name] = seen.get(name, 0) + 1
            found[name if seen[name] == 1 else f"{name} #{seen[name]}"] = self.folder / real
        return {name: path for name, path in found.items() if name not in varying.files}

    def blocks(self, name: str, path: Path, varying: Varying) -> Iterator[bytes]:
        numbers, left_out = itertools.count(1), varying.lines.get(name)
        for block in _blocks(path):
            block = self._plain(block)
            if self.printed:
                timing = [re.compile(pattern).search for pattern in self.selection.timing_lines]
                lines = (line for line in block.splitlines(keepends=True) if line.strip())
                kept = (line for line in lines if not any(is_(line.decode(errors="replace")) for is_ in timing))
                block = _DURATION.sub(b"<time>", b"".join(kept))
            if left_out:
                block = b"".join(b"_\n" if next(numbers) in left_out else line for line in block.splitlines(True))
            for pattern in varying.words.get(name, ()):
                block = re.sub(pattern.encode("latin-1"), rb"\1_", block, flags=re.MULTILINE)
            yield block

    def lines(self, name: str, path: Path, varying: Varying) -> Iterator[bytes]:
        for block in self.blocks(name, path, varying):
            yield from block.splitlines(keepends=True)

    @cached_property
    def _known(self) -> dict[str, str]:
        return {}

    def digest(self, name: str, path: Path, varying: Varying) -> str:
        """A file is read again only if more of it is left out."""
        key = repr([path, varying.words.get(name), varying.lines.get(name), name in varying.any_order])
        if key not in self._known:
            self._known[key] = self._digest(name, path, varying)
        return self._known[key]

    def _digest(self, name: str, path: Path, varying: Varying) -> str:
        if name in varying.any_order:
            sums = (int.from_bytes(hashlib.sha256(line).digest()) for line in self.lines(name, path, varying))
            return f"{sum(sums) % (1 << 256):064x}"
        digest = hashlib.sha256()
        for block in self.blocks(name, path, varying):
            digest.update(block)
        return digest.hexdigest()

    def digests(self, varying: Varying) -> dict[str, str]:
        """None at all, if what is left says nothing of a result: empty files, or a printed word such as "Done"."""
        names = self.names(varying)
        if not any(self._says_something(name, path, varying) for name, path in names.items()):
            return {}
        return {name: self.digest(name, path, varying) for name, path in names.items()}

    def _says_something(self, name: str, path: Path, varying: Varying) -> bool:
        start = next(filter(None, self.blocks(name, path, varying)), b"")
        return bool(start) and not (self.printed and len(start) < _FEW_WORDS_BYTES and _STATUS.fullmatch(start))

    def size(self, varying: Varying) -> int:
        return sum(path.lstat().st_size for path in self.names(varying).values())


def _blocks(path: Path) -> Iterator[bytes]:
    """Each ends at the end of a line or, in a very long line, of a string: never within a path."""
    if path.is_symlink():
        yield os.fsencode(path.readlink())
    elif path.is_file():
        with path.open("rb") as file:
            rest = b""
            while block := file.read(_BLOCK_BYTES):
                end = block.rfind(b"\n") + 1 or max(block.rfind(b'"'), block.rfind(b"\0")) + 1 or len(block)
                end = end if len(block) == _BLOCK_BYTES else len(block)
                yield rest + block[:end]
                rest = block[end:]
            yield rest
