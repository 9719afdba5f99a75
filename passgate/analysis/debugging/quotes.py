"""The lines that a note quotes as evidence, and where they stand in logs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate.analysis.failures.lines import lines

SHORTEST = 6
"""A quotation with fewer letters and digits could stand in any log, so it is checked but proves nothing."""

_CODE = {"c", "cc", "cpp", "c++", "cuda", "cu", "h", "py", "python", "rust", "go", "java", "js", "ts", "cmake", "yaml"}
_ELISION = re.compile(r"\[\.\.\.\]|\.\.\.+|…+")
_FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})\s*([\w+]*)")
_PLACE = r"(?:`?[\w./-]+\.log`?(?::\d+)?`?[:：]?)"
_WHOLE_SPAN = re.compile(rf"\s*+(?:[-*+]|\d+[.)])?\s*+(?:{_PLACE}\s*+)?`([^`]+)`\s*+(?:[(（]{_PLACE}[)）])?[.。]?\s*")


@dataclass(frozen=True)
class Quote:
    text: str
    is_code: bool = False
    """It stands in a block that is marked as a programming language, so it may be from the source."""

    @property
    def is_telling(self) -> bool:
        return len(re.sub(r"[\W_]+", "", self.text)) >= SHORTEST

    @property
    def parts(self) -> list[str]:
        """What must stand in one line, in this order. Dots stand for text that is left out."""
        return [part.strip() for part in _ELISION.split(_even(self.text)) if part.strip()]


def _even(line: str) -> str:
    return " ".join(uncoloured(line).split())


def _quoted(text: str) -> Iterator[Quote]:
    fence, language, before = "", "", ""
    for line in text.splitlines():
        mark = _FENCE.match(line)
        if mark and (not fence or mark[1].startswith(fence)):
            fence, language = ("", "") if fence else (mark[1], mark[2].lower())
        elif fence:
            yield Quote(line.strip(), language in _CODE)
        elif span := _WHOLE_SPAN.fullmatch(line.lstrip("> ")):
            yield Quote(span[1])
        elif line.lstrip().startswith(">") or (line.startswith(("    ", "\t")) and not before.strip()):
            yield Quote(line.lstrip("> \t").rstrip())
            continue  # so that an indented block goes on
        before = line


def read_quotes(text: str) -> list[Quote]:
    """The lines of code blocks and block quotations, and any line that is one code span."""
    quotes = (Quote(re.sub(r"^[\w./-]+\.log:\d+:\s?", "", quote.text), quote.is_code) for quote in _quoted(text))
    return list(dict.fromkeys(quote for quote in quotes if quote.parts and not re.fullmatch(_PLACE, quote.text)))


def _patterns(quote: Quote) -> list[re.Pattern[str]]:
    """One for each part. Only dots that touch it may cut a number short, or take the start off a word."""
    patterns = []
    pieces = _ELISION.split(f" {_even(quote.text)} ")
    for piece in filter(str.strip, pieces):
        part = piece.strip()
        start = end = ""
        if piece[0] == " " and part[0].isdigit():
            start = r"(?<![\d.])(?<!(?<![\w-])-)"
        elif piece[0] == " " and part[0].islower():  # `finite` is not in `nonfinite`, but it is after a printed \n
            start = r"(?<!(?<!\\)[A-Za-z])"
        if piece[-1] == " " and part[-1].isdigit():
            end = r"(?!\.?\d|[eE][-+]?\d)"
        patterns.append(re.compile(start + re.escape(part) + end))
    return patterns


def _stands_in(patterns: Sequence[re.Pattern[str]], line: str) -> bool:
    at = 0
    for pattern in patterns:
        if not (found := pattern.search(line, at)):
            return False
        at = found.end()
    return True


def locate(quotes: Sequence[Quote], logs: Mapping[str, Path]) -> dict[Quote, str]:
    """Where each first stands, as NAME:LINE. Those that stand nowhere are left out."""
    wanted = {quote: (max(quote.parts, key=len), _patterns(quote)) for quote in quotes}
    places: dict[Quote, str] = {}
    for name, log in logs.items():
        for number, raw in lines(log):
            if not wanted:
                return places
            line = _even(raw)
            for quote in [quote for quote, (key, parts) in wanted.items() if key in line and _stands_in(parts, line)]:
                places[quote] = f"{name}:{number}"
                del wanted[quote]
    return places
