"""Keeping runs where `git clean` and `git stash --all` do not reach: in git's own folder, behind a link."""

from __future__ import annotations

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from passgate._util import files
from passgate.engine.source.git import commit_of, fields, git, git_folders, store_of


def link(path: Path, target: Path) -> None:
    """Relative, so that the checkout can be moved or copied. What is there and is no link stays."""
    if path.is_symlink() and path.resolve() != target.resolve():
        path.unlink(missing_ok=True)
    with suppress(FileExistsError):
        path.symlink_to(os.path.relpath(target, path.parent.resolve()))


def outlive_worktree(root: Path) -> None:
    """`git worktree remove` deletes a linked worktree's own git folder, so its store lies in the shared one."""
    own, shared = git_folders(root)
    if own != shared and own.is_dir() and not (store := store_of(root)).exists():
        # git gives a removed worktree's name to the next one.
        target = shared / store.name / "worktrees" / f"{own.name}-{os.urandom(4).hex()}"
        target.mkdir(parents=True)
        if store.is_symlink():  # its folder was deleted
            store.unlink(missing_ok=True)
        with suppress(FileExistsError):
            store.symlink_to(os.path.relpath(target, own))


def is_stashed(root: Path) -> bool:
    """Whether `git stash pop` will bring `.passgate/` back. It complains of each file that is there already."""
    untracked = commit_of(root, "refs/stash^3")
    return bool(untracked and git(root, "ls-tree", untracked, ".passgate"))


def adopt(shown: Path, runs: Path) -> None:
    """Move the runs of a real folder to the safe one, and leave a link in its place.

    A run that is being written, or that git tracks, stays. The folder then stays too, with a link for each other run.
    """
    with files.locked(runs.with_name("lock")):
        if shown.is_symlink():  # another process was first
            return
        tracked = {os.fsdecode(name).partition("/")[0] for name in fields(git(shown, "ls-files", "-z"))}
        staying = False
        for path in sorted(shown.iterdir()):
            if path.is_symlink() and (path.resolve().parent == runs or not path.exists()):
                path.unlink()
            elif path.name in tracked or (path.is_dir() and files.is_locked(path / "lock")):
                staying = True
            else:
                _move(path, runs / path.name)
        if staying:
            for path in runs.glob("[!.]*"):
                if not os.path.lexists(shown / path.name):
                    link(shown / path.name, path)
        else:
            shown.rmdir()
            link(shown, runs)


def _move(path: Path, to: Path) -> None:
    """Of two copies of a run, the one that has got further keeps the name. The other is hidden, and not deleted."""
    if os.path.lexists(to):
        hidden = to.with_name(f".{to.name}.{time.time_ns()}")
        if _progress(path) >= _progress(to):
            to.rename(hidden)
        else:
            to = hidden
    if path.is_symlink():
        link(to, path.resolve())
        path.unlink()
        return
    try:
        path.rename(to)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_to_another_disk(path, to)


def _move_to_another_disk(path: Path, to: Path) -> None:
    """At every moment, each folder that has the run's name is whole."""
    import shutil

    if not path.is_dir():
        shutil.move(path, to)
        return
    draft = to.with_name(".arriving")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        shutil.copytree(path, draft, symlinks=True)
        draft.rename(to)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(path.rename(path.with_name(f".{path.name}.moved")))


def _progress(folder: Path) -> int:
    journal = folder / "journal.jsonl"
    return journal.stat().st_size if journal.is_file() else 0
