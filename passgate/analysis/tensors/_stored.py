"""Elements that lie in a file, read a piece at a time.

Nothing is mapped: mapped pages count as the process's memory, and a file that shrinks meanwhile kills it.
"""

from __future__ import annotations

import math
import os
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from passgate.analysis.tensors.dtypes import numpy_dtype
from passgate.analysis.tensors.tensor import Array, Tensor, row_major
from passgate.errors import InputError
from passgate.language import sentences, t

_BAND_BYTES = 32 << 20  # how much of a strided view is put in order at once
_SPAN_BYTES = 1 << 20  # how much is fetched for it at once, which a cache can hold
_CHEAP_BYTES = 64 << 10  # reading this much costs no more than skipping it
_MOST_AXES = 32
_Read = Callable[[Sequence[int], int], Array]
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, struct.error, NotImplementedError)


@dataclass(frozen=True)
class Region:
    """A run of bytes in a file, or in a compressed member of a zip file."""

    path: Path
    start: int
    length: int
    member: zipfile.ZipInfo | None = None

    @classmethod
    def of_file(cls, path: Path) -> Region:
        return cls(path, 0, path.stat().st_size)

    @classmethod
    def of_member(cls, path: Path, info: zipfile.ZipInfo) -> Region:
        if info.flag_bits & 1:
            raise ValueError(t("it is encrypted"))
        if info.compress_type != zipfile.ZIP_STORED:
            return cls(path, 0, info.file_size, info)
        with path.open("rb") as file:
            start = _enter(file, info)
        if start + info.file_size > path.stat().st_size:
            raise ValueError(t("its member {} is damaged", info.filename))
        return cls(path, start, info.file_size)

    def after(self, count: int) -> Region:
        return Region(self.path, self.start + count, self.length - count, self.member)

    @contextmanager
    def open(self, *, seeking: bool = False) -> Iterator[IO[bytes]]:
        try:
            if self.member is None:
                with self.path.open("rb", buffering=0) as file:
                    yield file
                return
            with self.path.open("rb") as archive:
                # A ZipFile would read the whole directory again for each member.
                _enter(archive, self.member)
                member = cast(IO[bytes], zipfile.ZipExtFile(archive, "r", self.member))
                if not seeking:
                    yield member
                    return
                # Each step back in a compressed stream would unpack it from the start.
                with tempfile.TemporaryFile() as unpacked:
                    shutil.copyfileobj(member, unpacked)
                    yield unpacked
        except (OSError, *DAMAGE) as error:
            raise InputError(t("{} cannot be read: {}. Save or copy the file again.", self.path, error)) from error


def _enter(archive: IO[bytes], member: zipfile.ZipInfo) -> int:
    """Moves to a member's bytes. torch pads the member's own header, so the directory does not tell where they are."""
    archive.seek(member.header_offset)
    magic, name, extra = struct.unpack("<4s22xHH", archive.read(30))
    if magic != b"PK\3\4":
        raise zipfile.BadZipFile(t("its member {} is damaged", member.filename))
    return archive.seek(name + extra, os.SEEK_CUR)


def counts(values: Any, what: str = "shape") -> tuple[int, ...]:
    if not isinstance(values, list | tuple) or len(values) > _MOST_AXES:
        raise ValueError(t("`{}` is not a list of at most {} numbers", what, _MOST_AXES))
    if not all(isinstance(value, int) and 0 <= value < 1 << 60 for value in values):
        raise ValueError(t("`{}` holds something other than counts", what))
    return tuple(values)


def packed(region: Region, dtype: str, shape: Sequence[int], *, fortran: bool = False, big: bool = False) -> Tensor:
    """A tensor that must fill its region exactly."""
    shape = counts(shape)
    wanted = math.prod(shape) * numpy_dtype(dtype).itemsize
    if wanted != region.length:
        sizes = region.path, region.length, dtype, list(shape), wanted
        why = t("{} holds {} bytes of elements, but {} of shape {} takes {}.", *sizes)
        cause = t("It is truncated, or the type or shape is wrong.") if region.length < wanted else ""
        raise InputError(sentences([why, cause, t("Check the type and shape, or save the file again.")]))
    return view(region, dtype, shape, row_major(shape[::-1])[::-1] if fortran else row_major(shape), big=big)


