"""Learning what differs between two runs of one build, so that no more than that is left out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from passgate.analysis.outputs.written import Varying, Written
from passgate.language import t
from passgate.masking import mask

_WORD = rb"[\w.:/+-]+"
_MOST_PATTERNS = 30
_LONGEST_NAME = 24
_CONTEXT_PIECES = 40


def learn(one: Written, other: Written, known: Varying) -> Varying:
    """`known`, and what else is needed to make the two agree."""
    if one.names(known).keys() != other.names(known).keys() and not known.numbers_in_names:
        numbered = replace(known, numbers_in_names=True, notes=[*known.notes, t("the numbers in the files' names")])
        known = numbered if one.names(numbered).keys() == other.names(numbered).keys() else known
    ours, theirs = one.names(known), other.names(known)
    for name in sorted(ours.keys() | theirs.keys()):
        if name not in ours or name not in theirs:
            known = _without(known, name)
        elif one.digest(name, ours[name], known) != other.digest(name, theirs[name], known):
            known = _reconcile(name, (one, ours[name]), (other, theirs[name]), known)
    return known


def _without(known: Varying, name: str) -> Varying:
    return replace(known, files=[*known.files, name], notes=[*known.notes, t("all of {}", name)])


def _reconcile(name: str, one: tuple[Written, Path], other: tuple[Written, Path], known: Varying) -> Varying:
    def agree(varying: Varying) -> bool:
        return one[0].digest(name, one[1], varying) == other[0].digest(name, other[1], varying)

    note = t("the order of {}'s lines", name)
    unordered = replace(known, any_order=[*known.any_order, name], notes=[*known.notes, note])
    if name not in known.any_order and agree(unordered):
        return unordered
    patterns: dict[str, str] = {}
    numbers = list(known.lines.get(name, ()))
    sides = (side.lines(name, path, known) for side, path in (one, other))
    for number, (ours, theirs) in enumerate(zip_longest(*sides, fillvalue=b"\0"), 1):
        if b"\0" in ours or b"\0" in theirs or len(patterns) + len(numbers) > _MOST_PATTERNS:
            return _without(known, name)
        if ours != theirs and not _has_a_name(ours, theirs):
            numbers.append(number)
        elif ours != theirs:
            for pattern, example in _patterns(ours, theirs):
                patterns.setdefault(pattern, f"{name}: {example}")
    if numbers and len(numbers) == number:
        return _without(known, name)
    notes = [*patterns.values(), *(t("line {} of {}", each, name) for each in numbers)]
    masked = replace(
        known,
        words={**known.words, name: [*known.words.get(name, ()), *patterns]},
        lines={**known.lines, name: numbers},
        notes=list(dict.fromkeys([*known.notes, *notes])),
    )
    return masked if agree(masked) else _without(known, name)


def _has_a_name(ours: bytes, theirs: bytes) -> bool:
    """A pattern for a line of bare numbers would leave out the results among them too."""
    shared = set(re.findall(_WORD, ours)) & set(re.findall(_WORD, theirs))
    return any(re.search(rb"[A-Za-z]", word) and not re.search(rb"\d", word) for word in shared)


def _patterns(ours: bytes, theirs: bytes) -> Iterator[tuple[str, str]]:
    """For each word that differs, a pattern for that word in lines of this form, and the line as an example."""
    # Padding changes with the width of a number.
    left, right = (re.split(b"(%s)" % _WORD, line.rstrip(b"\r\n")) for line in (ours, theirs))
    differing = [index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b]
    if len(left) != len(right) or any(left[at].split() != right[at].split() for at in differing if at % 2 == 0):
        same = differing[0] if differing else min(len(left), len(right)) - 1
        if any(re.search(rb"[A-Za-z]", word) for word in left[1:same:2]):
            yield (b"^(%s).*" % _form(left, range(same), ())).decode("latin-1"), _example([*left[:same], b"*"])
        return
    shown = _example([b"*" if at in differing and at % 2 else piece for at, piece in enumerate(left)])
    for at in sorted({at | 1 for at in differing if at | 1 < len(left)}):
        start = max(0, at - _CONTEXT_PIECES) & ~1
        before = _form(left, range(start, at), differing)
        after = _form(left, range(at + 1, min(at + 4, len(left))), differing)
        padding = b" *" * (not left[at - 1].strip() or left[at - 1].endswith(b" "))
        pattern = b"%s(%s)%s%s(?=%s)" % (b"^" * (not start), before.removesuffix(b" *"), padding, _WORD, after)
        yield pattern.decode("latin-1"), shown


def _form(pieces: list[bytes], span: range, differing: list[int] | tuple[()]) -> bytes:
    """Words with a digit may be any word, so that the pattern holds for other lines of the same kind."""

    def piece(at: int) -> bytes:
        if at % 2:
            varies = at in differing or len(pieces[at]) > _LONGEST_NAME or re.search(rb"\d|^_$", pieces[at])
            return _WORD if varies else re.escape(pieces[at])
        return b" *".join(map(re.escape, re.split(rb" +", pieces[at])))

    return b"".join(map(piece, span))


def _example(pieces: list[bytes]) -> str:
    line = mask.current().data(b"".join(pieces)).decode(errors="replace").strip()
    start = max(0, line.find("*") - 60)
    return line[start : start + 120]
