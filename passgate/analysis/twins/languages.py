"""Which grammar reads a file, and which files are searched together."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PurePosixPath

from passgate.errors import InputError, near_miss
from passgate.language import listed, t

_CODE = {  # not a message
    **{name: name for name in ("c", "dart", "go", "java", "lua", "nix", "php", "scala", "swift", "tsx")},
    "python": "py pyi",
    "cpp": "cc cpp cxx c++ h hh hpp hxx inc inl ipp tcc cu cuh hip kps xpu cce",
    "bash": "sh bash",
    "csharp": "cs",
    "elixir": "ex exs",
    "haskell": "hs",
    "javascript": "js jsx mjs cjs",
    "kotlin": "kt kts",
    "ruby": "rb",
    "rust": "rs",
    "solidity": "sol",
    "typescript": "ts mts cts",
}
_DATA = {"css": "css", "hcl": "hcl tf", "html": "html htm", "json": "json", "yaml": "yaml yml"}  # not a message
SUFFIXES = {f".{suffix}": name for name, suffixes in (_CODE | _DATA).items() for suffix in suffixes.split()}
_ALIASES = {"py": "python", "c++": "cpp", "cuda": "cpp", "cu": "cpp", "js": "javascript", "ts": "typescript"}

C_LIKE = ("c", "cpp")
WITH_CALLERS = ("python", *C_LIKE)
_FAMILIES = (C_LIKE, ("typescript", "tsx"))


def language_of(path: str) -> str | None:
    return SUFFIXES.get(PurePosixPath(path).suffix.lower())


def named(name: str) -> list[str]:
    language = _ALIASES.get(name.lower(), name.lower())
    if language not in SUFFIXES.values():
        known = sorted({*SUFFIXES.values(), "cuda"})
        hint = near_miss(name, known) or t(" Use: {}", listed(known))
        raise InputError(t("'{}' is not a known language.", name) + hint)
    return _with_relatives([language])


def of_files(paths: Iterable[str]) -> list[str]:
    return _with_relatives(language for language in map(language_of, paths) if language and language in _CODE)


def _with_relatives(languages: Iterable[str]) -> list[str]:
    """The twin of a fault in a .cu file may well be in a .c file."""
    chosen = set(languages)
    return sorted(chosen.union(*(family for family in _FAMILIES if chosen.intersection(family))))
