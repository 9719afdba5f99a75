"""Putting a snapshot back on disk: into the user's working tree, or into a folder of ours."""

from __future__ import annotations

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from passgate._util.files import scratch_folder
from passgate._util.globs import matcher
from passgate.engine.source import ignored, originals
from passgate.engine.source.git import File, Files, git, git_folders, list_tree, scratch_index, store_of, write_tree
from passgate.engine.source.listing import Listing
from passgate.engine.source.originals import Originals
from passgate.engine.source.snapshots import Source
from passgate.engine.source.storing import folders_of, linked_folders
from passgate.errors import InputError, ToolError
from passgate.language import t

_DRAFT = ".passgate~"  # a backup's name, so that it is never source
_BASE_SUBJECT = "The round's base"  # not a message
_NOT = False, False


def differing(old: Files, new: Files) -> list[bytes]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def _among(files: Files, paths: list[bytes]) -> Files:
    return {path: files[path] for path in paths if path in files}


def _make_room(folder: Path, wanted: list[bytes], gone: list[bytes]) -> None:
    """Delete what is gone, and the folders that this leaves empty and no wanted file needs."""
    needed = {folder / os.fsdecode(name) for name in folders_of(wanted)}
    for path in gone:
        file = folder / os.fsdecode(path)
        with suppress(FileNotFoundError, NotADirectoryError):
            file.unlink()
        with suppress(OSError):
            for parent in file.parents[: path.count(b"/")]:
                if parent not in needed:
                    parent.rmdir()
    for path in wanted:
        # Git would delete such a folder, with any ignored files that are left in it.
        if (file := folder / os.fsdecode(path)).is_dir() and not file.is_symlink() and any(file.iterdir()):
            raise InputError(t("{}: a folder stands where a file must be put back. Move it away, and try again.", file))


def _lay_out(source: Source, files: Files, kept: Originals | None, folder: Path) -> None:
    """Write files into a folder of ours, with the bytes and modes that they had in the working tree."""
    _check_out(source, files, folder)
    for path, file in files.items():
        if (copy := folder / os.fsdecode(path)).is_symlink():
            continue
        if kept:
            blob, digest = kept.contents.get(path, (None, ""))
            if blob == file[1]:
                shutil.copyfile(originals.copy_of(source, digest), copy)
            copy.chmod(kept.mode_of(path, file))
        elif (present := source.root / os.fsdecode(path)).is_file():  # with no record, it gets no new readers
            mode = present.stat().st_mode & 0o666
            copy.chmod(mode | (mode & 0o444) >> 2 if file[0] == b"100755" else mode)


def _check_out(source: Source, files: Files, folder: Path) -> None:
    """Each file by the line endings and filters of the repository that holds it, as a snapshot reads it."""
    listing, objects = Listing(source.root).wait(), str(git_folders(source.root)[1] / "objects")
    by_repository: dict[bytes, Files] = defaultdict(dict)
    for path, file in files.items():
        prefix = listing.repository_of(path)
        by_repository[prefix][path.removeprefix(prefix)] = file
    for prefix, members in by_repository.items():
        repository, to = source.root / os.fsdecode(prefix), folder / os.fsdecode(prefix)
        with scratch_index(repository, members) as index:
            git(repository, "checkout-index", "--all", "--force", f"--prefix={to}/", index=index, objects=objects)


def _swap_in(source: Source, paths: list[bytes], kept: Originals | None, scratch: Path) -> None:
    """Each file by a rename. Git deletes a file before it writes it, and goes on writing after we are killed."""
    for name in sorted(folders_of(paths)):
        folder = source.root / os.fsdecode(name)
        if folder.is_symlink() or folder.is_file():
            raise InputError(t("{}: a folder must be put back in its place. Move it away, and try again.", folder))
        if not folder.exists():
            folder.mkdir(0o700 if kept else 0o777)
            if kept:
                folder.chmod(kept.mode_of(name) | 0o700)
    for path in map(os.fsdecode, paths):
        _replace(source.root / path, scratch / path)


