"""Picking a few lines out of a very large log without looking at the others.

At 200,000 ops PyPTO writes 44 MB, of which about a hundred lines matter. So the file is searched in chunks, for all
words at once, and only the lines that were hit become Python objects.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from mmap import MAP_PRIVATE, PROT_READ, mmap
from pathlib import Path

from ahocorasick_rs import BytesAhoCorasick, MatchKind

CHUNK_BYTES = 1 << 16
MAPPED_BYTES = 1 << 21
LINE_BYTES = 4096  # PyPTO cuts its lines at 1024


@cache
def _searcher(words: tuple[bytes, ...]) -> BytesAhoCorasick:
    return BytesAhoCorasick(words, MatchKind.LeftmostFirst)  # the kind that it searches with vector instructions


def _wanted(chunk: bytes | mmap, words: tuple[bytes, ...], end: int = -1) -> list[bytes]:
    """The whole lines that hold a word, after the newline at `end`."""
    lines, find, rfind = [], chunk.find, chunk.rfind
    for _, hit, _ in _searcher(words).find_matches_as_indexes(chunk):
        if hit > end:  # a line may hold several words
            start, end = rfind(b"\n", 0, hit) + 1, find(b"\n", hit)
            if end < 0:
                break
            if end - start > LINE_BYTES:
                lines.append(chunk[max(start, hit - LINE_BYTES) : min(end, hit + LINE_BYTES)])
            else:
                lines.append(chunk[start:end])
    return lines


def _text(lines: list[bytes]) -> str:
    return b"\n".join([*lines, b""]).replace(b"\0", b" ").decode(errors="replace")  # a crash leaves NULs


class Scanner:
    """Yields a file's lines that hold one of the words, many at a time. Each call reads on from the last."""

    def __init__(self, path: Path, words: tuple[bytes, ...], *, never_shrinks: bool = False) -> None:
        """A file that `never_shrinks` is mapped, which saves copying it. One that shrank would end the process."""
        self.path = path
        self._words, self._never_shrinks = words, never_shrinks
        self._offset, self._unfinished = 0, b""

    def _chunks(self) -> Iterator[bytes | mmap]:
        with self.path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size if self._never_shrinks and not self._offset else 0
            for start in range(0, size, MAPPED_BYTES):
                yield mmap(file.fileno(), min(MAPPED_BYTES, size - start), MAP_PRIVATE, PROT_READ, offset=start)
            if self._offset:
                file.seek(self._offset)
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    def new_text(self) -> Iterator[str]:
        for chunk in self._chunks():
            self._offset += len(chunk)
            if chunk.find(b"\r", 0) >= 0:  # CRLF, or a progress bar in saved stdout
                chunk = chunk[:].replace(b"\r", b"\n")
            first, last = chunk.find(b"\n", 0), chunk.rfind(b"\n", 0)
            begun = self._unfinished + chunk[: first + 1]
            lines = _wanted(begun, self._words) + _wanted(chunk, self._words, first)
            self._unfinished = ((begun if first < 0 else b"") + chunk[last + 1 :])[-LINE_BYTES:]
            if lines:
                yield _text(lines)

    def all_text(self) -> Iterator[str]:
        """Also the line with no newline after it, once the writer is known to have stopped."""
        yield from self.new_text()
        if self._unfinished:
            yield _text(_wanted(self._unfinished + b"\n", self._words))
