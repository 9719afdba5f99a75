"""Putting a working tree's files into git's object store, as the next commit would have them."""

from __future__ import annotations

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from passgate._util.files import scratch_folder
from passgate.engine.source import digests
from passgate.engine.source.git import SUBMODULE, File, Files, git, git_folders, store_files
from passgate.engine.source.listing import Listing
from passgate.errors import InputError
from passgate.language import sentences, t

_SPARSE = (b"S", b"s")


def read(listing: Listing, paths: list[bytes], objects: str | None, most_bytes: int) -> tuple[Files, dict[bytes, int]]:
    """The files, and the stamps that another write would be sure to change."""
    files: Files = {}
    trusted, staged = {}, listing.staged_among(paths)
    by_repository, sparse = defaultdict(list), defaultdict(list)
    root, now = os.fsencode(listing.root) + b"/", time.time_ns()
    linked = linked_folders(listing.root, folders_of(paths))
    for path in paths:
        status = None
        with suppress(FileNotFoundError, NotADirectoryError):
            status = None if path.startswith(linked) else os.lstat(root + path)
        if status is None:
            trusted[path] = digests.ABSENT
            # A file outside a sparse checkout is not deleted: the next commit will have it as it is staged.
            if staged.get(path, b"").startswith(_SPARSE) and (file := file_of(staged[path][2:]))[0] != SUBMODULE:
                files[path] = file
                sparse[listing.repository_of(path)].append(file)
            continue
        if digests.settled(status, now):
            trusted[path] = digests.stamp(status)
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            _check_size(os.fsdecode(root + path), status.st_size, most_bytes)
            by_repository[listing.repository_of(path)].append(path)
    for prefix, members in by_repository.items():
        lines = {path.removeprefix(prefix): staged.get(path) for path in members}
        indexed = {name: file_of(line[2:]) for name, line in lines.items() if line}
        if prefix:
            files |= _store_nested(listing.root, prefix, lines, indexed, objects)
        else:
            files |= store_files(listing.root, lines, indexed, objects)
    for prefix in filter(None, sparse):
        copy_blobs(listing.root, prefix, sparse[prefix], None, objects)
    return files, trusted


def _store_nested(root: Path, prefix: bytes, names: Iterable[bytes], indexed: Files, objects: str | None) -> Files:
    """A nested repository's files are read by its own rules, and their blobs then copied into the root's store."""
    folder = root / os.fsdecode(prefix)
    with scratch_folder() as scratch:
        stored = store_files(folder, names, indexed, laid_over(folder, str(scratch)))
        copy_blobs(root, prefix, stored.values(), str(scratch), objects)
    return {prefix + name: file for name, file in stored.items()}


def copy_blobs(root: Path, prefix: bytes, files: Iterable[File], theirs: str | None, objects: str | None) -> None:
    """From a nested repository's store, or the one laid over it, into the root's."""
    blobs = b"".join(blob + b"\n" for _, blob in files)
    answers = git(root, "cat-file", "--batch-check", stdin=blobs, objects=objects).splitlines()
    if missing := b"".join(line.split()[0] + b"\n" for line in answers if line.endswith(b" missing")):
        folder = root / os.fsdecode(prefix)
        pack = git(folder, "pack-objects", "-q", "--stdout", "--window=0", stdin=missing, objects=theirs)
        git(root, "unpack-objects", "-q", stdin=pack, objects=objects)


def file_of(entry: bytes) -> File:
    mode, blob, *_ = entry.split()
    return mode, blob


def laid_over(repository: Path, folder: str) -> str:
    """Make an empty folder an object store that also reads the repository's."""
    Path(folder, "info").mkdir()
    Path(folder, "info", "alternates").write_bytes(os.fsencode(git_folders(repository)[1] / "objects") + b"\n")
    return folder


def folders_of(paths: Iterable[bytes]) -> set[bytes]:
    """All that lie on the way to these paths."""
    folders: set[bytes] = set()
    while paths := {path.rpartition(b"/")[0] for path in paths} - folders - {b""}:
        folders |= paths
    return folders


def linked_folders(root: Path, folders: Iterable[bytes]) -> tuple[bytes, ...]:
    """Where a link has taken a tracked folder's place, git still lists the files that were in it."""
    prefix = os.fsencode(root) + b"/"
    return tuple(folder + b"/" for folder in folders if os.path.islink(prefix + folder))  # noqa: PTH114


def _check_size(path: str, size: int, most_bytes: int) -> None:
    if size > most_bytes:
        problem = t("{}: too large to keep as source (the limit is {} MiB a file).", path, most_bytes >> 20)
        raise InputError(sentences([problem, t("Ignore it in git, or list it under 'generated' in passgate.yaml.")]))
