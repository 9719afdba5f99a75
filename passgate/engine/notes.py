"""Reading a Markdown note: its sections, and which of their words are the writer's own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate._util.files import read_start
from passgate.errors import InputError
from passgate.language import t

MAX_BYTES = 256 << 10

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|(?=[^\s#])(?<=##))(.*)")
_NUMBERING = r"^[\W_]*(?:\d+(?:\.\d+)*|[一二三四五六七八九十]+)[.)）、．\s]"
_PLACEHOLDERS = {"", "todo", "tbd", "fixme", "xxx", "待补充", "待填写", "待定"}


@dataclass(frozen=True)
class Note:
    headings: dict[str, str]
    """Each second-level heading as typed, by `heading_key`."""
    own: dict[str, str]
    """By the same key: the section's text, less comments and the lines that a form supplied."""
    other_levels: set[str]
    loose: str
    """The writer's text that is in no section."""

    def section(self, names: Iterable[str]) -> str | None:
        """The text under any of these headings; None if the note has none of them."""
        found = [self.own[key] for key in dict.fromkeys(map(heading_key, names)) if key in self.own]
        return "\n\n".join(filter(None, found)) if found else None


def heading_key(heading: str) -> str:
    """A heading less its numbering, emphasis, punctuation and case."""
    return _words(re.sub(_NUMBERING, "", heading))


def _words(line: str) -> str:
    return re.sub(r"[\W_]+", "", line).casefold()


def read_text(path: Path) -> str:
    data = read_start(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(t("{}: over the limit of {} KiB for a note. Quote less of the logs.", path, MAX_BYTES >> 10))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(t("{}: not UTF-8 text. Save it as UTF-8, and submit it again.", path)) from error


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its heading level, which is 0 for ordinary text and inside code blocks."""
    lines = _COMMENT.sub("", uncoloured(text)).splitlines()
    fence, underlined = "", False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        mark = _FENCE.match(line)
        if underlined:
            underlined = False
        elif fence or mark:
            fence = ("" if mark and mark[1].startswith(fence) else fence) if fence or not mark else mark[1]
            yield 0, line
        elif heading := _HEADING.match(line):
            yield len(heading[1]), heading[2].rstrip("# \t")
        elif 0 < len(line.strip()) <= 40 and re.fullmatch(r"-{4,}\s*", following) and line.strip()[-1] not in ".。|":
            underlined = True
            yield 2, line.strip()
        else:
            yield 0, line


def parse(text: str, forms: Iterable[str] = ()) -> Note:
    # By their words alone, so that a formatter which pads a table does not make it the writer's own.
    supplied = {_words(line) for form in forms for _, line in _lines(form)} - {""}
    headings: dict[str, str] = {}
    bodies: dict[str, list[str]] = {}
    other_levels = set()
    loose: list[str] = []
    body = loose
    for level, line in _lines(text):
        if level == 2:
            headings.setdefault(heading_key(line), line)
            body = bodies.setdefault(heading_key(line), [])
        elif level:
            other_levels.add(heading_key(line))
            body = body if level > 2 else loose
            body += [] if _words(line) in supplied else [f"**{line}**"]
        elif _words(line) not in supplied and not (supplied and re.fullmatch(r"\|[-|: ]+", line.strip())):
            body.append(line.rstrip())
    return Note(headings, {key: _own(lines) for key, lines in bodies.items()}, other_levels, _own(loose))


def _own(lines: list[str]) -> str:
    prose = (line for line in lines if not re.fullmatch(r"\*\*[^*]*\*\*", line) and not _FENCE.match(line))
    if all(_words(line) in _PLACEHOLDERS for line in prose):
        return ""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
