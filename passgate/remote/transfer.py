"""Files on their way through Prefect, and putting them on disk under names that are not to be trusted."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable
from pathlib import Path

from passgate.errors import InputError
from passgate.language import t

MAX_BYTES = 32 << 20
MAX_FILES = 1000


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode(text: str) -> bytes:
    return base64.b64decode(text)


def require_small(what: object, size: int, count: int = 1) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        limit = t("{}: at most {} MiB in {:,} files can be sent through Prefect.", what, MAX_BYTES >> 20, MAX_FILES)
        raise InputError(t("{} Send less, or copy it to the worker's host and submit it there.", limit))


def pack(paths: Iterable[Path]) -> dict[str, str]:
    """Files and folders, each under its own last name."""
    files: dict[str, Path] = {}
    size = 0
    for path in paths:
        if not path.is_file() and not path.is_dir():
            raise InputError(t("{}: no such file or folder.", path))
        for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
            if (name := str(path.resolve().name / file.relative_to(path))) in files:
                raise InputError(t("{} and {} have the same name. Rename one.", file, files[name]))
            files[name], size = file, size + file.stat().st_size
            require_small(path, size, len(files))
    return {name: encode(file.read_bytes()) for name, file in sorted(files.items())}


def inside(folder: Path, name: str) -> Path:
    """Where a name from the server belongs. It must lead, by no link, to a place below the folder."""
    parts = name.split("/")
    if "\0" in name or any(part.lower() in ("", ".", "..", ".git") for part in parts):
        raise InputError(t("the server sent the unsafe file name {!r}. Report this to its administrator.", name))
    path = folder.joinpath(*parts)
    if link := next((each for each in [path, *path.parents][: len(parts)] if each.is_symlink()), None):
        raise InputError(t("{} is a link, and nothing is written through one. Name another folder.", link))
    return path


def place(folder: Path, name: str, data: bytes) -> Path:
    """Write a new file. One that is there already must be the same."""
    path = inside(folder, name)
    if os.path.lexists(path):
        if not path.is_file() or path.stat().st_size != len(data) or path.read_bytes() != data:
            raise InputError(t("{} is there already, and differs. Move it away, or name another folder.", path))
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(data)
    return path
