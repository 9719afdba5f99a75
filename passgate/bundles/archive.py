"""The container: a zip file whose comment, the seal, holds the digest of every byte before it.

It must open anywhere, and no byte of it may change unseen. A list of the members' digests would leave zip's own headers
unsigned, and would have the zip parsed before its signature is known to be good.
"""

from __future__ import annotations

import hashlib
import io
import os
import re
import shutil
import stat
import struct
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, NoReturn

from passgate.engine.reasons import Reason, Refusal
from passgate.errors import InputError
from passgate.language import t

MAX_BYTES = 2_000_000_000
"""Of the file, and of all its members unpacked. With MAX_MEMBERS, it keeps zip64 out of the format."""
MAX_MEMBERS = 65_000
MAX_INDEX_BYTES = 32 << 20

_END = b"PK\5\6"
_END_RECORD = struct.Struct("<10xHI4xH")  # members, the index's size, the comment's size
_ZIP64 = b"PK\6\7"
_LONGEST_TAIL = 20 + _END_RECORD.size + 0xFFFF
_CHUNK = 1 << 20
_UNPORTABLE = re.compile(r"[\x00-\x1f\\\udc80-\udcff]")


def damaged(message: str, files: Iterable[str] = ()) -> NoReturn:
    raise Refusal([Reason("intact", message, command=t("ask for the bundle again"), files=list(files))])


def _too_much(cause: str) -> str:
    return t("{}: a bundle holds at most {:,} files and {:g} GB.", cause, MAX_MEMBERS, MAX_BYTES / 1e9)


def portable(name: str) -> str:
    """Zip has no way to say a byte that is not UTF-8, and some readers take a backslash for a slash."""
    return _UNPORTABLE.sub(lambda match: chr(0xF000 | ord(match[0]) & 0xFF), name)


def write(file: BinaryIO, members: Mapping[str, Path | bytes], seal_for: Callable[[str], bytes]) -> None:
    sizes = {name: len(each) if isinstance(each, bytes) else each.stat().st_size for name, each in members.items()}
    if len(sizes) > MAX_MEMBERS or sum(sizes.values()) > MAX_BYTES:
        cause = _too_much(t("the run has {:,} files and {:.1f} GB to pack", len(sizes), sum(sizes.values()) / 1e9))
        largest = max(sizes, key=sizes.__getitem__)
        raise InputError(t("{} The largest is {}. Have its step keep less, or send the run's folder.", cause, largest))
    with zipfile.ZipFile(file, "w", allowZip64=False) as archive:
        for name, content in members.items():
            info = zipfile.ZipInfo(name)
            info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, (stat.S_IFREG | 0o644) << 16
            source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
            with source, archive.open(info, "w") as member:
                shutil.copyfileobj(source, member, _CHUNK)
    seal = seal_for(_digest(file, file.seek(-2, os.SEEK_END)))
    file.write(struct.pack("<H", len(seal)) + seal)


def _digest(file: BinaryIO, size: int) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, _CHUNK):
        digest.update(file.read(min(_CHUNK, size - start)))
    return digest.hexdigest()


class Archive:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        size = file.seek(0, os.SEEK_END)
        if size > MAX_BYTES:
            damaged(_too_much(t("It is too large")))
        file.seek(max(0, size - _LONGEST_TAIL))
        tail = file.read(_LONGEST_TAIL)
        end = tail.rfind(_END)
        if end < 0 or len(tail) - end < _END_RECORD.size:
            damaged(t("It is not a bundle, or it has been cut short."))
        members, index_bytes, seal_bytes = _END_RECORD.unpack_from(tail, end)
        self.seal = tail[end + _END_RECORD.size :]
        if len(self.seal) != seal_bytes:
            damaged(t("It has been cut short, or added to."))
        if not self.seal:
            damaged(t("It is a zip file with no seal: not a bundle, or one that was unpacked and packed again."))
        if members > MAX_MEMBERS or index_bytes > MAX_INDEX_BYTES or tail[:end][-20:].startswith(_ZIP64):
            damaged(_too_much(t("Its list of files is too long")))
        self._sealed_bytes = size - seal_bytes - 2

    def with_seal(self, seal: bytes) -> bytes:
        self._file.seek(0)
        return self._file.read(self._sealed_bytes) + struct.pack("<H", len(seal)) + seal

    def open(self, digest: str) -> zipfile.ZipFile:
        """The members, if the bytes have this digest and any unzip program could safely unpack them."""
        if _digest(self._file, self._sealed_bytes) != digest:
            damaged(t("Its bytes are not those that were sealed."))
        archive = zipfile.ZipFile(self._file)
        members = archive.infolist()
        if len(members) > MAX_MEMBERS or sum(info.file_size for info in members) > MAX_BYTES:
            damaged(_too_much(t("It unpacks to too much")))
        if unsafe := [info.filename for info in members if not _is_plain(info)]:
            damaged(t("It holds what is not a plain file with a plain name:"), unsafe)
        if repeated := [info.filename for info in members if archive.getinfo(info.filename) is not info]:
            damaged(t("It holds a file more than once:"), repeated)
        return archive


def _is_plain(info: zipfile.ZipInfo) -> bool:
    return (
        stat.S_ISREG(info.external_attr >> 16)
        and info.compress_type == zipfile.ZIP_DEFLATED
        and info.orig_filename == portable(info.filename)
        and not {"", ".", ".."} & set(info.filename.split("/"))
    )