def _replace(file: Path, new: Path) -> None:
    draft = file.with_name(_DRAFT)
    draft.unlink(missing_ok=True)
    if not new.is_symlink():
        draft.touch(0o600)  # nobody else may read it before it has its mode
    shutil.copy(new, draft, follow_symlinks=False)
    if file.is_dir() and not file.is_symlink():
        file.rmdir()
    draft.replace(file)


def were_ignored(source: Source, base: str, now: str, digest: str) -> list[bytes]:
    """The new files that git ignored when the run began. With no digest of those, the base's own rules tell."""
    old, new = list_tree(source.root, base), list_tree(source.root, now)
    added = sorted(new.keys() - old.keys())
    if digest:
        names = ignored.load(store_of(source.root), digest)
        return [path for path in added if ignored.covering(names, path)]
    with scratch_folder() as scratch:
        _check_out(source, {path: old[path] for path in old if path.rpartition(b"/")[2] == b".gitignore"}, scratch)
        return sorted(ignored.among(source.root, added, scratch))


def save(source: Source, base: str, now: str, ref: str, message: str, leave: Collection[bytes] = ()) -> str:
    """Keep the change from `base` to the working tree, `now`, as a commit under a ref. Returns the saved tree."""
    old, new = list_tree(source.root, base), list_tree(source.root, now)
    # A file that has become ignored is not in the snapshot, yet going back would overwrite it.
    new = {path: new[path] for path in new.keys() - leave} | source.store(old.keys() - new.keys())
    tree = write_tree(source.root, new)
    originals.save(source, ref, originals.of_files(source, _among(new, differing(old, new))))
    if before := originals.load(source, base):  # that record follows the working tree, and this one must not
        originals.save(source, f"{ref}^", before)
    parent = git(source.root, "commit-tree", "--no-gpg-sign", "-m", _BASE_SUBJECT, base).decode().strip()
    commit = git(source.root, "commit-tree", "--no-gpg-sign", "-m", message, "-p", parent, tree).decode().strip()
    git(source.root, "update-ref", ref, commit)
    return tree


def move(source: Source, old: str, new: str, folder: Path | None = None) -> None:
    """Change the files that differ between two snapshots, in the working tree or in a copy."""
    wanted, kept = list_tree(source.root, new), originals.load(source, new)
    paths = differing(list_tree(source.root, old), wanted)
    files, gone = _among(wanted, paths), [path for path in paths if path not in wanted]
    if folder:
        _make_room(folder, list(files), gone)
        _lay_out(source, files, kept, folder)
        return
    with scratch_folder() as scratch:
        _lay_out(source, files, kept, scratch)
        _make_room(source.root, list(files), gone)
        _swap_in(source, list(files), kept, scratch)


def is_between(source: Source, old: str, new: str) -> bool:
    """Whether each file that a `move` changes is as it was before, or as it is after."""
    before, after = list_tree(source.root, old), list_tree(source.root, new)
    paths = differing(before, after)
    now = source.store(paths)
    return all(now.get(path) in (before.get(path), after.get(path)) for path in paths)


def mix(source: Source, base: str, candidate: str, globs: list[str]) -> str:
    """The snapshot that is the candidate where a path matches the globs, and the base elsewhere."""
    named = matcher(globs).search
    files = {path: file for path, file in list_tree(source.root, base).items() if not named(os.fsdecode(path))}
    files |= {path: file for path, file in list_tree(source.root, candidate).items() if named(os.fsdecode(path))}
    return write_tree(source.root, files)


