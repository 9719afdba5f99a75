"""Choosing and reading a repository's C++ files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from passgate._util.globs import matcher

_CPP = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".h", ".hh", ".hpp", ".hxx", ".inc")
# Literals are matched too, so that a `//` inside one does not start a comment.
_COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*+"?|'\\?.')""", re.DOTALL)


def cpp_name(path: str) -> bool:
    return path.lower().endswith(_CPP)


def matching(paths: Sequence[str], globs: Sequence[str] = ()) -> list[str]:
    """The C++ files among them. No globs at all select every one."""
    return sorted(filter(matcher(globs or ["."]).search, filter(cpp_name, paths)))


def stem(path: str) -> str:
    return PurePosixPath(path).stem


def read_text(root: Path, path: str) -> str:
    """Empty for a listed file that has been deleted, or a link that leads nowhere."""
    file = root / path
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def without_comments(text: str) -> str:
    return _COMMENT_OR_LITERAL.sub(lambda match: match[1] or " ", text)
