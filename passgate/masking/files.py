"""Taking secrets out of the files that a step has left."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from passgate.masking.finding import HIDDEN, is_distinct, swap_in_text
from passgate.masking.mask import Mask, Stream, current

_PIECE_BYTES = 1 << 20
_FOR_READING = (".txt", ".md", ".json", ".csv", ".html", ".xml", ".out", ".err")


def is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(8192)


def is_for_reading(name: Path) -> bool:
    """Whether a step's file is a log or report. In others, the shape of a secret may be a program's own text."""
    return name.suffix == ".log" or (len(name.parts) == 1 and name.suffix in _FOR_READING)


def pieces(path: Path, mask: Mask) -> Iterator[bytes]:
    """The file's bytes, masked."""
    stream = Stream(mask)
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            yield stream.feed(piece)
    yield stream.end()


def holds_secret(path: Path, mask: Mask) -> bool:
    with path.open("rb") as file:
        return any(piece != file.read(len(piece)) for piece in pieces(path, mask)) or bool(file.read(1))


def copy_masked(path: Path, copy: Path) -> bool | None:
    """Copy a file of the user's, and say whether a secret was masked. None if it holds one and is not text."""
    mask = current()
    masked = holds_secret(path, mask)
    if masked and not is_text(path):
        return None
    copy.parent.mkdir(parents=True, exist_ok=True)
    with copy.open("wb") as file:
        file.writelines(pieces(path, mask))
    if copy.stat().st_size <= _PIECE_BYTES and is_text(copy):
        # In a script, `TOKEN = "..."` is a secret, and `token = next_token` is not.
        text = copy.read_bytes().decode(errors="surrogateescape")
        quoted = {match[2] for match in re.finditer(r"""(["'])([^"'\s]+)(?=\1)""", text)}
        safe = swap_in_text(text, lambda value: HIDDEN if value in quoted and is_distinct(value) else value)
        copy.write_bytes(safe.encode(errors="surrogateescape"))
        masked |= safe != text
    return masked


def mask_folder(folder: Path, leave: Collection[str] = ()) -> None:
    """Mask its text files, but for the files and folders named in `leave`. No link is followed."""
    by_shape, by_value, left = current(), current(shapes=False), {folder / name for name in leave}
    for top, folders, names in os.walk(folder):
        here = Path(top)
        folders[:] = [name for name in folders if here / name not in left]
        for path in (here / name for name in names):
            mask = by_shape if is_for_reading(path.relative_to(folder)) else by_value
            if (mask.secrets or mask.shapes) and path not in left and not path.is_symlink():
                with suppress(PermissionError):  # `export` looks again
                    if path.is_file() and is_text(path) and holds_secret(path, mask):
                        _replace(path, mask)


def _replace(path: Path, mask: Mask) -> None:
    """By a new file, since the old one may be a hard link to the user's."""
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces(path, mask))
        shutil.copystat(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
