"""Picking a few lines out of a very large log without looking at the others.

At 200,000 ops PyPTO writes 44 MB, of which about a hundred lines matter. So the file is searched in chunks, for all
words at once, and only the lines that were hit become Python objects.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ahocorasick_rs import BytesAhoCorasick, MatchKind

CHUNK_BYTES = 1 << 18  # small enough to stay in the CPU's cache between the read and the search
LINE_BYTES = 4096  # PyPTO cuts its lines at 1024
_NEWLINE, _RETURN = b"\n\r"  # as numbers, which `find` takes more quickly

_spare_blocks: list[bytearray] = []  # fresh memory costs a page fault every 4 kB, which is much for a small file


@cache
def _searcher(words: tuple[bytes, ...]) -> BytesAhoCorasick:
    return BytesAhoCorasick(words, MatchKind.LeftmostFirst)  # the kind that it searches with vector instructions


def _wanted(chunk: bytearray, words: tuple[bytes, ...], last: int) -> str:
    """The wanted lines among the whole lines of `chunk[:last]`, each with its newline."""
    lines, end, find, rfind = [], -1, chunk.find, chunk.rfind
    for _, hit, _ in _searcher(words).find_matches_as_indexes(memoryview(chunk)[:last]):
        if hit > end:  # a line may hold several words
            start, end = rfind(_NEWLINE, 0, hit) + 1, find(_NEWLINE, hit)
            is_long = end - start > LINE_BYTES
            lines.append(
                chunk[max(start, hit - LINE_BYTES) : min(end, hit + LINE_BYTES)] if is_long else chunk[start:end]
            )
    return b"\n".join([*lines, b""]).replace(b"\0", b" ").decode(errors="replace")  # a crash leaves NULs


class Scanner:
    """Yields a file's lines that hold one of the words, many at a time. Each call reads on from the last."""

    def __init__(self, path: Path, words: tuple[bytes, ...]) -> None:
        self.path = path
        self.offset = 0
        self._words = words
        self._unfinished = bytearray()

    def new_text(self) -> Iterator[str]:
        block = _spare_blocks.pop() if _spare_blocks else bytearray(LINE_BYTES + CHUNK_BYTES)
        with self.path.open("rb", buffering=0) as file:
            if self.offset:
                file.seek(self.offset)
            while size := file.readinto(memoryview(block)[(kept := len(self._unfinished)) : kept + CHUNK_BYTES]):
                self.offset += size
                block[:kept], size = self._unfinished, kept + size
                if block.find(_RETURN, 0, size) >= 0:  # CRLF, or a progress bar in saved stdout
                    block = block.replace(b"\r", b"\n")
                last = block.rfind(_NEWLINE, 0, size) + 1
                self._unfinished = block[max(last, size - LINE_BYTES) : size]
                if text := _wanted(block, self._words, last):
                    yield text
        _spare_blocks.append(block)

    def all_text(self) -> Iterator[str]:
        """Also the line with no newline after it, once the writer is known to have stopped."""
        yield from self.new_text()
        if self._unfinished:
            yield _wanted(self._unfinished + b"\n", self._words, len(self._unfinished) + 1)
