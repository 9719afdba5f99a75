"""Picking a few lines out of a very large log without looking at the others.

At 200,000 ops PyPTO writes 44 MB, of which about a hundred lines matter. So the file is searched in chunks, and
only the lines that were hit become Python objects.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

CHUNK_BYTES = 1 << 19  # small enough to stay in the CPU's cache from one search to the next
LINE_BYTES = 4096  # PyPTO cuts its lines at 1024
_NEAR_BYTES = 2048
_BYTES_PER_MISS = 2048  # a miss costs as much as a plain search of about half this


@dataclass(frozen=True)
class Needles:
    """The words that mark a wanted line, grouped by the cheapest way to find them."""

    anywhere: tuple[bytes, ...]
    with_rare_byte: tuple[tuple[bytes, bytes], ...]  # (word, a byte of it that other lines seldom hold)
    near_others: tuple[bytes, ...]  # only ever written next to a line of the groups above


def _search(chunk: bytes, word: bytes, start: int, end: int) -> Iterator[int]:
    # Backwards, because CPython's rfind measured twice as fast as find on these logs.
    while (end := chunk.rfind(word, start, end)) >= 0:
        yield end


def _hop(chunk: bytes, word: bytes, rare: bytes) -> Iterator[int]:
    """Searching for one byte is four times faster again, for as long as that byte really is rare."""
    lead, misses_left = word.index(rare), len(chunk) // _BYTES_PER_MISS
    at = chunk.find(rare, lead)
    while at >= 0:
        if chunk.startswith(word, at - lead):
            yield at - lead
        elif (misses_left := misses_left - 1) < 0:
            yield from _search(chunk, word, at - lead, len(chunk))
            return
        at = chunk.find(rare, at + 1)


def _surroundings(hits: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Merged windows around sorted hits, and at the chunk's start, whose neighbour may lie in the chunk before."""
    start, end = 0, _NEAR_BYTES
    for hit in hits:
        if hit - _NEAR_BYTES > end:
            yield start, end
            start = hit - _NEAR_BYTES
        end = hit + _NEAR_BYTES
    yield start, end


def _wanted(chunk: bytes, needles: Needles) -> Iterator[str]:
    hits = [at for word in needles.anywhere for at in _search(chunk, word, 0, len(chunk))]
    hits += [at for word, rare in needles.with_rare_byte for at in _hop(chunk, word, rare)]
    windows = list(_surroundings(sorted(hits)))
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
        self._unfinished = b""

    def new_lines(self) -> Iterator[str]:
        with self.path.open("rb", buffering=0) as file:
            if self.offset:
                file.seek(self.offset)
            while block := file.read(CHUNK_BYTES):
                self.offset += len(block)
                if b"\r" in block:  # CRLF, or a progress bar in saved stdout
                    block = block.replace(b"\r", b"\n")
                first, last = block.find(b"\n") + 1, block.rfind(b"\n") + 1
                if not first:
                    self._unfinished = (self._unfinished + block)[-LINE_BYTES:]
                    continue
                yield from _wanted(self._unfinished + block[:first], self._needles)
                self._unfinished = block[last:][-LINE_BYTES:]
                yield from _wanted(block[first:last], self._needles)

    def last_line(self) -> Iterator[str]:
        """The line with no newline after it, once the writer is known to have stopped."""
        return _wanted(self._unfinished + b"\n", self._needles)
