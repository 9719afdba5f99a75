"""What git says is in a working tree and its submodules. It is parsed only when it has changed."""

from __future__ import annotations

import hashlib
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from passgate._util.files import read_start
from passgate.engine.source.git import SUBMODULE, fields, git_folders, start

_UNTRACKED = b"?"
_SHA256 = b"extensions.objectformat\nsha256\0"
_FIRST_TRACKED = re.compile(rb"\0[^?]")
_MOST_TO_SEARCH_FOR = 20
_MOST_ATTRIBUTES_BYTES = 1 << 20
_CONVERTING = re.compile(rb"core\.(?:autocrlf|eol|filemode|symlinks|attributesfile)\b|filter\.")


class Listing:
    """Git begins at once, so that the caller can do something else until it calls `wait`."""

    def __init__(self, root: Path, tracked: bytes | None = None) -> None:
        """`tracked` is an earlier listing's, if the root's index has not changed since."""
        self.root, self._tracked = root, tracked
        self._output: dict[bytes, bytes] = {}
        self._uses_sha256: dict[bytes, bool] = {}
        self._rules = hashlib.sha256()
        self._asked = self._ask(b"", staged=tracked is None)

    def _ask(self, prefix: bytes, *, staged: bool = True) -> tuple[Callable[[], bytes], Callable[[], bytes]]:
        folder = self.root / os.fsdecode(prefix)
        files = start(folder, "ls-files", "-z", "-v", "--others", "--exclude-standard", *["--stage"] * staged)
        return files, start(folder, "config", "--list", "-z")

    def wait(self) -> Listing:
        files, config = self._asked
        self._take(b"", lambda: files() + (self._tracked or b""), config)
        return self

    @property
    def tracked(self) -> bytes:
        """What the root's index gave, which git prints after the untracked files."""
        first = _FIRST_TRACKED.search(output := b"\0" + self._output[b""])
        return output[first.start() + 1 :] if first else b""

    def _take(self, prefix: bytes, files: Callable[[], bytes], config: Callable[[], bytes]) -> None:
        try:
            settings = config()
        finally:
            output = self._output[prefix] = files()
        self._uses_sha256[prefix] = _SHA256 in settings
        if self._is_foreign(prefix):
            self._output[prefix] = b"".join(b"? %s\0" % _name(record) for record in fields(output))
        folder = self.root / os.fsdecode(prefix)
        self._rules.update(b"\0".join(filter(_CONVERTING.match, fields(settings))))
        shared = git_folders(folder)[1]
        attributes = (folder / os.fsdecode(_name(record)) for record in _records_with(output, b".gitattributes\0"))
        for file in (shared / "info" / "attributes", *attributes):
            with suppress(OSError):
                self._rules.update(os.fsencode(file) + read_start(file, _MOST_ATTRIBUTES_BYTES))
        nested = (*_records_with(output, b" %s " % SUBMODULE), *_records_with(output, b"/\0"))
        for name in sorted({_name(record).rstrip(b"/") for record in nested if _is_repository(record)}):
            inner = folder / os.fsdecode(name)
            # Another worktree of the same repository is somebody else's work, wherever it lies.
            if (inner / ".git").exists() and git_folders(inner)[1] != shared:
                self._take(prefix + name + b"/", *self._ask(prefix + name + b"/"))

    def _is_foreign(self, prefix: bytes) -> bool:
        """Its blobs have ids of another kind than the root's, so its files count as untracked ones of the outer."""
        return self._uses_sha256[prefix] != self._uses_sha256[b""]

    @property
    def digest(self) -> bytes:
        """Two quick checksums, since this guards against chance and not against cheating."""
        sums = ((prefix, zlib.crc32(output), zlib.adler32(output)) for prefix, output in self._output.items())
        return b"".join(b"%s %x %x\0" % each for each in sums)

    @property
    def rules(self) -> bytes:
        """A digest of the settings and attributes by which git turns a file into a blob and a mode."""
        return self._rules.digest()

    @property
    def repositories(self) -> list[bytes]:
        """The root and those nested in it, as prefixes of their paths."""
        return list(self._output)

    @property
    def submodules(self) -> dict[bytes, bytes]:
        """The commit that each has in its parent's index."""
        return {
            prefix + _name(record): record.split()[2]
            for prefix, output in self._output.items()
            for record in _records_with(output, b" %s " % SUBMODULE)
            if record.startswith(SUBMODULE, 2) and not record.startswith(_UNTRACKED)
        }

    def repository_of(self, path: bytes) -> bytes:
        """The innermost repository that holds a path, as a prefix of it."""
        return next(each for each in reversed(self._output) if path.startswith(each) and not self._is_foreign(each))

    def staged_among(self, paths: Sequence[bytes]) -> dict[bytes, bytes]:
        """At least the tracked ones of these paths."""
        if len(paths) > _MOST_TO_SEARCH_FOR:
            return self.staged
        staged = {}
        for path in paths:
            prefix = self.repository_of(path)
            name = path.removeprefix(prefix)
            for record in _records_with(self._output[prefix], b"\t%s\0" % name):
                if not record.startswith(_UNTRACKED) and _name(record) == name:
                    staged[path] = record.partition(b"\t")[0]
        return staged

    @cached_property
    def staged(self) -> dict[bytes, bytes]:
        """Each file's line in its index, `TAG MODE BLOB STAGE`; empty for an untracked file."""
        staged: dict[bytes, bytes] = {}
        for prefix, output in self._output.items():
            for record in fields(output):
                if record[:1] == _UNTRACKED:
                    staged[prefix + record[2:]] = b""
                else:
                    line, _, name = record.partition(b"\t")
                    staged[prefix + name] = line
        return staged


def _records_with(output: bytes, part: bytes) -> Iterator[bytes]:
    """Without splitting it all, which would cost more than the search."""
    at = output.find(part)
    while at >= 0:
        end = output.index(b"\0", at)
        yield output[output.rfind(b"\0", 0, at) + 1 : end]
        at = output.find(part, end)


def _name(record: bytes) -> bytes:
    return record[2:] if record.startswith(_UNTRACKED) else record.partition(b"\t")[2]


def _is_repository(record: bytes) -> bool:
    return record.endswith(b"/") if record.startswith(_UNTRACKED) else record.startswith(SUBMODULE, 2)
