"""A copy of the source to build in, for build systems that write beside their input."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from passgate.task import Repository, is_litter, load_cache, save_cache, walk

_RECORD = ".passgate-copied"
_COMPILED = (b"\x7fELF", b"!<ar")
_LONG_AGO = 1_000_000  # seconds; make gives 0 and 1 special meanings
_ON_THE_WAY = (".o", ".obj", ".lo", ".la", ".d", ".po", ".plo", ".gch", ".log", ".status")
_MOST_IGNORED_BYTES = 4 << 20


def ignored_inputs(repository: Repository) -> dict[str, Path]:
    """Small files that git ignores, right beside the source. The build may need them, as it does a config.mk."""
    root, known = repository.root, {*repository.working_files(), "passgate.yaml", ".git"}
    folders = {(root / name).parent for name in known}
    beside = {str(path.relative_to(root)): path for folder in sorted(folders) for path in sorted(folder.glob("*"))}
    return {
        name: path
        for name, path in beside.items()
        if name not in known and path.is_file() and _is_lasting(path) and not _is_compiled(path)
        if path.stat().st_size <= _MOST_IGNORED_BYTES
    }


def update(folder: Path, files: Mapping[str, Path], digest: Callable[[Path], str | None]) -> None:
    """Bring in the files that have changed since the last time, and leave what builds have made.

    The record has what each copy was made from, and the time that it was given.
    """
    copied, is_first = load_cache(folder / _RECORD), not any(folder.iterdir())
    now = {name: _identity(path, digest) for name, path in files.items() if _is_file(path)}
    changed = {name for name in now if now[name] != copied.get(name, [""])[0] or not os.path.lexists(folder / name)}
    forget(folder, changed)  # in case this is interrupted
    for name in copied.keys() - now.keys():
        _remove(folder / name)
        del copied[name]
    for name in sorted(changed):
        _copy(files[name], folder / name, keep_time=is_first)
        copied[name] = now[name], (folder / name).lstat().st_mtime_ns
    save_cache(folder / _RECORD, copied)


def forget(folder: Path, names: set[str]) -> None:
    """Have these files copied again, so that they look new. One that has gone from the source is removed."""
    save_cache(folder / _RECORD, load_cache(folder / _RECORD) | dict.fromkeys(names, ("", 0)))


def outside_git(folder: Path) -> dict[str, str]:
    """Variables with which a build's git commands do not find the user's repository above the copy."""
    return {"GIT_CEILING_DIRECTORIES": str(folder.parent)}


def python_from(root: Path, setting: str) -> Path | None:
    """Where the setting is a path, such as .venv/bin/python, one that holds in a copy too."""
    return root / Path(setting).expanduser() if "/" in setting else None


def install_what_was_made(folder: Path, install: Path) -> None:
    """`make install` is not asked: a Makefile that ignores DESTDIR would write into the system."""
    copied = load_cache(folder / _RECORD)
    for name, place in walk(str(folder)):
        path = Path(place)
        if name != _RECORD and _is_lasting(path) and path.lstat().st_mtime_ns != copied.get(name, ("", 0))[1]:
            (install / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, install / name, follow_symlinks=False)


def _is_lasting(path: Path) -> bool:
    return path.suffix.lower() not in _ON_THE_WAY and not is_litter(str(path))


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _identity(path: Path, digest: Callable[[Path], str | None]) -> str:
    return str(path.readlink()) if path.is_symlink() else f"{path.stat().st_mode:o} {digest(path)}"


def _is_compiled(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        return file.read(4) in _COMPILED


def _remove(path: Path) -> None:
    if _is_file(path):
        path.unlink()
    else:
        shutil.rmtree(path, ignore_errors=True)


def _copy(original: Path, copy: Path, *, keep_time: bool) -> None:
    """The first copy keeps its time, or make would regenerate files such as `configure`."""
    _remove(copy)
    copy.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copy2 if keep_time else shutil.copy)(original, copy, follow_symlinks=False)
    if _is_compiled(copy):  # the user's own build has left it, with other flags, and it must not look up to date
        os.utime(copy, (_LONG_AGO, _LONG_AGO))
