"""Reading a list of hypotheses, and how each was later marked, from Markdown as people type it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

STATES = {  # not a message
    "confirmed": ("confirmed", "已证实", "证实", "已确认", "确认", "成立"),
    "refuted": ("refuted", "ruled out", "rejected", "已排除", "排除", "不成立", "否定", "证伪"),
    "open": ("open", "still open", "undecided", "待定", "未定", "待验证", "存疑"),
}
_STATE_OF = {word: state for state, words in STATES.items() for word in words}
_WORDS = f"(?a:{'|'.join(sorted(_STATE_OF, key=len, reverse=True))})"
_TAKEN_BACK = r"[*_`]*(?:\s*[?？]|/|\(\)| (?:false|wrong|not (?:to|the)\b)|(?:了)?+[\u4e00-\u9fff])"
"""As in "confirmed?", "open()" and a Chinese word that runs on: 排除不了, 确认一下."""
# Only where it leads or has a table cell to itself: "not confirmed" and "fails to open" are no marks.
_MARK = re.compile(rf"^[\W_]*({_WORDS})(?![a-z]|{_TAKEN_BACK})|\|[\s*_`]*({_WORDS})[\s*_`]*(?=\|)", re.I)
_LABEL = re.compile(r"[\s>*_|+•-]*+(?:\d+[.)、]\s*)?[*_]*(?:H|hypothesis|假设)\s*(\d{1,4})(?![A-Za-z\d])", re.I)
_ITEM = re.compile(r"[-*+•]\s+|(\d{1,4})(?:[.)]\s+|[、）．]\s*)|(?=\*\*[^*]+\*\*$)")
_CITATION = re.compile(
    r"(?<![\w./+-])/*+([\w./+-]+\.log)(?![A-Za-z\d])`?(?:(?:[:：]|#L|,? lines? | ?第 ?)(\d+))?", re.ASCII
)
_FILLER = " :：.。,，、|*-–—"


@dataclass(frozen=True)
class Hypothesis:
    id: str
    text: str
    state: str = "open"
    reason: str = ""
    logs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Mark:
    id: str
    state: str | None
    reason: str
    citations: list[tuple[str, int | None]]
    """Each log's name, and the line if one is given."""


def _entries(text: str, *, unlabelled: bool) -> Iterator[tuple[int | None, str]]:
    """The text in pieces, each with its number if it has one. A piece runs on until the next begins."""
    pieces: list[tuple[int | None, list[str]]] = []
    fenced = False
    for line in text.splitlines():
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        start = None if fenced else _LABEL.match(line) or (_ITEM.match(line) if unlabelled else None)
        if start:
            pieces.append((int(start[1]) if start[1] else None, [line[start.end() :]]))
        elif pieces:
            pieces[-1][1].append(line)
    return ((number, " ".join(" ".join(lines).split())) for number, lines in pieces)


def _trimmed(words: str) -> str:
    return words.lstrip(f"{_FILLER})）;；").rstrip(_FILLER)


def _essence(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def read_hypotheses(text: str) -> list[Hypothesis]:
    """Those labelled H1, H2 and so on or, failing that, a list's items. A repeated or empty one does not count."""
    entries = [entry for entry in _entries(text, unlabelled=False) if _essence(entry[1])]
    if len(entries) < 2:
        entries = list(_entries(text, unlabelled=True))
    distinct: dict[str, tuple[int | None, str]] = {}
    for number, words in entries:
        if len(_essence(words)) > 1 and not re.fullmatch(r"h\d+|todo|tbd|待补充|待填写", _essence(words)):
            distinct.setdefault(_essence(words), (number, _trimmed(words.replace("**", ""))))
    numbers = [number for number, _ in distinct.values()]
    own_numbers = None not in numbers and len(set(numbers)) == len(numbers)
    placed = enumerate(distinct.values(), 1)
    return [Hypothesis(f"H{number if own_numbers else place}", words) for place, (number, words) in placed]


def read_marks(text: str) -> list[Mark]:
    marks = []
    for number, words in _entries(text, unlabelled=False):
        if not _essence(words):
            continue
        words = re.sub(r"~~[^~]*~~", "", words)  # struck out
        found = _MARK.search(words)
        state = _STATE_OF[(found[1] or found[2]).lower()] if found else None
        reason = _trimmed(words[: found.start()] + words[found.end() :] if found else words)
        citations = [(name, int(line) if line else None) for name, line in _CITATION.findall(words)]
        marks.append(Mark(f"H{number}", state, reason, citations))
    return marks


def says_why(mark: Mark) -> bool:
    """Whether it has words besides its state and its logs."""
    return len(_essence(_CITATION.sub("", mark.reason))) > 3
