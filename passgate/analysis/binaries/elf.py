"""What an ELF file says about how it was built."""

from __future__ import annotations

import mmap
import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_EXECUTABLE, _SHARED = 2, 3
_PT_DYNAMIC, _PT_NOTE = 2, 4
_BUILD_ID = re.compile(rb"\x04\0{3}([\x08-\x40])\0{3}\x03\0{3}GNU\0", re.DOTALL)
_PRODUCER = re.compile(rb"GNU C\+\+\d* \d[^\0]{0,4096}")
_ATTRIBUTE = re.compile(r"DW_AT_(producer|name|comp_dir) *: (?:\([^)\n]*\):? )*(.*)")


class Unit(NamedTuple):
    """One source file, if its name is known, and the flags that it was compiled with."""

    file: Path | None
    flags: str


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def is_loadable(path: Path) -> bool:
    """Whether it is a program or a shared library, and not an object file or data."""
    header = _header(path) if path.is_file() else b""
    return header.startswith(b"\x7fELF") and len(header) >= 64 and header[16] + header[17] in (_EXECUTABLE, _SHARED)


def is_static(path: Path) -> bool:
    """Whether it runs without the dynamic loader, which then has nothing to say about it."""
    header = _header(path)
    if header[4:6] != b"\x02\x01":  # only 64-bit little-endian files are looked into
        return False
    (offset,), (size, count) = struct.unpack_from("<Q", header, 32), struct.unpack_from("<HH", header, 54)
    return all(
        header[offset + size * n : offset + size * n + 4] != _PT_DYNAMIC.to_bytes(4, "little") for n in range(count)
    )


def build_id(path: Path) -> bytes | None:
    """The linker's hash of what it linked, which outlives `strip` and `patchelf`. None if the file has none."""
    header = _header(path)
    if len(header) < 64 or not header.startswith(b"\x7fELF\x02\x01"):
        return None
    (table,), (size, count) = struct.unpack_from("<Q", header, 32), struct.unpack_from("<HH", header, 54)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for entry in range(table, min(table + size * count, len(data) - 40), size or 1):
            kind, start, length = struct.unpack_from("<I4xQ16xQ", data, entry)
            if kind == _PT_NOTE and (note := _BUILD_ID.search(notes := data[start : start + length])):
                return notes[note.end() : note.end() + note[1][0]]
    return None


def optimises(flags: str) -> bool:
    """Whether these compiler flags ask for optimisation. The last -O decides."""
    levels = re.findall(r"(?<!\S)-O(\w*)", flags)
    return bool(levels) and levels[-1] not in ("0", "g")


def recorded_flags(paths: Iterable[Path]) -> set[str]:
    """The g++ command lines in these files' debug information; none if they have none."""
    found: set[str] = set()
    for path in paths:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found.update(match.decode(errors="replace") for match in _PRODUCER.findall(data) if b" -" in match)
    return found


def compiled_units(paths: Iterable[Path]) -> list[Unit]:
    """The units that g++ recorded in these files. Without readelf, there is one for each distinct command line."""
    if not shutil.which("readelf"):
        return [Unit(None, flags) for flags in sorted(recorded_flags(paths))]
    env = os.environ | {"DEBUGINFOD_URLS": "", "LC_ALL": "C"}
    units = []
    for path in paths:
        command = ["readelf", "--debug-dump=info", "--dwarf-depth=1", str(path.absolute())]
        text = subprocess.run(command, env=env, capture_output=True, check=False).stdout
        for entry in os.fsdecode(text).split("Compilation Unit @"):
            found = dict(_ATTRIBUTE.findall(entry))
            if (flags := found.get("producer", "")).startswith("GNU C++") and " -" in flags:
                units.append(Unit(Path(found.get("comp_dir", ""), found.get("name", "")), flags))
    return list(dict.fromkeys(units))
