"""Names the functions at places in ELF files, as perf names them."""

from __future__ import annotations

import mmap
import shutil
import struct
import subprocess
from bisect import bisect_right
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from passgate.errors import ToolError

_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_PT_LOAD = 1
_SYMTAB, _NOTE, _DYNSYM = 2, 7, 11
_FUNCTIONS = (2, 10)  # plain, and chosen at load time
_GLOBAL, _WEAK = 1, 2
_BUILD_ID_NOTE = struct.pack("<III4s", 4, 20, 3, b"GNU")
_DEBUG_FILES = Path("/usr/lib/debug/.build-id")


class _Section(NamedTuple):
    kind: int
    offset: int
    size: int
    link: int


class _Symbol(NamedTuple):
    start: int
    size: int
    binding: int
    name_offset: int


class _Elf:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FileNotFoundError(path)
        with path.open("rb") as file:
            self._data = data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if data[:6] != _ELF_64_LITTLE:
            raise ValueError(path)
        segments, sections, segment_size, segment_count, section_size, section_count = struct.unpack_from(
            "<QQ6xHHHH", data, 32
        )
        headers = (struct.unpack_from("<I4xQQ8xQ", data, segments + n * segment_size) for n in range(segment_count))
        self._segments = [header[1:] for header in headers if header[0] == _PT_LOAD]
        self._sections = [
            _Section(*struct.unpack_from("<4xI16xQQI", data, sections + n * section_size)) for n in range(section_count)
        ]

    def address(self, offset: int) -> int:
        """The address that the symbol table uses for a place in the file, or -1."""
        return next((int(at + offset - start) for start, at, size in self._segments if 0 <= offset - start < size), -1)

    def debug_file(self) -> Path | None:
        """Where a distribution's debug package puts the symbols that were stripped from this file."""
        for section in self._sections:
            if section.kind == _NOTE and self._data[section.offset : section.offset + 16] == _BUILD_ID_NOTE:
                build = self._data[section.offset + 16 : section.offset + 36].hex()
                path = _DEBUG_FILES / build[:2] / f"{build[2:]}.debug"
                return path if path.is_file() else None
        return None

    def _symbols(self) -> Iterator[_Symbol]:
        for table in self._sections:
            if table.kind in (_SYMTAB, _DYNSYM):
                names = self._sections[table.link].offset
                entries = self._data[table.offset : table.offset + table.size]
                for name, info, _, section, start, size in struct.iter_unpack("<IBBHQQ", entries):
                    if info & 15 in _FUNCTIONS and section and size:
                        yield _Symbol(start, size, info >> 4, names + name)

    def _name(self, symbol: _Symbol) -> str:
        return self._data[symbol.name_offset : self._data.find(b"\0", symbol.name_offset)].decode(errors="replace")

    def _preference(self, symbol: _Symbol) -> tuple[bool, bool, int, int]:
        name = self._name(symbol)
        return symbol.binding != _WEAK, symbol.binding == _GLOBAL, len(name.lstrip("_")) - len(name), len(name)

    def names(self, addresses: dict[int, int]) -> dict[int, str]:
        aliases: dict[int, list[_Symbol]] = {}
        for symbol in self._symbols():
            aliases.setdefault(symbol.start, []).append(symbol)
        starts = sorted(aliases)
        found = {}
        for key, address in addresses.items():
            if index := bisect_right(starts, address):
                symbol = max(aliases[starts[index - 1]], key=self._preference)
                # In a stripped library, the exported function that comes before is not the hidden one that ran.
                if address < symbol.start + symbol.size:
                    found[key] = self._name(symbol)
        return found


def functions_at(path: Path, offsets: Collection[int]) -> dict[int, str] | None:
    """The mangled name at each file offset that lies in a named function. None if the file cannot be read."""
    try:
        elf = _Elf(path)
        debug = elf.debug_file()
        return (_Elf(debug) if debug else elf).names({offset: elf.address(offset) for offset in offsets})
    except (OSError, ValueError, IndexError, OverflowError, struct.error):
        return None


def demangle(names: Collection[str]) -> dict[str, str]:
    """Each name without parameters or return type."""
    mangled = [name for name in names if name.startswith("_Z") and name.isprintable()]
    plain = {name: name for name in names}
    if not mangled:
        return plain
    if not shutil.which("c++filt"):
        raise ToolError("naming C++ functions needs c++filt. Install it: `apt-get install binutils`.")
    command = ["c++filt", "--no-params", "--no-verbose"]
    done = subprocess.run(command, input="\n".join(mangled), capture_output=True, encoding="utf-8", errors="replace")
    if len(lines := done.stdout.splitlines()) != len(mangled):
        raise ToolError(f"c++filt failed: {done.stderr.strip()[:200]}. Put the one from GNU binutils first on PATH.")
    return plain | dict(zip(mangled, lines, strict=True))
