"""Snapshots of the working tree, kept as git trees.

Git's stat check alone cannot serve: it misses a same-size edit within a second of the one that it recorded. So files
are compared by their stamps, and git's check stands in for that only where it cannot miss: see `_look_through_git`.
Submodules are flattened into the one tree, so that their uncommitted changes count too.
"""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, count
from operator import ne
from pathlib import Path
from typing import NamedTuple

from passgate.engine.source import digests, git, ignored
from passgate.engine.source.git import SUBMODULE, File, Files, commit_of, fields, git_folders, store_of
from passgate.engine.source.listing import Listing
from passgate.engine.source.scope import Scope
from passgate.engine.source.storing import copy_blobs, file_of, folders_of, laid_over, linked_folders, read
from passgate.errors import InputError, ToolError
from passgate.language import listed, t

MAX_FILE_BYTES = 512 << 20
_MOST_FOLDERS_TO_PATCH = 40
_FEW_FILES = 2000
"""Up to this many, a short cut costs more in calls of git than it saves."""


class Snapshot(NamedTuple):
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
    index_stamp: int | None = None
    """The stamp of git's index, if it was over a second old when every file was last stamped."""
    watched: Sequence[bytes] = ()
    """The paths that git's check says nothing about, since they are not simply what that index holds."""


