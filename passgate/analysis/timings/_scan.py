"""Picking a few lines out of a very large log without looking at the others.

At 200,000 ops PyPTO writes 44 MB, of which about a hundred lines matter. So the file is searched in chunks, and
only the lines that were hit become Python objects.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

CHUNK_BYTES = 1 << 19  # small enough to stay in the CPU's cache from one search to the next
LINE_BYTES = 4096  # PyPTO cuts its lines at 1024
_NEAR_BYTES = 2048
_JOIN_BYTES = 1 << 13  # searching this much costs less than another window
_NEWLINE, _RETURN, _SPACE = b"\n\r "  # as numbers, which `find` takes more quickly
_START = itemgetter(0)
_BYTES_PER_MISS = 2048  # a miss costs as much as a plain search of about half this

# The C library looks for a word's first two bytes with vector instructions. Python's own search branches on the text,
# and is many times slower.
_strstr = ctypes.PyDLL(None).strstr
_strstr.argtypes = (ctypes.c_void_p, ctypes.c_char_p)
_strstr.restype = ctypes.c_void_p

_spare_blocks: list[bytearray] = []  # fresh memory costs a page fault every 4 kB, which is much for a small file

Needle = tuple[bytes, bytes]
"""A word, and the part of it to search for, whose first two bytes other lines seldom hold together."""
_Lines = tuple[int, int, bytearray]
"""Where they start and end, and their text."""


@dataclass(frozen=True)
class Needles:
    """The words that mark a wanted line, grouped by the cheapest way to find them."""

    rare_byte: int
    at_rare_byte: re.Pattern[bytes]
    """Matches from that byte to the end of the commonest wanted line. It may go on through the line that usually
    follows, with the group on the first byte of that line's word. Then one step finds both."""
    alone: tuple[Needle, ...]
    near_others: tuple[Needle, ...]  # only ever written next to a line of the groups above

    def anywhere(self) -> Needles:
        """For a log in which other processes' lines may come between two neighbours."""
        return replace(self, alone=self.alone + self.near_others, near_others=())


def _take_commonest(chunk: bytearray, needles: Needles, last: int) -> list[_Lines]:
    found, find, rfind, match, rare = [], chunk.find, chunk.rfind, needles.at_rare_byte.match, needles.rare_byte
    at = find(rare, 0, last)
    while at >= 0:
        if lines := match(chunk, at, last):
            start, end = rfind(_NEWLINE, 0, at) + 1, lines.end()
            found.append((start, end, chunk[start if at - start < LINE_BYTES else at - LINE_BYTES : end]))
            if lines.lastindex:
                chunk[lines.start(1)] = _SPACE  # so that the search for that word does not stop here
            at = end
        at = find(rare, at + 1, last)
    return found


def _lines_with(chunk: bytearray, needles: tuple[Needle, ...], start: int, end: int) -> list[_Lines]:
    """Those with a word in `chunk[start:end]`, less its last byte. The chunk must hold no NUL."""
    hits, base = [], ctypes.addressof(ctypes.c_char.from_buffer(chunk))
    last_byte, chunk[end - 1] = chunk[end - 1], 0
    for word, rare in needles:
        lead, misses_left, at = word.index(rare), 8 + (end - start) // _BYTES_PER_MISS, start
        while found := _strstr(base + at, rare):
            at = found - base + 1
            if word == rare or chunk.startswith(word, at - 1 - lead):
                hits.append(at)
            elif (misses_left := misses_left - 1) < 0:  # it is not rare after all
                lead, rare = 0, word
    chunk[end - 1] = last_byte
    lines, stop = [], -1
    for hit in sorted(hits):
        if hit > stop:
            first, stop = chunk.rfind(_NEWLINE, 0, hit) + 1, chunk.find(_NEWLINE, hit)
            is_long = stop - first > LINE_BYTES
            text = chunk[max(first, hit - LINE_BYTES) : min(stop, hit + LINE_BYTES)] if is_long else chunk[first:stop]
            lines.append((first, stop, text))
    return lines


def _surroundings(lines: list[_Lines], last: int) -> Iterator[tuple[int, int]]:
    """Merged windows around sorted lines, and at the chunk's start, whose neighbour may lie in the chunk before."""
    start = before = 0
    for first, end, _ in lines:
        if first - before > _JOIN_BYTES:
            yield start, before + _NEAR_BYTES
            start = first - _NEAR_BYTES
        before = end
    yield start, min(before + _NEAR_BYTES, last)


def _wanted(chunk: bytearray, needles: Needles, last: int) -> str:
    """The wanted lines among the whole lines of `chunk[:last]`, each with its newline. The chunk is spoilt."""
    lines = sorted(_take_commonest(chunk, needles, last) + _lines_with(chunk, needles.alone, 0, last), key=_START)
    view, windows = memoryview(chunk), list(_surroundings(lines, last))
    near = b"".join([view[start:end] for start, end in windows])
    if present := tuple(needle for needle in needles.near_others if _strstr(near, needle[0])):
        lines += [line for start, end in windows for line in _lines_with(chunk, present, start, end)]
        lines.sort(key=_START)
    texts, taken = [], -1
    for start, end, text in lines:
        if start > taken:  # a line may hold several words
            texts.append(text)
            taken = end
    return b"\n".join([*texts, b""]).decode(errors="replace")


class Scanner:
    """Yields a file's wanted lines in order, many at a time. Each call reads what was written since the last."""

    def __init__(self, path: Path, needles: Needles) -> None:
        self.path = path
        self.offset = 0
        self._needles = needles
        self._unfinished = bytearray()

    def new_text(self) -> Iterator[str]:
        block = _spare_blocks.pop() if _spare_blocks else bytearray(LINE_BYTES + CHUNK_BYTES)
        with self.path.open("rb", buffering=0) as file:
            if self.offset:
                file.seek(self.offset)
            while size := file.readinto(memoryview(block)[(kept := len(self._unfinished)) : kept + CHUNK_BYTES]):
                self.offset += size
                block[:kept], size = self._unfinished, kept + size
                if block.find(_RETURN, 0, size) >= 0 or block.find(0, 0, size) >= 0:
                    # CRLF, or a progress bar in saved stdout. A crash leaves NULs, at which a search would end.
                    block = block.replace(b"\r", b"\n").replace(b"\0", b" ")
                last = block.rfind(b"\n", 0, size) + 1
                self._unfinished = block[max(last, size - LINE_BYTES) : size]
                if last and (text := _wanted(block, self._needles, last)):
                    yield text
        _spare_blocks.append(block)

    def all_text(self) -> Iterator[str]:
        """Also the line with no newline after it, once the writer is known to have stopped."""
        yield from self.new_text()
        if self._unfinished:
            yield _wanted(self._unfinished + b"\n", self._needles, len(self._unfinished) + 1)
