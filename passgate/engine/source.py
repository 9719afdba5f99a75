"""Snapshots of the working tree, kept as git trees.

Git's own index cannot serve: its stat check misses a same-size edit within a second. So git only lists the files and
stores their contents. Submodules are flattened into the one tree, so that their uncommitted changes count too.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from passgate.engine import digests
from passgate.engine.git import Files, fields, git, list_tree, store_blobs, write_tree
from passgate.engine.scope import Scope
from passgate.errors import InputError, ToolError

MAX_FILE_BYTES = 512 << 20
_LINK, _SUBMODULE = b"120000", b"160000"
_Known = tuple[digests.Signature, tuple[bytes, bytes]]


class Source:
    def __init__(self, root: Path, cache_file: Path) -> None:
        self.root = root
        self._cache_file = cache_file
        self._cache = digests.load_cache(cache_file)
        self.files: Files = {}
        """The files of the latest snapshot."""
        self._changes: dict[tuple[str, str], list[str]] = {}

    def forget(self) -> None:
        """Have the next snapshot read every file."""
        self._cache = {}

    def snapshot(self, scope: Scope) -> str:
        """The id of the tree that holds today's source."""
        paths = scope.select(self._list(b""))
        if scope.source and not paths:
            raise InputError(
                f"the setting 'source' ({', '.join(scope.source)}) matches no file in {self.root}, so no change "
                "would be seen. Mend its globs, or leave it empty."
            )
        try:
            return self._snapshot(paths)
        except ToolError:  # `git gc` may have pruned blobs that only the cache knew of
            self.forget()
            return self._snapshot(paths)

    def _snapshot(self, paths: list[bytes]) -> str:
        known = self._cache.get("known", {})
        self.files, still_known = self._read(paths, known)
        tree = self._cache["tree"] if self.files == self._cache.get("files") else write_tree(self.root, self.files)
        latest = {"known": still_known, "files": self.files, "tree": tree}
        if latest != self._cache:
            self._cache = latest
            digests.save_cache(self._cache_file, latest)
        return str(tree)

    def _list(self, prefix: bytes) -> Iterator[bytes]:
        folder = self.root / os.fsdecode(prefix)
        seen = set()  # a file in conflict is listed once for each side
        for record in fields(git(folder, "ls-files", "-z", "--stage", "-t", "--others", "--exclude-standard")):
            untracked = record.startswith(b"?")
            name = record[2:] if untracked else record.partition(b"\t")[2]
            if name.endswith(b"/") if untracked else record.startswith(_SUBMODULE, 2):
                if (folder / os.fsdecode(name) / ".git").exists():
                    yield from self._list(prefix + name.rstrip(b"/") + b"/")
            elif name not in seen:
                seen.add(name)
                yield prefix + name

    def store(self, paths: Iterable[bytes]) -> Files:
        """Put these files, as they are now, into the object store. Those that do not exist are left out."""
        return self._read(paths, {})[0]

    def _read(self, paths: Iterable[bytes], known: dict[bytes, _Known]) -> tuple[Files, dict[bytes, _Known]]:
        files: Files = {}
        still_known = {}
        changed: dict[bytes, os.stat_result] = {}
        root, now = os.fsencode(self.root) + b"/", time.time_ns()
        for path in _not_behind_links(root, paths):
            try:
                status = os.lstat(root + path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            cached = known.get(path)
            if cached and cached[0] == digests.signature(status):
                files[path], still_known[path] = cached[1], cached
            elif stat.S_ISLNK(status.st_mode):
                target = os.readlink(root + path)  # noqa: PTH115 (pathlib would normalise the target)
                files[path] = _LINK, git(self.root, "hash-object", "-w", "--stdin", stdin=target).strip()
                changed[path] = status
            elif stat.S_ISREG(status.st_mode):
                _check_size(self.root / os.fsdecode(path), status.st_size)
                changed[path] = status
        regular = [path for path in changed if path not in files]
        for path, blob in zip(regular, store_blobs(self.root, regular), strict=True):
            files[path] = b"100755" if changed[path].st_mode & stat.S_IXUSR else b"100644", blob
        for path, status in changed.items():
            if digests.settled(status, now):
                still_known[path] = digests.signature(status), files[path]
        return files, still_known

    def keep(self, run_id: str, tree: str) -> None:
        """Shield the latest snapshot from `git gc`."""
        arguments = ("update-ref", f"refs/passgate/{run_id}/trees/{tree}", tree)
        try:
            git(self.root, *arguments)
        except ToolError:  # pruned since it was cached
            self.forget()
            self._snapshot(list(self.files))
            git(self.root, *arguments)

    def of_commit(self, revision: str, scope: Scope) -> str:
        """The id that a snapshot of this commit's checkout would have."""
        try:
            commit = git(self.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except ToolError as error:
            raise InputError(f"'{revision}' is not a commit of {self.root}. Fetch it, or check its name.") from error
        files = self._flatten(b"", commit.decode().strip())
        return write_tree(self.root, {path: files[path] for path in scope.select(files)}, "--missing-ok")

    def _flatten(self, prefix: bytes, commit: str) -> Files:
        files: Files = {}
        for name, (mode, blob) in list_tree(self.root / os.fsdecode(prefix), commit).items():
            if mode != _SUBMODULE:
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
                names = git(self.root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
            except ToolError:
                names = b""
            self._changes[old, new] = [os.fsdecode(name) for name in fields(names)]
        return list(self._changes[old, new])

    def diff(self, old: str, new: str) -> bytes:
        """A patch that `git apply` takes."""
        return git(self.root, "diff-tree", "-r", "-p", "--binary", "--no-renames", old, new)


def _not_behind_links(root: bytes, paths: Iterable[bytes]) -> Iterator[bytes]:
    """Where a link has taken a tracked folder's place, git still lists the files that were in it."""

    @cache
    def linked(folder: bytes) -> bool:
        return bool(folder) and (os.path.islink(root + folder) or linked(folder.rpartition(b"/")[0]))  # noqa: PTH114

    return (path for path in paths if not linked(path.rpartition(b"/")[0]))


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: too large to keep as source (the limit is {MAX_FILE_BYTES >> 20} MiB a file). "
            "Ignore it in git, or list it under 'generated' in passgate.yaml."
        )