def reapply(source: Source, old: str, new: str, ref: str, *, mark_conflicts: bool = False) -> list[str]:
    """Bring back the change that `save` kept, merged with what has changed since. Returns the files in conflict.

    If there is one, nothing is written; or, with `mark_conflicts`, it gets git's markers. Where a file cannot hold
    those, it stays as it is, and the saved one is put beside it.
    """
    before, after, kept = list_tree(source.root, old), list_tree(source.root, new), originals.load(source, ref)
    paths = differing(before, after)
    linked = linked_folders(source.root, folders_of(paths))
    wanted: list[bytes] = []
    gone: list[bytes] = []
    beside: list[bytes] = []
    conflicts = []
    with scratch_folder() as bases, scratch_folder() as saved:
        kept_base = originals.load(source, f"{ref}^")
        _lay_out(source, _among(before, paths), kept_base, bases)
        _lay_out(source, _among(after, paths), kept, saved)
        stored = source.store(paths)
        for path in paths:
            name = os.fsdecode(path)
            ours = None if path.startswith(linked) else _read(source.root / name)
            base = _read(bases / name) if path in before else None
            theirs = _read(saved / name) if path in after else None
            if ours == base or (ours is None and stored.get(path) == before.get(path)):  # or outside a sparse checkout
                (wanted if theirs else gone).append(path)
                if kept_base and ours and theirs and not (ours[0] or theirs[0]):
                    (saved / name).chmod(_merged_mode(source.root / name, bases / name, saved / name))
            elif ours != theirs:
                merged, clean = _merge_files(source, name, bases if base else None, saved) if ours and theirs else _NOT
                (wanted if merged else beside).append(path)
                conflicts += [] if clean else [name]
        if conflicts and not mark_conflicts:
            return conflicts
        _make_room(source.root, wanted, gone)
        _swap_in(source, wanted, kept, saved)
        for name in map(os.fsdecode, _among(after, beside)):
            (source.root / name).parent.mkdir(parents=True, exist_ok=True)
            spare = (source.root / f"{name}.saved{number or ''}.orig" for number in count())
            _replace(next(file for file in spare if not os.path.lexists(file)), saved / name)
    return conflicts


def _read(file: Path) -> tuple[bool, bytes] | None:
    """Whether it is a link, and its bytes."""
    if file.is_symlink():
        return True, bytes(file.readlink())
    return (False, file.read_bytes()) if file.is_file() else None


def _merge_files(source: Source, name: str, bases: Path | None, saved: Path) -> tuple[bool, bool]:
    """Merge the working tree's file into the saved one. Whether that could be done, and whether with no conflict."""
    ours, base, theirs = source.root / name, bases / name if bases else Path(os.devnull), saved / name
    if any(file.is_symlink() or b"\0" in file.read_bytes() for file in (ours, base, theirs)):
        return _NOT
    mode = _merged_mode(ours, base, theirs)
    theirs.chmod(0o600)
    try:
        git(source.root, "merge-file", "-L", "saved", "-L", "base", "-L", "now", str(theirs), str(base), str(ours))
        clean = True
    except ToolError:
        clean = False
    theirs.chmod(mode)
    return True, clean


def _merged_mode(*files: Path) -> int:
    ours, base, theirs = (stat.S_IMODE(file.stat().st_mode) for file in files)
    return ours if theirs == base else theirs


def merge_blobs(source: Source, ours: File | None, base: File | None, theirs: File | None) -> File | None:
    """None if they conflict."""
    if not ours or not base or not theirs or any(not mode.startswith(b"100") for mode, _ in (ours, base, theirs)):
        return None
    with scratch_folder() as scratch:
        copies = [scratch / name for name in ("ours", "base", "theirs")]
        try:
            for copy, (_, blob) in zip(copies, (ours, base, theirs), strict=True):
                copy.write_bytes(git(source.root, "cat-file", "blob", blob.decode()))
            text = git(source.root, "merge-file", "--stdout", *map(str, copies))
        except ToolError:  # a conflict, or a binary file
            return None
    mode = ours[0] if theirs[0] == base[0] else theirs[0]
    return mode, git(source.root, "hash-object", "-w", "--stdin", stdin=text).strip()


def export(source: Source, tree: str, folder: Path) -> None:
    """Fill a folder of ours with a snapshot, and nothing else."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    _lay_out(source, list_tree(source.root, tree), originals.load(source, tree), folder)
