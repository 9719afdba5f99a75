"""The lines that an edit has changed, less comments, layout, declarations of types and the inside of moved blocks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import PurePath

HEADERS = frozenset({".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp", ".tcc", ".def", ".cuh"})
_HASH_COMMENTS = frozenset({".py", ".pyx", ".sh", ".rb", ".pl", ".pm", ".tcl", ".jl"})
CODE = HEADERS | _HASH_COMMENTS | {".c", ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".cu", ".cce", ".m", ".mm", ".rs"}
CODE |= {".go", ".zig", ".d", ".swift", ".s", ".f", ".f90", ".ml", ".hs", ".td", ".y", ".yy", ".l"}
CODE |= {".js", ".mjs", ".ts", ".lua", ".java", ".kt", ".scala", ".cs"}

_MOVED_BLOCK = 3
"""So many lines in a row are a block that has moved. Fewer may be alike by chance."""
_STRING = r'"(?:\\.|[^"\\\n])*"'
_C_TEXT = rf"""R"(?P<mark>\w*)\(.*?\)(?P=mark)"|{_STRING}|'(?:\\.[^'\n]{{0,8}}|[^'\\\n])'"""
_C = re.compile(rf"(?P<text>{_C_TEXT})|//[^\n]*|/\*.*?\*/|[^\S\n]+", re.DOTALL)
# In a script, indentation may be meaning.
_SCRIPT = re.compile(rf"(?P<text>{_STRING}|'(?:\\.|[^'\\\n])*')|[^\S\n]*(?:(?<!\S)#[^\n]*|(?=\n))", re.DOTALL)
_SPACE = re.compile(r"(?<!\w) | (?!\w)")
# Compilers put clean-up for exceptions, and members that they write themselves, on such lines. Neither need ever run.
_NO_STATEMENT = re.compile(
    r"(?:[\s{}()\[\];,]|\b(?:else|try|do)\b)*"
    r"|(?:template<.*>)?(?:pub(?:\(\w+\))? ?)?(?:class|struct|union|enum) [^=(]*"
    r"|.*=(?:default|delete);|using .*|#\[.*"
)
_MACRO = re.compile(r"#define \w+\(")


@dataclass
class Edited:
    """One file."""

    lines: set[int] = field(default_factory=set)
    moved: list[list[int]] = field(default_factory=list)
    """Blocks that have only moved. Their place is new, and their inside is not."""
    macros: list[int] = field(default_factory=list)
    """Changed lines of macros with arguments. Their code is recorded where they are used."""

    @property
    def all(self) -> set[int]:
        return self.lines.union(*self.moved)


def edited_lines(texts: Mapping[str, tuple[str, str]]) -> dict[str, Edited]:
    """`texts` has each file's old and new text. A file in which no code is new is left out."""
    added: dict[str, list[list[tuple[int, str]]]] = defaultdict(list)
    removed: set[tuple[str, ...]] = set()
    macros = {}
    for name, (old_text, new_text) in texts.items():
        new_lines = _plain_lines(name, new_text)
        old, new = [text for _, text in _statements(_plain_lines(name, old_text))], _statements(new_lines)
        macros[name] = _macro_lines(new_lines)
        for kind, a, b, c, d in SequenceMatcher(None, old, [text for _, text in new], len(new) > 5000).get_opcodes():
            if kind != "equal":
                removed.update(tuple(old[n : n + _MOVED_BLOCK]) for n in range(a, b - _MOVED_BLOCK + 1))
                added[name].append(new[c:d])
    edits = {name: _split(runs, removed) for name, runs in added.items() if any(runs)}
    for name, edit in edits.items():
        edit.macros = sorted(edit.lines & macros[name])
    return edits


def _plain_lines(name: str, text: str) -> list[str]:
    def plain(match: re.Match[str]) -> str:
        """Spaces in a string are kept from what removes the others."""
        return (match["text"] or "").replace(" ", "\0") or "\n" * match[0].count("\n") or " "

    text = re.sub(r"\r\n?", "\n", text)
    if PurePath(name).suffix.lower() in _HASH_COMMENTS:
        return _SCRIPT.sub(lambda match: match["text"] or "", text).split("\n")
    return [_SPACE.sub("", re.sub("  +", " ", line)) for line in _C.sub(plain, text).split("\n")]


def _statements(lines: list[str]) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(lines, 1) if not _NO_STATEMENT.fullmatch(line)]


def _macro_lines(lines: list[str]) -> set[int]:
    found: set[int] = set()
    for number, line in enumerate(lines, 1):
        if _MACRO.match(line) or (number - 1 in found and lines[number - 2].endswith("\\")):
            found.add(number)
    return found


def _split(runs: list[list[tuple[int, str]]], removed: set[tuple[str, ...]]) -> Edited:
    edit = Edited()
    for run in runs:
        texts, moved_until = [text for _, text in run], 0
        for n, (number, _) in enumerate(run):
            if tuple(texts[n : n + _MOVED_BLOCK]) in removed:
                if n >= moved_until:
                    edit.moved.append([])
                moved_until = n + _MOVED_BLOCK
            if n < moved_until:
                edit.moved[-1].append(number)
            else:
                edit.lines.add(number)
    return edit