def view(region: Region, dtype: str, shape: Sequence[int], strides: Sequence[int], *, big: bool = False) -> Tensor:
    """A tensor that begins where its region does. Strides count elements."""
    shape, strides = counts(shape), counts(strides, "stride")
    kind = numpy_dtype(dtype)
    if all(shape) and _span(shape, strides) * kind.itemsize > region.length:
        raise ValueError(t("a tensor of shape {} reaches past the end of its truncated storage", list(shape)))

    in_order = all(n == 1 or a == b for n, a, b in zip(shape, strides, row_major(shape), strict=True))

    def chunks(elements: int) -> Iterator[Array]:
        with region.open(seeking=not in_order) as file:
            read = partial(_read, file, region.start, kind, big)
            size = math.prod(shape)
            if in_order:
                yield from (read([at], min(elements, size - at)) for at in range(0, size, elements))
            else:
                yield from _recut(_bands(read, kind, 0, shape, strides), kind, size, elements)

    def inner(first: int, lengths: Sequence[int], steps: Sequence[int]) -> Tensor:
        return view(region.after(first * kind.itemsize), dtype, lengths, steps, big=big)

    return Tensor(dtype, shape, chunks, inner if in_order else None)


def _read(file: Any, start: int, kind: np.dtype[Any], big: bool, firsts: Sequence[int], count: int) -> Array:
    """`count` elements from each of `firsts`, end to end."""
    width = kind.itemsize
    length = count * width
    raw = np.empty(len(firsts) * length, np.uint8)
    into = raw.data
    for run, first in enumerate(firsts):
        file.seek(start + first * width)
        done, end = run * length, (run + 1) * length
        while done < end:  # one system call gives at most 2 GiB
            if not (got := file.readinto(into[done:end])):
                raise EOFError(t("it is truncated"))
            done += got
    if big:
        raw.view(f"u{kind.itemsize}").byteswap(inplace=True)
    return raw != 0 if kind.kind == "b" else raw.view(kind)


def _span(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))


def _bands(
    read: _Read, kind: np.dtype[Any], first: int, shape: Sequence[int], strides: Sequence[int]
) -> Iterator[Array]:
    """A strided view in row-major order, a bounded number of rows at a time."""
    rows = _BAND_BYTES // (math.prod(shape[1:]) * kind.itemsize)
    for row in range(0, shape[0], rows or 1):
        if rows:
            band = np.empty((min(rows, shape[0] - row), *shape[1:]), kind)
            _gather(read, band, first + row * strides[0], strides)
            yield band.reshape(-1)
        else:
            yield from _bands(read, kind, first + row * strides[0], shape[1:], strides[1:])


def _gather(read: _Read, out: Array, first: int, strides: Sequence[int]) -> None:
    """Fill `out`, halving it along its widest stride until what is read is small and mostly wanted."""
    steps = [stride if length > 1 else 0 for length, stride in zip(out.shape, strides, strict=True)]
    axis = steps.index(max(steps))
    span, runs = _span(out.shape, steps), out.shape[axis]
    run = span - (runs - 1) * steps[axis]
    affordable = max(_CHEAP_BYTES, min(_SPAN_BYTES, 8 * out.nbytes)) // out.itemsize
    if min(span, runs * run) <= affordable:
        if span <= affordable:
            fetched = read([first], span)
        else:
            fetched = read(range(first, first + runs * steps[axis], steps[axis]), run)
            steps[axis] = run
        out[...] = np.ndarray(out.shape, out.dtype, fetched.view(np.uint8), strides=[n * out.itemsize for n in steps])
        return
    half, before = out.shape[axis] // 2, (slice(None),) * axis
    _gather(read, out[(*before, slice(half))], first, strides)
    _gather(read, out[(*before, slice(half, None))], first + half * strides[axis], strides)


def _recut(pieces: Iterable[Array], kind: np.dtype[Any], size: int, elements: int) -> Iterator[Array]:
    chunk, filled = np.empty(min(elements, size), kind), 0
    for piece in pieces:
        used = 0
        while used < piece.size:
            count = min(piece.size - used, chunk.size - filled)
            chunk[filled : filled + count] = piece[used : used + count]
            filled, used, size = filled + count, used + count, size - count
            if filled == chunk.size:
                yield chunk
                chunk, filled = np.empty(min(elements, size), kind), 0