class Source:
    def __init__(self, root: Path, cache_file: Path) -> None:
        self.root = root
        self._cache_file = cache_file
        self._tracked_file = cache_file.with_suffix(".tracked")
        """The listing of git's index, apart since an edit does not change it."""
        self._scope = Scope()
        self._changes: dict[tuple[str, str], list[str]] = {}

    @cached_property
    def latest(self) -> Snapshot:
        cache = digests.load_cache(self._cache_file)
        return Snapshot(**cache) if tuple(cache) == Snapshot._fields else Snapshot()

    @cached_property
    def files(self) -> Files:
        """The files of the latest snapshot."""
        return _files(self.latest)

    @cached_property
    def paths(self) -> frozenset[bytes]:
        """The keys of `files`, at a fraction of the cost."""
        return frozenset(compress(self.latest.paths, self.latest.entries))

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
        return laid_over(self.root, folder)

    @cached_property
    def private(self) -> Path:
        """Where passgate keeps what it knows of files that git must not show to anybody."""
        return store_of(self.root) / "private"

    def make_private(self) -> Path:
        """It is open to those who may write the repository, and not to those who may only read it."""
        if not self.private.is_dir():
            shared = git_folders(self.root)[0].stat().st_mode & 0o020
            self.private.mkdir(0o770 if shared else 0o700, parents=True, exist_ok=True)
        return self.private

    def note_ignored(self, earlier: str = "") -> str:
        """Record what git ignores today, for `Scope.ignored`."""
        return ignored.record(Listing(self.root).wait(), store_of(self.root), earlier)

    def forget(self) -> None:
        """Have the next snapshot read every file."""
        self.latest = Snapshot()

    def snapshot(self, scope: Scope) -> str:
        """The id of the tree that holds today's source."""
        self._scope = scope
        try:
            return self._snapshot(scope)
        except ToolError:  # `git gc` may have pruned blobs that only the cache knew of
            self.forget()
            return self._snapshot(scope)

    def _look(self) -> tuple[Listing, list[int | None], int | None]:
        """What git lists, today's stamps for the latest snapshot's rows, and the stamp of the index."""
        index, listing = _old_index(self.root), Listing(self.root)
        then = self.latest
        stamps: list[int | None] = [*_stamps(self.root, then.paths, then.folders)]
        listing.wait()
        if not index or len(stamps) <= _FEW_FILES or self._objects:
            return listing, stamps, None
        digests.save_cache(self._tracked_file, {index: listing.tracked})
        return listing, stamps, index

    def _look_through_git(self) -> tuple[Listing, list[int | None], int | None] | None:
        """The same, from git's threads. A file that held what the index does, over a second after the index was
        written, cannot be written again in the second that the index has for it."""
        then = self.latest
        if not then.index_stamp or then.index_stamp != _old_index(self.root):
            return None
        if (tracked := digests.load_cache(self._tracked_file).get(then.index_stamp)) is None:
            return None
        listing = Listing(self.root, tracked)
        try:
            differing = fields(git.git(self.root, "diff-files", "-z", "--name-only", "--ignore-submodules"))
        finally:
            listing.wait()
        if then.index_stamp != _old_index(self.root):
            return None
        rows = _rows(then, {*differing, *then.watched})
        paths, stamps = [then.paths[row] for row in rows], list(then.stamps)
        for row, stamp in zip(rows, _stamps(self.root, paths, folders_of(paths)), strict=True):
            stamps[row] = stamp
        return listing, stamps, then.index_stamp

    def _snapshot(self, scope: Scope) -> str:
        listing, stamps, index = self._look_through_git() or self._look()
        then = self.latest
        terms = repr(scope), listing.digest, listing.rules
        if (*terms, index, stamps) == (then.scope, then.listing, then.rules, then.index_stamp, then.stamps):
            return then.tree

        now = then
        if terms[:2] != (then.scope, then.listing):
            now = self._reselect(scope, listing)
            known = dict(zip(then.paths, stamps, strict=True))
            new = [path for path in now.paths if path not in known]
            known.update(zip(new, _stamps(self.root, new, folders_of(new)), strict=True))
            stamps = [known[path] for path in now.paths]
        stale = range(len(stamps))
        rows = list(compress(stale, map(ne, stamps, now.stamps)) if listing.rules == then.rules else stale)

        found, trusted = read(listing, [now.paths[row] for row in rows], self._objects, MAX_FILE_BYTES)
        entries, kept = list(now.entries), list(now.stamps)
        for row in rows:
            file = found.get(path := now.paths[row])
            entries[row], kept[row] = b" ".join(file or ()), trusted.get(path)
        now = now._replace(scope=terms[0], listing=terms[1], rules=terms[2], stamps=kept, entries=entries)
        changes = {now.paths[row]: found.get(now.paths[row]) for row in rows}
        changes |= dict.fromkeys(() if now.paths is then.paths else set(then.paths).difference(now.paths))
        watched = [path for path in then.watched if path not in changes]
        watched += (now.paths[row] for row in rows if not _as_staged(now, row) or listing.repository_of(now.paths[row]))
        now = now._replace(index_stamp=index, watched=watched)
        self._advance(now, changes)
        return self.latest.tree

    def _reselect(self, scope: Scope, listing: Listing) -> Snapshot:
        """The latest snapshot's rows for today's paths. A file that is new, or staged anew, has no stamp."""
        then, staged = self.latest, listing.staged
        if left_out := ignored.left_out(ignored.load(store_of(self.root), scope.ignored), listing):
            staged = {path: line for path, line in staged.items() if path not in left_out}
        row_of = dict(zip(then.paths, range(len(then.paths)), strict=True))
        chosen = row_of if then.scope == repr(scope) else {}
        paths = [path for path in chosen if path in staged]
        paths += (new := scope.select([path for path in staged if path not in chosen]))
        if scope.source and not paths:
            problem = t("the setting 'source' ({}) matches no file in {}", listed(scope.source), self.root)
            raise InputError(t("{}, so no change would be seen. Fix its globs, or leave it empty.", problem))
        rows, sums = list(map(row_of.get, paths)), list(map(zlib.crc32, map(staged.__getitem__, paths)))
        pairs = zip(rows, sums, strict=True)
        stamps = [then.stamps[row] if row is not None and then.staged[row] == line else None for row, line in pairs]
        entries = [b"" if row is None else then.entries[row] for row in rows]
        folders = list({*then.folders, *folders_of(new)})
        return then._replace(folders=folders, paths=paths, stamps=stamps, staged=sums, entries=entries)

    def _advance(self, now: Snapshot, touched: Mapping[bytes, File | None]) -> None:
        """Make this the latest snapshot, and give it its tree."""
        then = self.latest
        rows = _rows(then, touched)
        before = {then.paths[row]: file_of(then.entries[row]) for row in rows if then.entries[row]}
        changes = {path: file for path, file in touched.items() if file != before.get(path)}
        self.__dict__.pop("files", None)
        self.__dict__.pop("paths", None)
        if then.tree and not changes:
            tree = then.tree
        elif then.tree and len(now.paths) > _FEW_FILES and _can_patch(now, changes):
            tree = git.patch_tree(self.root, then.tree, changes, self._objects)
        else:
            tree = git.write_tree(self.root, _files(now), objects=self._objects)
        self.latest = now._replace(tree=tree)
        if not self._objects:
            digests.save_cache(self._cache_file, self.latest._asdict())

    def store(self, paths: Iterable[bytes]) -> Files:
        """Put these files, as they are now, into the object store. Those that do not exist are left out."""
        if not (paths := list(paths)):
            return {}
        return read(Listing(self.root).wait(), paths, self._objects, MAX_FILE_BYTES)[0]

    def fetch_blobs(self, files: Files) -> None:
        """Bring the blobs of files in nested repositories into the root's store."""
        listing = Listing(self.root).wait()
        for prefix in filter(None, listing.repositories):
            if inner := [file for path, file in files.items() if listing.repository_of(path) == prefix]:
                copy_blobs(self.root, prefix, inner, None, self._objects)

    def submodules(self, revision: str | None = None) -> dict[str, str | None]:
        """Each one's commit, in a revision or else the index. None if it is checked out: its files then count."""
        if revision:
            files = self._flatten(b"", self.commit(revision))
            links = {path: blob for path, (mode, blob) in files.items() if mode == SUBMODULE}
        else:
            links = Listing(self.root).wait().submodules
        names = {os.fsdecode(path): commit.decode() for path, commit in links.items()}
        return {name: None if (self.root / name / ".git").exists() else commit for name, commit in names.items()}

    def keep(self, run_id: str, tree: str) -> None:
        """Shield the latest snapshot from `git gc`."""
        arguments = ("update-ref", f"refs/passgate/{run_id}/trees/{tree}", tree)
        try:
            git.git(self.root, *arguments)
        except ToolError:  # pruned since it was cached
            self.forget()
            self._snapshot(self._scope)
            git.git(self.root, *arguments)

    def commit(self, revision: str) -> str:
        """The full id of the commit that a user has named."""
        if not (commit := commit_of(self.root, revision)):
            raise InputError(t("'{}' is not a commit of {}. Fetch it, or check its name.", revision, self.root))
        return commit

    def head(self) -> str | None:
        """The commit that is checked out; None before the first."""
        return commit_of(self.root, "HEAD")

    def of_commit(self, revision: str, scope: Scope) -> str:
        """The id that a snapshot of this commit's checkout would have."""
        files = self._flatten(b"", self.commit(revision))
        chosen = {path: files[path] for path in scope.select(files) if files[path][0] != SUBMODULE}
        return git.write_tree(self.root, chosen, "--missing-ok", objects=self._objects)

    def _flatten(self, prefix: bytes, commit: str) -> Files:
        files: Files = {}
        folder = self.root / os.fsdecode(prefix)
        try:
            entries = git.list_tree(folder, commit)
        except ToolError as error:
            raise InputError(t("{} lacks the commit {}, or part of it. Fetch it there.", folder, commit)) from error
        for name, (mode, blob) in entries.items():
            if mode == SUBMODULE and (self.root / os.fsdecode(prefix + name) / ".git").exists():
                files |= self._flatten(prefix + name + b"/", blob.decode())
            else:
                files[prefix + name] = mode, blob
        return files

    def changed(self, old: str | None, new: str | None) -> list[str]:
        """The paths that differ; none if a tree is not in this repository, as when a run was copied here."""
        if not old or not new or old == new:
            return []
        if (old, new) not in self._changes:  # every stale step asks the same
            options = ("-r", "-z", "--name-only", "--no-renames")
            names = git.ask(self.root, "diff-tree", *options, old, new, objects=self._objects)
            self._changes[old, new] = [os.fsdecode(name) for name in fields(names)]
        return list(self._changes[old, new])

    def diff(self, old: str, new: str) -> bytes:
        """A patch that `git apply` takes."""
        return git.git(self.root, "diff-tree", "-r", "-p", "--binary", "--no-renames", old, new, objects=self._objects)


