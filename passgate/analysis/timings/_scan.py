"""Picking a few lines out of a very large log without looking at the others.

At 200,000 ops PyPTO writes 44 MB, of which about a hundred lines matter. So the file is searched in chunks, and
only the lines that were hit become Python objects.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

CHUNK_BYTES = 1 << 19  # small enough to stay in the CPU's cache from one search to the next
LINE_BYTES = 4096  # PyPTO cuts its lines at 1024
_NEAR_BYTES = 2048
_BYTES_PER_MISS = 2048  # a miss costs as much as a plain search of about half this

# The C library compares 4-byte characters with vector instructions. Python's own search for a word branches on the
# text, and is several times slower than four such sweeps.
_WIDE = ctypes.sizeof(ctypes.c_wchar)
_wmemchr = ctypes.PyDLL(None).wmemchr
_wmemchr.argtypes = (ctypes.c_void_p, ctypes.c_int32, ctypes.c_size_t)
_wmemchr.restype = ctypes.c_void_p


@dataclass(frozen=True)
class Needles:
    """The words that mark a wanted line, grouped by the cheapest way to find them."""

    with_rare_start: tuple[bytes, ...]  # of 7 bytes or more; other lines seldom hold 4 in a row of the first 7
    with_rare_byte: tuple[tuple[bytes, bytes], ...]  # (word, a byte of it that other lines seldom hold)
    near_others: tuple[bytes, ...]  # only ever written next to a line of the groups above

    def anywhere(self) -> Needles:
        """For a log in which other processes' lines may come between two neighbours."""
        return Needles(self.with_rare_start + self.near_others, self.with_rare_byte, ())


def _search(chunk: bytearray, word: bytes, start: int, end: int) -> Iterator[int]:
    # Backwards, because CPython's rfind measured twice as fast as find on these logs.
    while (end := chunk.rfind(word, start, end)) >= 0:
        yield end


def _sweep(chunk: bytearray, word: bytes, start: int, end: int) -> list[int]:
    """Wherever the word lies, one of its first four runs of 4 bytes is aligned, and so is a wide character."""
    base = ctypes.addressof(ctypes.c_char.from_buffer(chunk))
    hits, misses_left = [], (end - start) // _BYTES_PER_MISS
    for lead in range(_WIDE):
        wide = int.from_bytes(word[lead : lead + _WIDE], sys.byteorder, signed=True)
        at = start + lead + -(base + start + lead) % _WIDE
        while end - at >= _WIDE and (found := _wmemchr(base + at, wide, (end - at) // _WIDE)):
            at = found - base
            if chunk.startswith(word, at - lead):
                hits.append(at - lead)
            elif (misses_left := misses_left - 1) < 0:
                return list(_search(chunk, word, start, end))
            at += _WIDE
    return hits


def _hop(chunk: bytearray, word: bytes, rare: bytes, start: int, end: int) -> Iterator[int]:
    """Searching for one byte is faster still, for as long as that byte really is rare."""
    lead, misses_left = word.index(rare), (end - start) // _BYTES_PER_MISS
    at = chunk.find(rare, start + lead, end)
    while at >= 0:
        if chunk.startswith(word, at - lead):
            yield at - lead
        elif (misses_left := misses_left - 1) < 0:
            yield from _search(chunk, word, at - lead, end)
            return
        at = chunk.find(rare, at + 1, end)


def _surroundings(hits: Iterable[int], first: int, last: int) -> Iterator[tuple[int, int]]:
    """Merged windows around sorted hits, and at the chunk's start, whose neighbour may lie in the chunk before."""
    start, end = first, first + _NEAR_BYTES
    for hit in hits:
        if hit - _NEAR_BYTES > end:
            yield start, end
            start = hit - _NEAR_BYTES
        end = hit + _NEAR_BYTES
    yield start, min(end, last)


def _wanted(chunk: bytearray, needles: Needles, first: int = 0, last: int | None = None) -> Iterator[str]:
    """The wanted lines among the whole lines of `chunk[first:last]`, which is not copied."""
    last = len(chunk) if last is None else last
    find = _sweep if last - first > _NEAR_BYTES else _search  # a few lines are not worth the calls
    hits = [at for word in needles.with_rare_start for at in find(chunk, word, first, last)]
    hits += [at for word, rare in needles.with_rare_byte for at in _hop(chunk, word, rare, first, last)]
    windows = list(_surroundings(sorted(hits), first, last))
    hits += [at for word in needles.near_others for start, end in windows for at in _search(chunk, word, start, end)]
    end = -1
    for hit in sorted(hits):
        if hit > end:
            start, end = chunk.rfind(b"\n", 0, hit) + 1, chunk.find(b"\n", hit)
            yield chunk[max(start, hit - LINE_BYTES) : min(end, hit + LINE_BYTES)].decode(errors="replace")


class Scanner:
    """Yields a file's wanted lines, in order. Each call reads only what was written since the last."""

    def __init__(self, path: Path, needles: Needles) -> None:
        self.path = path
        self.offset = 0
        self._needles = needles
        self._unfinished = bytearray()

    def new_lines(self) -> Iterator[str]:
        with self.path.open("rb", buffering=0) as file:
            if self.offset:
                file.seek(self.offset)
            block = bytearray(CHUNK_BYTES)  # filled again and again: fresh memory costs a page fault every 4 kB
            while size := file.readinto(block):
                self.offset += size
                if block.find(b"\r", 0, size) >= 0:  # CRLF, or a progress bar in saved stdout
                    block = block.replace(b"\r", b"\n")
                first, last = block.find(b"\n", 0, size) + 1, block.rfind(b"\n", 0, size) + 1
                if not first:
                    self._unfinished = (self._unfinished + block[:size])[-LINE_BYTES:]
                    continue
                yield from _wanted(self._unfinished + block[:first], self._needles)
                self._unfinished = block[last:size][-LINE_BYTES:]
                yield from _wanted(block, self._needles, first, last)

    def all_lines(self) -> Iterator[str]:
        """Also the line with no newline after it, once the writer is known to have stopped."""
        yield from self.new_lines()
        yield from _wanted(self._unfinished + b"\n", self._needles)
