"""What a git tree does not say about the files on disk: the bytes before git's filters, and the modes.

They are kept in a private folder and not under a ref, since a filter may strip or encrypt what must never be pushed.
"""

from __future__ import annotations

import hashlib
import os
import stat
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from passgate._util.files import write_atomically
from passgate.engine.source import digests
from passgate.engine.source.git import File, Files, fields, git, list_tree
from passgate.engine.source.snapshots import Source
from passgate.engine.source.storing import folders_of

_FOLDER_MODE = 0o755


class Originals(NamedTuple):
    """Each part holds only the paths that are not as git's tree has them."""

    modes: dict[bytes, int]
    """Of files, and of the folders on the way to them."""
    contents: dict[bytes, tuple[bytes, str]]
    """The blob that git made of the file, and the name of the copy of its own bytes."""
    staged: dict[bytes, int]
    """A checksum of the file's line in git's index."""

    def mode_of(self, path: bytes, file: File | None = None) -> int:
        """A folder is asked for with no file."""
        return self.modes.get(path, _usual_mode(file))


def _usual_mode(file: File | None) -> int:
    return int(file[0], 8) & 0o777 if file else _FOLDER_MODE


def _record(source: Source, name: str) -> Path:
    return source.private / "originals" / digests.of_value(name)


def copy_of(source: Source, digest: str) -> Path:
    return source.private / "contents" / digest


def load(source: Source, name: str) -> Originals | None:
    """By the name of a tree or a ref. None if no working tree was seen like that."""
    record = digests.load_cache(_record(source, name))
    return Originals(**record) if record else None


def save(source: Source, name: str, originals: Originals) -> None:
    """Unlike a cache, this must not fail in silence."""
    if load(source, name) != originals:
        source.make_private()
        digests.write_record(_record(source, name), originals._asdict())


def inherit(source: Source, old: str, new: str) -> None:
    """Give a tree that was never on disk the originals of the one that it was made from."""
    if kept := load(source, old):
        before, after = list_tree(source.root, old), list_tree(source.root, new)
        retyped = {path for path in before.keys() & after.keys() if before[path][0] != after[path][0]}
        save(source, new, kept._replace(modes={path: kept.modes[path] for path in kept.modes.keys() - retyped}))


def of_files(source: Source, files: Files) -> Originals:
    """Look at these files, which git has just read."""
    found = Originals({}, {}, {})
    _add_files(source, files, found)
    _add_folders(source, folders_of(files), found)
    return found


def note(source: Source) -> None:
    """Record the latest snapshot's originals under its tree. Only the files that were written since are read."""
    now, cache_file = source.latest, source.private / "seen"
    seen = digests.load_cache(cache_file)
    then = load(source, seen["tree"]) if seen else None
    rows = set(zip(now.paths, now.stamps, now.entries, strict=True))
    same = rows.intersection(zip(*seen["columns"], strict=True)) if then else set()
    unread = {path for path, _, entry in rows - same if entry} | {path for path, stamp, _ in same if stamp is None}
    found, files = Originals({}, {}, {}), source.files
    if then:
        found.modes.update((path, mode) for path, mode in then.modes.items() if path in files and path not in unread)
        found.contents.update((path, it) for path, it in then.contents.items() if path in files and path not in unread)
    _add_files(source, {path: files[path] for path in unread if path in files}, found)
    _add_folders(source, now.folders, found)
    lines = zip(now.paths, now.staged, now.entries, strict=True)
    found.staged.update((path, line) for path, line, entry in lines if line != zlib.crc32(b"H %s 0" % entry))
    save(source, now.tree, found)
    source.make_private()
    if unread or seen.get("tree") != now.tree:
        digests.save_cache(cache_file, {"tree": now.tree, "columns": (now.paths, now.stamps, now.entries)})


def _add_folders(source: Source, folders: Collection[bytes], found: Originals) -> None:
    root = os.fsencode(source.root) + b"/"
    for folder in folders:
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISDIR(mode := os.lstat(root + folder).st_mode) and stat.S_IMODE(mode) != _FOLDER_MODE:
                found.modes[folder] = stat.S_IMODE(mode)


def _add_files(source: Source, files: Files, found: Originals) -> None:
    root, converted = os.fsencode(source.root) + b"/", []
    for path, file in files.items():
        with suppress(FileNotFoundError, NotADirectoryError):  # outside a sparse checkout
            status = os.lstat(root + path)
            if not stat.S_ISREG(status.st_mode):
                continue
            if stat.S_IMODE(status.st_mode) != _usual_mode(file):
                found.modes[path] = stat.S_IMODE(status.st_mode)
            if not _is_blob(root + path, status.st_size, file[1]):
                converted.append(path)
    copies = {path: _copy(source, root + path) for path in _not_in_lfs(source, converted)}
    # A file may also differ from its blob because it was written a moment ago.
    still = source.store(copies)
    found.contents.update((path, (files[path][1], it)) for path, it in copies.items() if still.get(path) == files[path])


def _is_blob(path: bytes, size: int, blob: bytes) -> bool:
    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % size, usedforsecurity=False)
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost on small files)
        while block := file.read(min(size + 1, 1 << 20)):
            digest.update(block)
    return digest.hexdigest().encode() == blob


def _not_in_lfs(source: Source, paths: list[bytes]) -> list[bytes]:
    """Git LFS has its own whole copy of these large files, which a checkout brings back."""
    if not paths:
        return []
    words = fields(git(source.root, "check-attr", "-z", "--stdin", "filter", stdin=b"\0".join([*paths, b""])))
    return [path for path, value in zip(words[::3], words[2::3], strict=True) if value != b"lfs"]


def _copy(source: Source, path: bytes) -> str:
    data = Path(os.fsdecode(path)).read_bytes()
    if not (copy := copy_of(source, hashlib.sha256(data).hexdigest())).exists():
        source.make_private()
        write_atomically(copy, data)
    return copy.name