def _files(snapshot: Snapshot) -> Files:
    """A file or link on disk displaces a folder of that name outside a sparse checkout, as it does for `git add`."""
    files = {path: file_of(entry) for path, entry in zip(snapshot.paths, snapshot.entries, strict=True) if entry}
    if displaced := tuple(folder + b"/" for folder in snapshot.folders if folder in files):
        return {path: file for path, file in files.items() if not path.startswith(displaced)}
    return files


def _can_patch(snapshot: Snapshot, changes: Mapping[bytes, File | None]) -> bool:
    """Whether few folders change, and none of them displaces a file or is displaced by one."""
    folders = folders_of(changes)
    if len(folders) > _MOST_FOLDERS_TO_PATCH or not changes.keys().isdisjoint(snapshot.folders):
        return False
    return folders.isdisjoint(compress(snapshot.paths, snapshot.entries))


def _rows(snapshot: Snapshot, paths: Collection[bytes]) -> list[int]:
    return list(compress(count(), map(paths.__contains__, snapshot.paths))) if paths else []


def _as_staged(snapshot: Snapshot, row: int) -> bool:
    """Whether the file is settled, and is what the index has for it, with no conflict and no flag to overlook it."""
    return snapshot.stamps[row] is not None and snapshot.staged[row] == zlib.crc32(b"H %s 0" % snapshot.entries[row])


def _old_index(root: Path) -> int | None:
    with suppress(OSError):
        status = (git_folders(root)[0] / "index").stat()
        if digests.settled(status, time.time_ns() - 1_000_000_000):
            return digests.stamp(status)
    return None


def _stamps(root: Path, paths: Sequence[bytes], folders: Iterable[bytes]) -> list[int]:
    stamps = digests.stamps(root, paths)
    if linked := linked_folders(root, folders):
        return [digests.ABSENT if path.startswith(linked) else stamp for path, stamp in zip(paths, stamps, strict=True)]
    return stamps
