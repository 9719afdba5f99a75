"""Snapshots of the working tree, kept as git trees.

Git's own index cannot serve: its stat check misses a same-size edit within a second. So git only lists the files and
stores their contents. Submodules are flattened into the one tree, so that their uncommitted changes count too.
"""

from __future__ import annotations

import os
import stat
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from operator import ne
from pathlib import Path
from typing import NamedTuple

from passgate.engine import digests
from passgate.engine.git import (
    SUBMODULE,
    File,
    Files,
    fields,
    git,
    git_folders,
    list_tree,
    patch_tree,
    store_files,
    write_tree,
)
from passgate.engine.listing import Listing
from passgate.engine.scope import Scope
from passgate.errors import InputError, ToolError

MAX_FILE_BYTES = 512 << 20
_MOST_FOLDERS_TO_PATCH = 40
_FEW_FILES = 2000
"""Up to this many, writing the whole tree takes less time than patching it."""
_SPARSE = b"S"


class _Snapshot(NamedTuple):
    """Kept in columns, a row for each path in scope, since those load and compare without a loop in Python."""

    tree: str = ""
    scope: str = ""
    listing: bytes = b""
    rules: bytes = b""
    folders: Sequence[bytes] = ()
    paths: Sequence[bytes] = ()
    stamps: Sequence[int | None] = ()
    """None for a file that was too new for its stamp to be trusted."""
    staged: Sequence[int] = ()
    """A checksum of its line in git's index."""
    entries: Sequence[bytes] = ()
    """`MODE BLOB`; empty if there is no such file."""


