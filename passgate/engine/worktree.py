"""Putting a snapshot back on disk: into the user's working tree, or into a folder of ours."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from passgate.engine.git import File, Files, git, git_folders, list_tree, scratch_index, write_tree
from passgate.engine.listing import Listing
from passgate.engine.scope import matcher
from passgate.engine.source import Source
from passgate.errors import InputError, ToolError

_DRAFT = ".passgate~"  # a backup's name, so that it is never source


def _differing(old: Files, new: Files) -> list[bytes]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def _write(source: Source, folder: Path, wanted: Files, paths: list[bytes]) -> None:
    """Make these paths under the folder what `wanted` says, deleting those that it lacks."""
    for path in paths:
        if path not in wanted:
            file = folder / os.fsdecode(path)
            with suppress(FileNotFoundError, NotADirectoryError):
                file.unlink()
            with suppress(OSError):
                for parent in file.parents[: path.count(b"/")]:
                    parent.rmdir()
    files = {path: wanted[path] for path in paths if path in wanted}
    for path in files:
        # Git would delete such a folder, with any ignored files that are left in it.
        if (file := folder / os.fsdecode(path)).is_dir() and not file.is_symlink() and any(file.iterdir()):
            raise InputError(f"{file}: a folder stands where a file must be put back. Move it away, and try again.")
    if folder == source.root:
        _swap_in(source, files)
    else:
        _check_out(source, files, folder)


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


def _swap_in(source: Source, files: Files) -> None:
    """Each file by a rename. Git deletes a file before it writes it, and goes on writing after we are killed."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        _check_out(source, files, Path(scratch))
        for name in map(os.fsdecode, files):
            file = source.root / name
            for parent in file.parents[: name.count("/")]:
                if parent.is_symlink() or parent.is_file():
                    raise InputError(f"{parent}: a folder must be put back in its place. Move it away, and try again.")
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(_DRAFT)
            draft.unlink(missing_ok=True)
            shutil.copy(Path(scratch, name), draft, follow_symlinks=False)
            if file.is_dir() and not file.is_symlink():
                file.rmdir()
            draft.replace(file)


def save(source: Source, base: str, now: str, ref: str, message: str) -> str:
    """Keep the change from `base` to `now` as a commit under a ref, for `git show`. Returns the saved tree."""
    old, new = list_tree(source.root, base), list_tree(source.root, now)
    # A file that has become ignored is not in the snapshot, yet going back would overwrite it.
    tree = write_tree(source.root, new | source.store(old.keys() - new.keys()))
    parent = git(source.root, "commit-tree", "--no-gpg-sign", "-m", "The round's base", base).decode().strip()
    commit = git(source.root, "commit-tree", "--no-gpg-sign", "-m", message, "-p", parent, tree).decode().strip()
    git(source.root, "update-ref", ref, commit)
    return tree


def move(source: Source, old: str, new: str, folder: Path | None = None) -> None:
    """Change the files that differ between two snapshots, in the working tree or in a copy."""
    wanted = list_tree(source.root, new)
    _write(source, folder or source.root, wanted, _differing(list_tree(source.root, old), wanted))


def is_between(source: Source, old: str, new: str) -> bool:
    """Whether each file that a `move` changes is as it was before, or as it is after."""
    before, after = list_tree(source.root, old), list_tree(source.root, new)
    paths = _differing(before, after)
    now = source.store(paths)
    return all(now.get(path) in (before.get(path), after.get(path)) for path in paths)


def mix(source: Source, base: str, candidate: str, globs: list[str]) -> str:
    """The snapshot that is the candidate where a path matches the globs, and the base elsewhere."""
    named = matcher(globs).search
    files = {path: file for path, file in list_tree(source.root, base).items() if not named(os.fsdecode(path))}
    files |= {path: file for path, file in list_tree(source.root, candidate).items() if named(os.fsdecode(path))}
    return write_tree(source.root, files)


def reapply(source: Source, old: str, new: str) -> bool:
    """Like `move`, merging with what has changed since. If that does not go cleanly, nothing is written."""
    before, after = list_tree(source.root, old), list_tree(source.root, new)
    paths = _differing(before, after)
    now = source.store(paths)
    for path in paths:
        if now.get(path) not in (before.get(path), after.get(path)):
            if not (merged := _merge(source, now.get(path), before.get(path), after.get(path))):
                return False
            after[path] = merged
    _write(source, source.root, after, paths)
    return True


def _merge(source: Source, ours: File | None, base: File | None, theirs: File | None) -> File | None:
    if not ours or not base or not theirs or any(not mode.startswith(b"100") for mode, _ in (ours, base, theirs)):
        return None
    import tempfile

    with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        copies = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for copy, (_, blob) in zip(copies, (ours, base, theirs), strict=True):
            copy.write_bytes(git(source.root, "cat-file", "blob", blob.decode()))
        try:
            text = git(source.root, "merge-file", "--stdout", *map(str, copies))
        except ToolError:  # a conflict, or a binary file
            return None
    mode = ours[0] if theirs[0] == base[0] else theirs[0]
    return mode, git(source.root, "hash-object", "-w", "--stdin", stdin=text).strip()


def export(source: Source, tree: str, folder: Path) -> None:
    """Fill a folder of ours with a snapshot, and nothing else."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    files = list_tree(source.root, tree)
    _write(source, folder, files, list(files))
