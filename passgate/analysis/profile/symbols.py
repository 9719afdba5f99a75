"""Names the functions at places in ELF files, as perf names them."""

from __future__ import annotations

import re
import shutil
import struct
import subprocess
from bisect import bisect_right
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from passgate.analysis.binaries.elf import UnreadableElf, build_id, open_elf
from passgate.errors import ToolError
from passgate.language import t

_FUNCTIONS = (2, 10)  # plain, and chosen at load time
_GLOBAL, _WEAK = 1, 2
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}\b.*")
_DEBUG_FILES = Path("/usr/lib/debug/.build-id")
"""Where a distribution's debug packages put the symbols that were stripped."""


class _Symbol(NamedTuple):
    size: int
    binding: int
    name: str

    def preference(self) -> tuple[bool, bool, int, int]:
        underscores = len(self.name) - len(self.name.lstrip("_"))
        return self.binding != _WEAK, self.binding == _GLOBAL, -underscores, len(self.name)


def named_functions(path: Path) -> dict[int, list[_Symbol]]:
    """All of a file's functions, by address."""
    with open_elf(debug_file(path)) as elf:
        return _functions(elf)


def _functions(elf: ELFFile) -> dict[int, list[_Symbol]]:
    """By address. The entries are unpacked here, since pyelftools takes 20 times as long over them."""
    if elf.elfclass != 64 or not elf.little_endian:
        raise UnreadableElf
    aliases: dict[int, list[_Symbol]] = {}
    for table in (each for each in elf.iter_sections() if each["sh_type"] in ("SHT_SYMTAB", "SHT_DYNSYM")):
        names = elf.get_section(table["sh_link"]).data()
        for at, info, _, section, start, size in struct.iter_unpack("<IBBHQQ", table.data()):
            if info & 15 in _FUNCTIONS and section and size:
                name = names[at : names.find(0, at)].decode(errors="replace")
                aliases.setdefault(start, []).append(_Symbol(size, info >> 4, name))
    return aliases


def address_at(elf: ELFFile, offsets: Collection[int]) -> dict[int, int]:
    """The address that the linker gave to each file offset, of those that are loaded."""
    loads = [(each["p_offset"], each["p_vaddr"], each["p_filesz"]) for each in elf.iter_segments("PT_LOAD")]
    return {
        offset: at + offset - start for offset in offsets for start, at, size in loads if 0 <= offset - start < size
    }


def debug_file(path: Path) -> Path:
    """The file that holds what was stripped from this one, or else this one."""
    build = (build_id(path) or b"").hex()
    debug = _DEBUG_FILES / build[:2] / f"{build[2:]}.debug"
    return debug if debug.is_file() else path


def functions_at(path: Path, offsets: Collection[int]) -> dict[int, str] | None:
    """The mangled name at each file offset that lies in a named function. None if the file cannot be read."""
    if not path.is_file():
        return None
    try:
        with open_elf(path) as elf, open_elf(debug_file(path)) as named:
            addresses, aliases = address_at(elf, offsets), _functions(named)
    except (OSError, UnreadableElf):
        return None
    starts, found = sorted(aliases), {}
    for offset, address in addresses.items():
        if index := bisect_right(starts, address):
            symbol = max(aliases[starts[index - 1]], key=_Symbol.preference)
            # In a stripped library, the exported function that comes before is not the hidden one that ran.
            if address < starts[index - 1] + symbol.size:
                found[offset] = symbol.name
    return found


def demangle(names: Collection[str]) -> dict[str, str]:
    """Each name without parameters or return type."""
    mangled = [name for name in names if name.startswith(("_Z", "_R")) and name.isprintable()]
    plain = {name: name for name in names}
    if not mangled:
        return plain
    if not shutil.which("c++filt"):
        raise ToolError(t("naming C++ functions needs c++filt. Install it: `apt-get install binutils`."))
    command = ["c++filt", "--no-params", "--no-verbose"]
    done = subprocess.run(command, input="\n".join(mangled), capture_output=True, encoding="utf-8", errors="replace")
    if len(lines := done.stdout.splitlines()) != len(mangled):
        raise ToolError(t("c++filt failed: {}. Put GNU binutils' first on PATH.", done.stderr.strip()[:200]))
    return plain | {name: _RUST_HASH.sub("", line) for name, line in zip(mangled, lines, strict=True)}
