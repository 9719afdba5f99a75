"""Listing and reading a repository's C++ files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from passgate._util.globs import matcher
from passgate.errors import InputError
from passgate.language import t

_CPP = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".h", ".hh", ".hpp", ".hxx", ".inc")
_NOT_SOURCE = re.compile(r"\.git|\.passgate|\.?venv|node_modules|_?build|build_out|build-.*|cmake-build-.*")
# Literals are matched too, so that a `//` inside one does not start a comment.
_COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*+"?|'\\?.')""", re.DOTALL)


def cpp_name(path: str) -> bool:
    return path.lower().endswith(_CPP)


def cpp_files(root: Path, files: Sequence[str] | None) -> list[str]:
    if not root.is_dir():
        raise InputError(t("{}: no such folder. Name the root of the compiler's source.", root))
    return sorted(path for path in (_walk(root) if files is None else files) if cpp_name(path))


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if not _NOT_SOURCE.fullmatch(name) and not Path(folder, name, "CMakeCache.txt").exists()
        ]
        relative = Path(folder).relative_to(root)
        yield from ((relative / name).as_posix() for name in names)


def matching(paths: Sequence[str], globs: Sequence[str]) -> list[str]:
    """No globs at all select everything."""
    return list(filter(matcher(globs or ["."]).search, paths))


def stem(path: str) -> str:
    return PurePosixPath(path).stem


def read_text(root: Path, path: str) -> str:
    """Empty for a listed file that has been deleted, or a link that leads nowhere."""
    file = root / path
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def without_comments(text: str) -> str:
    return _COMMENT_OR_LITERAL.sub(lambda match: match[1] or " ", text)
