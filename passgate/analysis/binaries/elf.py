"""The one reader of ELF files, which is pyelftools, and what a file says about how it was built."""

from __future__ import annotations

import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile
from elftools.elf.notes import iter_notes

_DAMAGE = (ELFError, DWARFError, ConstructError, struct.error, zlib.error)
_WRONG_VALUES = (ArithmeticError, AssertionError, LookupError, MemoryError, OSError, TypeError, ValueError)
_PRODUCER = re.compile(rb"GNU C(?:\+\+)?\d* \d[^\0]{0,4096}")


class UnreadableElf(ValueError):
    """The file is damaged, or no ELF file."""


class Unit(NamedTuple):
    """One source file, and the flags that it was compiled with."""

    file: Path
    flags: str


@contextmanager
def open_elf(path: Path) -> Iterator[ELFFile]:
    """pyelftools reads lazily, so what goes wrong inside the block becomes an UnreadableElf too."""
    with path.open("rb") as file:
        try:
            yield ELFFile(file)
        except (*_DAMAGE, *_WRONG_VALUES) as error:
            raise UnreadableElf(str(error)) from error


def is_loadable(path: Path) -> bool:
    """Whether it is a program or a shared library, and not an object file or data."""
    if path.is_file():
        with suppress(UnreadableElf), open_elf(path) as elf:
            return elf["e_type"] in ("ET_EXEC", "ET_DYN")
    return False


def is_static(path: Path) -> bool:
    """Whether it runs without the dynamic loader, which then has nothing to say about it."""
    with suppress(UnreadableElf), open_elf(path) as elf:
        return not list(elf.iter_segments("PT_DYNAMIC"))
    return False


def build_id(path: Path) -> bytes | None:
    """The linker's hash of what it linked, which outlives `strip` and `patchelf`. None if the file has none."""
    with suppress(UnreadableElf), open_elf(path) as elf:
        for segment in elf.iter_segments("PT_NOTE"):
            for note in iter_notes(elf, segment["p_offset"], segment["p_filesz"]):
                if note["n_type"] == "NT_GNU_BUILD_ID" and 8 <= note["n_descsz"] <= 64:
                    return bytes.fromhex(note["n_desc"])
    return None


def optimises(flags: str) -> bool:
    """Whether these compiler flags ask for optimisation. The last -O decides."""
    levels = re.findall(r"(?<!\S)-O(\w*)", flags)
    return bool(levels) and levels[-1] not in ("0", "g")


def compiled_units(paths: Iterable[Path]) -> list[Unit]:
    """The units that gcc and g++ recorded in these files' debug information."""
    units = (unit for path in paths for unit in _units(path))
    return list(dict.fromkeys(unit for unit in units if unit.flags.startswith("GNU C") and " -" in unit.flags))


def _units(path: Path) -> Iterator[Unit]:
    with suppress(UnreadableElf), open_elf(path) as elf:
        if not elf.has_dwarf_info(strict=True):
            return
        for unit in elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False).iter_CUs():
            entries = unit.get_top_DIE().attributes.items()
            texts = {str(key): os.fsdecode(each.value) for key, each in entries if isinstance(each.value, bytes)}
            folder, flags = Path(texts.get("DW_AT_comp_dir", "")), texts.get("DW_AT_producer", "")
            split = texts.get("DW_AT_dwo_name") or texts.get("DW_AT_GNU_dwo_name")  # -gsplit-dwarf puts the flags there
            if split and (folder / split).is_file() and (producer := _PRODUCER.search((folder / split).read_bytes())):
                flags = os.fsdecode(producer[0])
            yield Unit(folder / texts.get("DW_AT_name", split or ""), flags)
