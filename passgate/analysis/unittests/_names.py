"""Telling that a file, class or suite is named after a Pass, across naming styles."""

from __future__ import annotations

import re
from itertools import accumulate

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_A-Za-z\d]+")
_FILLERS = {"test", "tests", "testing", "unittest", "unittests", "ut", "suite", "fixture", "pass"}


def words(name: str) -> list[str]:
    """The words that carry meaning: `TestSplitReshapePass` and `split_reshape_test` both give split, reshape."""
    found = [word.lower() for word in _WORD.findall(name)]
    return [word for word in found if word not in _FILLERS] or found


def key(name: str) -> str:
    """Equal for spellings of one name, even where they split it differently (`TileOpSeq`, `tileopseq`)."""
    return "".join(words(name))


def same_words(name: str, other: str) -> bool:
    """In any order: `ScheduleOoOTest` and `OoOSchedule`."""
    return key(name) == key(other) or sorted(words(name)) == sorted(words(other))


def contains(name: str, part: str) -> bool:
    """As a run of whole words: `SplitKTest` contains `SplitK`, and `SplitKernelTest` does not."""
    text, wanted = key(name), key(part)
    edges = {0, *accumulate(map(len, words(name)))}
    return bool(wanted) and any(text.startswith(wanted, at) and at + len(wanted) in edges for at in edges)


def shortens(name: str, full: str) -> bool:
    """All but the last word, where two or more are left: `ReduceCopyTest` for `ReduceCopyMerge`."""
    return len(words(name)) >= 2 and words(name) == words(full)[:-1]
