"""The files that a command names. A change to one of them can change what the command's passing means."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from passgate.task import Command, as_variable

_SUFFIXES = (".py", ".sh", ".bash")


def _words(command: Command | None, root: Path) -> list[str]:
    line = re.sub(rf"(?:{re.escape(str(root))}|\$PASSGATE_ROOT|\$\{{PASSGATE_ROOT\}})\"?/", "", as_variable(command))
    return [word.removeprefix("./") for word in re.split(r"""[\s"';&|<>=()]+|::""", line) if word]


def named(command: Command | None, root: Path, paths: Iterable[str]) -> list[str]:
    """Those of these paths that it names: from the root, from a folder that it enters, or as `-m a.module`."""
    words = _words(command, root)
    after = list(zip(["", *words], words, strict=False))
    folders = ["", *(f"{word.rstrip('/')}/" for before, word in after if before == "cd")]
    files = {folder + word for folder in folders for word in words}
    modules = tuple(f"/{word.replace('.', '/')}.py" for before, word in after if before == "-m")
    return [path for path in paths if path in files or f"/{path}".endswith(modules)]


def scripts(command: Command | None, root: Path) -> dict[str, Path]:
    """Each script that it names, also one that is ignored or lies outside the repository."""
    return {word: root / word for word in _words(command, root) if word.endswith(_SUFFIXES)}