class Source:
    def __init__(self, root: Path, cache_file: Path) -> None:
        self.root = root
        self._cache_file = cache_file
        self._scope = Scope()
        self._changes: dict[tuple[str, str], list[str]] = {}

    @cached_property
    def _latest(self) -> _Snapshot:
        cache = digests.load_cache(self._cache_file)
        return _Snapshot(**cache) if tuple(cache) == _Snapshot._fields else _Snapshot()

    @cached_property
    def files(self) -> Files:
        """The files of the latest snapshot."""
        return {
            path: _file(entry) for path, entry in zip(self._latest.paths, self._latest.entries, strict=True) if entry
        }

    @cached_property
    def paths(self) -> frozenset[bytes]:
        """The keys of `files`, at a fraction of the cost."""
        return frozenset(compress(self._latest.paths, self._latest.entries))

    @cached_property
    def _objects(self) -> str | None:
        """For somebody who may only read the repository: an object store of this process's own, laid over it."""
        if os.access(git_folders(self.root)[1] / "objects", os.W_OK):
            return None
        import shutil
        import tempfile
        import weakref

        folder = tempfile.mkdtemp(prefix="passgate-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return _laid_over(self.root, folder)

    def forget(self) -> None:
        """Have the next snapshot read every file."""
        self._latest = _Snapshot()

    def snapshot(self, scope: Scope) -> str:
        """The id of the tree that holds today's source."""
        self._scope = scope
        try:
            return self._snapshot(scope)
        except ToolError:  # `git gc` may have pruned blobs that only the cache knew of
            self.forget()
            return self._snapshot(scope)

    def _snapshot(self, scope: Scope) -> str:
        listing = Listing(self.root)
        then = self._latest
        stamps = _stamps(self.root, then.paths, then.folders)
        terms = repr(scope), listing.wait().digest, listing.rules
        if terms == (then.scope, then.listing, then.rules) and stamps == then.stamps:
            return then.tree

        now = then
        if terms[:2] != (then.scope, then.listing):
            now = self._reselect(scope, listing.staged)
            known = dict(zip(then.paths, stamps, strict=True))
            new = [path for path in now.paths if path not in known]
            known.update(zip(new, _stamps(self.root, new, _folders(new)), strict=True))
            stamps = [known[path] for path in now.paths]
        stale = range(len(stamps))
        rows = list(compress(stale, map(ne, stamps, now.stamps)) if listing.rules == then.rules else stale)

        read, trusted = self._read([now.paths[row] for row in rows], listing)
        entries, kept = list(now.entries), list(now.stamps)
        for row in rows:
            file = read.get(path := now.paths[row])
            entries[row], kept[row] = b" ".join(file or ()), trusted.get(path)
        now = now._replace(scope=terms[0], listing=terms[1], rules=terms[2], stamps=kept, entries=entries)
        changes = {now.paths[row]: read.get(now.paths[row]) for row in rows}
        changes |= dict.fromkeys(() if now.paths is then.paths else set(then.paths).difference(now.paths))
        self._advance(now, changes)
        return self._latest.tree

    def _reselect(self, scope: Scope, staged: Mapping[bytes, bytes]) -> _Snapshot:
        """The latest snapshot's rows for today's paths. A file that is new, or staged anew, has no stamp."""
        then = self._latest
        row_of = dict(zip(then.paths, range(len(then.paths)), strict=True))
        chosen = row_of if then.scope == repr(scope) else {}
        paths = [path for path in chosen if path in staged]
        paths += (new := scope.select([path for path in staged if path not in chosen]))
        if scope.source and not paths:
            raise InputError(
                f"the setting 'source' ({', '.join(scope.source)}) matches no file in {self.root}, so no change "
                "would be seen. Mend its globs, or leave it empty."
            )
        rows, sums = list(map(row_of.get, paths)), list(map(zlib.crc32, map(staged.__getitem__, paths)))
        return then._replace(
            folders=list({*then.folders, *_folders(new)}),
            paths=paths,
            stamps=[
                then.stamps[row] if row is not None and then.staged[row] == line else None
                for row, line in zip(rows, sums, strict=True)
            ],
            staged=sums,
            entries=[b"" if row is None else then.entries[row] for row in rows],
        )

    def _advance(self, now: _Snapshot, touched: Mapping[bytes, File | None]) -> None:
        """Make this the latest snapshot, and give it its tree."""
        then = self._latest
        rows = compress(range(len(then.paths)), map(touched.__contains__, then.paths))
        before = {then.paths[row]: _file(then.entries[row]) for row in rows if then.entries[row]}
        changes = {path: file for path, file in touched.items() if file != before.get(path)}
        self.__dict__.pop("files", None)
        self.__dict__.pop("paths", None)
        if then.tree and not changes:
            tree = then.tree
        elif then.tree and len(now.paths) > _FEW_FILES and len(_folders(changes)) <= _MOST_FOLDERS_TO_PATCH:
            tree = patch_tree(self.root, then.tree, changes, self._objects)
        else:
            files = {path: _file(entry) for path, entry in zip(now.paths, now.entries, strict=True) if entry}
            tree = write_tree(self.root, files, objects=self._objects)
        self._latest = now._replace(tree=tree)
        if not self._objects:
            digests.save_cache(self._cache_file, self._latest._asdict())

    def store(self, paths: Iterable[bytes]) -> Files:
        """Put these files, as they are now, into the object store. Those that do not exist are left out."""
        if not (paths := list(paths)):
            return {}
        return self._read(paths, Listing(self.root).wait())[0]

    def _read(self, paths: list[bytes], listing: Listing) -> tuple[Files, dict[bytes, int]]:
        """The files, and the stamps that another write would be sure to change."""
        files: Files = {}
        trusted, staged = {}, listing.staged_among(paths)
        by_repository = defaultdict(list)
        root, now, linked = os.fsencode(self.root) + b"/", time.time_ns(), _linked(self.root, _folders(paths))
        for path in paths:
            status = None
            with suppress(FileNotFoundError, NotADirectoryError):
                status = None if path.startswith(linked) else os.lstat(root + path)
            if status is None:
                trusted[path] = digests.ABSENT
                # A file outside a sparse checkout is not deleted: the next commit will have it as it is staged.
                if staged.get(path, b"").startswith(_SPARSE) and (file := _file(staged[path][2:]))[0] != SUBMODULE:
                    files[path] = file
                continue
            if digests.settled(status, now):
                trusted[path] = digests.stamp(status)
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                _check_size(root + path, status.st_size)
                by_repository[listing.repository_of(path)].append(path)
        for prefix, members in by_repository.items():
            lines = {path.removeprefix(prefix): staged.get(path) for path in members}
            indexed = {name: _file(line[2:]) for name, line in lines.items() if line}
            stored = (
                self._store(prefix, lines, indexed) if prefix else store_files(self.root, lines, indexed, self._objects)
            )
            files |= {prefix + name: file for name, file in stored.items()}
        return files, trusted

    def _store(self, prefix: bytes, names: Iterable[bytes], indexed: Files) -> Files:
        """A nested repository's files are read by its own rules, and their blobs then copied into the root's store."""
        import tempfile

        folder = self.root / os.fsdecode(prefix)
        with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
            stored = store_files(folder, names, indexed, _laid_over(folder, scratch))
            blobs = b"".join(blob + b"\n" for _, blob in stored.values())
            answers = git(self.root, "cat-file", "--batch-check", stdin=blobs, objects=self._objects).splitlines()
            if missing := b"".join(line.split()[0] + b"\n" for line in answers if line.endswith(b" missing")):
                pack = git(folder, "pack-objects", "-q", "--stdout", "--window=0", stdin=missing, objects=scratch)
                git(self.root, "unpack-objects", "-q", stdin=pack, objects=self._objects)
        return stored

    def keep(self, run_id: str, tree: str) -> None:
        """Shield the latest snapshot from `git gc`."""
        arguments = ("update-ref", f"refs/passgate/{run_id}/trees/{tree}", tree)
        try:
            git(self.root, *arguments)
        except ToolError:  # pruned since it was cached
            self.forget()
            self._snapshot(self._scope)
            git(self.root, *arguments)

    def of_commit(self, revision: str, scope: Scope) -> str:
        """The id that a snapshot of this commit's checkout would have."""
        try:
            commit = git(self.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except ToolError as error:
            raise InputError(f"'{revision}' is not a commit of {self.root}. Fetch it, or check its name.") from error
        files = self._flatten(b"", commit.decode().strip())
        chosen = {path: files[path] for path in scope.select(files)}
        return write_tree(self.root, chosen, "--missing-ok", objects=self._objects)

    def _flatten(self, prefix: bytes, commit: str) -> Files:
        files: Files = {}
        folder = self.root / os.fsdecode(prefix)
        try:
            entries = list_tree(folder, commit)
        except ToolError as error:
            raise InputError(f"{folder} lacks the commit {commit}, or part of it. Fetch it there.") from error
        for name, (mode, blob) in entries.items():
            if mode != SUBMODULE:
                files[prefix + name] = mode, blob
            elif (self.root / os.fsdecode(prefix + name) / ".git").exists():
                files |= self._flatten(prefix + name + b"/", blob.decode())
        return files

    def changed(self, old: str | None, new: str | None) -> list[str]:
        """The paths that differ; none if a tree is not in this repository, as when a run was copied here."""
        if not old or not new or old == new:
            return []
        if (old, new) not in self._changes:  # every stale step asks the same
            try:
                names = git(
                    self.root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new, objects=self._objects
                )
            except ToolError:
                names = b""
            self._changes[old, new] = [os.fsdecode(name) for name in fields(names)]
        return list(self._changes[old, new])

    def diff(self, old: str, new: str) -> bytes:
        """A patch that `git apply` takes."""
        return git(self.root, "diff-tree", "-r", "-p", "--binary", "--no-renames", old, new, objects=self._objects)


def _file(entry: bytes) -> File:
    mode, blob, *_ = entry.split()
    return mode, blob


def _laid_over(repository: Path, folder: str) -> str:
    """Make an empty folder an object store that also reads the repository's."""
    Path(folder, "info").mkdir()
    Path(folder, "info", "alternates").write_bytes(os.fsencode(git_folders(repository)[1] / "objects") + b"\n")
    return folder


def _folders(paths: Iterable[bytes]) -> set[bytes]:
    """All that lie on the way to these paths."""
    folders: set[bytes] = set()
    while paths := {path.rpartition(b"/")[0] for path in paths} - folders - {b""}:
        folders |= paths
    return folders


def _linked(root: Path, folders: Iterable[bytes]) -> tuple[bytes, ...]:
    """Where a link has taken a tracked folder's place, git still lists the files that were in it."""
    prefix = os.fsencode(root) + b"/"
    return tuple(folder + b"/" for folder in folders if os.path.islink(prefix + folder))  # noqa: PTH114


def _stamps(root: Path, paths: Sequence[bytes], folders: Iterable[bytes]) -> list[int]:
    stamps = digests.stamps(root, paths)
    if linked := _linked(root, folders):
        return [digests.ABSENT if path.startswith(linked) else stamp for path, stamp in zip(paths, stamps, strict=True)]
    return stamps


def _check_size(path: bytes, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{os.fsdecode(path)}: too large to keep as source (the limit is {MAX_FILE_BYTES >> 20} MiB a file). "
            "Ignore it in git, or list it under 'generated' in passgate.yaml."
        )
