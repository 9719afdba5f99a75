"""What a patch changed: files, functions and lines; and as much of it as a page can show."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from passgate.analysis.twins.languages import C_LIKE, language_of

Sources = Callable[[str], tuple[str, str]]
"""Gives a file's text before and after the patch; empty where there is none."""

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_SHOWN_HEADERS = ("--- ", "+++ ", "new file", "deleted file", "old mode", "new mode")  # not a message
_LONGEST_LINE = 240
_NEARBY_LINES = 3


@dataclass
class FileChange:
    path: str
    binary: bool = False
    added: int = 0
    removed: int = 0
    functions: list[str] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)
    """First and last line of each changed stretch, in the new file."""
    text: list[str] = field(default_factory=list)
    """Its part of the patch, each hunk headed by the functions that it changes."""

    @property
    def lines(self) -> list[str]:
        return [str(first) if first == last else f"{first}–{last}" for first, last in self.spans]

    def touch(self, line: int) -> None:
        if self.spans and line - self.spans[-1][1] <= _NEARBY_LINES:
            self.spans[-1] = self.spans[-1][0], max(line, self.spans[-1][1])
        else:
            self.spans.append((line, line))


def _path(header: bytes) -> str:
    """From `a/PATH b/PATH`. With renames off the two are the same, which settles where a name with spaces ends."""
    name = header[: len(header) // 2]
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return os.fsdecode(name[2:])


def _changed_lines(hunk: list[str]) -> Iterator[tuple[bool, int, int]]:
    """Whether each was added, and where it stands in the old and the new file."""
    start = _HUNK.match(hunk[0])
    assert start
    old, new = int(start[1]), int(start[2])
    for line in hunk[1:]:
        if line.startswith(("+", "-")):
            yield line[0] == "+", old, new
        old += line.startswith((" ", "-"))
        new += line.startswith((" ", "+"))


def _owners(source: str) -> dict[int, str]:
    """By line, the C++ function, else the type, that it is in. Git names the last above a hunk, often a neighbour."""
    from ast_grep_py import SgRoot

    from passgate.analysis.twins import cuda, syntax

    names: dict[int, str] = {}
    kinds = ("function_definition", "class_specifier", "struct_specifier", "union_specifier", "enum_specifier")
    # An outer definition comes first, so an inner one has the last word.
    for node in SgRoot(cuda.as_cpp(source), "cpp").root().find_all(any=[{"kind": kind} for kind in kinds]):
        name = syntax.function_around(node).name or "::".join(syntax.name_parts(node.field("name")))
        if name and node.field("body"):
            whole = parent if (parent := node.parent()) and parent.kind() == "template_declaration" else node
            names |= dict.fromkeys(range(whole.range().start.line + 1, whole.range().end.line + 2), name)
    return names


def _file(section: bytes, sources: Sources | None) -> FileChange:
    header, _, body = section.partition(b"\n")
    change = FileChange(_path(header))
    # To Markdown, a carriage return is the end of a line.
    text = body.decode(errors="replace").replace("\r", "")
    top, *hunks = (part.removesuffix("\n").split("\n") for part in re.split(r"(?m)^(?=@@ -)", text))
    change.binary = any(line.startswith(("GIT binary patch", "Binary files")) for line in top)
    change.text = [line for line in top if line.startswith(_SHOWN_HEADERS)] if hunks else []
    is_cpp = hunks and language_of(change.path) in C_LIKE
    before, after = map(_owners, sources(change.path)) if sources and is_cpp else ({}, {})
    for hunk in hunks:
        names: dict[str, None] = {}
        for added, old, new in _changed_lines(hunk):
            change.added += added
            change.removed += not added
            if new:
                change.touch(new)
            if name := after.get(new) if added else before.get(old):
                names[name] = None
        change.functions += [name for name in names if name not in change.functions]
        numbers = hunk[0][: hunk[0].index("@@", 2) + 2]
        change.text += [f"{numbers} {', '.join(names)}".rstrip() if before or after else hunk[0], *hunk[1:]]
    return change


def describe(patch: bytes, sources: Sources | None = None) -> list[FileChange]:
    """`patch` is git's, made without rename detection. Without `sources`, no function is named."""
    return [_file(section, sources) for section in re.split(rb"(?m)^diff --git ", patch)[1:]]


def excerpt(changes: list[FileChange], most: int = 120) -> tuple[str, int]:
    """The patch's first lines, and how many are left out."""
    lines = [line for change in changes for line in change.text]
    shown = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines[:most]]
    return "\n".join(shown), len(lines) - len(shown)
