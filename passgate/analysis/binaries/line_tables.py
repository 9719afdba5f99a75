"""Where the code of given source lines is in a program or library, by its DWARF line tables (versions 2 to 5).

Only `.debug_line` is read, and only the tables that name a wanted file are run. pyelftools finds the sections, but
its own reader of the tables takes 40 times as long: it makes an object for each row, and a C++ library has millions.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elftools.common.exceptions import ELFCompressionError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from passgate.analysis.binaries.elf import UnreadableElf, open_elf
from passgate.errors import InputError
from passgate.language import t

_PATH, _DIRECTORY = 1, 2
_STRING, _NUMBER = 0x08, 0x0F
_STRING_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
_SIZES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}

_Sections = Callable[[str], bytes]


@dataclass
class Found:
    has_tables: bool = False
    files: set[str] = field(default_factory=set)
    """The wanted files that a table names."""
    places: dict[int, set[str]] = field(default_factory=dict)
    """Offsets of instructions in the file, each with its lines as `file:line`."""


def find_lines(path: Path, wanted: Mapping[str, Collection[int]], source_of: Callable[[str], str | None]) -> Found:
    """`source_of` turns a path as the compiler recorded it into a key of `wanted`."""
    found = Found()
    try:
        with open_elf(path) as elf:
            shift = functools.partial(_shift, _code(elf))
            for table in _tables(functools.cache(functools.partial(_section, elf))):
                found.has_tables = True
                named = {number: source_of(name) for number, name in table.files.items()}
                files = {number: name for number, name in named.items() if name and name in wanted}
                found.files.update(files.values())
                lines = {number: wanted[name] for number, name in files.items()}
                for offset, number, line in _rows(table, lines, shift) if lines else ():
                    found.places.setdefault(offset, set()).add(f"{files[number]}:{line}")
    except UnreadableElf as error:
        raise InputError(t("The line tables of {} cannot be read: {}.", path.name, error)) from error
    return found


def _section(elf: ELFFile, name: str) -> bytes:
    if not elf.little_endian:
        raise ValueError(t("it is not a little-endian file"))
    try:
        return section.data() if (section := elf.get_section_by_name(name)) else b""
    except ELFCompressionError as error:
        raise ValueError(t("they are compressed, and not with zlib. Build Debug with -gz=zlib or -gz=none")) from error


def _code(elf: ELFFile) -> list[tuple[int, int, int]]:
    code = (each for each in elf.iter_sections("SHT_PROGBITS") if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
    return [(each["sh_addr"], each["sh_offset"], each["sh_size"]) for each in code]


def _shift(code: list[tuple[int, int, int]], address: int) -> int | None:
    """What turns this address into a file offset. None if no code is there: the linker has discarded it."""
    return next((offset - start for start, offset, size in code if start <= address < start + size), None)


def _text(data: bytes, at: int) -> str:
    return os.fsdecode(data[at : data.find(b"\0", at)])


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def fixed(self, size: int, signed: bool = False) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little", signed=signed)

    def number(self) -> int:
        value, self.at = _leb128(self.data, self.at)
        return value

    def text(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return _text(self.data, start)


def _leb128(data: bytes, at: int, signed: bool = False) -> tuple[int, int]:
    value = bits = 0
    while True:
        byte = data[at]
        value, bits, at = value | (byte & 0x7F) << bits, bits + 7, at + 1
        if byte < 0x80:
            return (value - (1 << bits) if signed and byte & 0x40 else value), at


@dataclass(frozen=True)
class _Table:
    files: dict[int, str]
    program: bytes
    instruction_size: int
    line_base: int
    line_range: int
    operands: list[int]
    """How many operands each standard opcode takes, by its number."""


def _tables(sections: _Sections) -> Iterator[_Table]:
    reader = _Reader(sections(".debug_line"))
    while reader.at < len(reader.data):
        length, width = reader.fixed(4), 4
        if length == 0xFFFFFFFF:
            length, width = reader.fixed(8), 8
        if length:
            yield _table(_Reader(reader.data[reader.at : reader.at + length]), width, sections)
        reader.at += length


def _table(reader: _Reader, width: int, sections: _Sections) -> _Table:
    if not 2 <= (version := reader.fixed(2)) <= 5:
        raise ValueError(t("they are of DWARF version {}. Build Debug with -gdwarf-5", version))
    reader.at += 2 * (version == 5)
    program = reader.fixed(width) + reader.at
    instruction_size = reader.fixed(1)
    reader.at += 1 + (version >= 4)
    line_base, line_range = reader.fixed(1, signed=True), reader.fixed(1)
    operands = [0, *(reader.fixed(1) for _ in range(reader.fixed(1) - 1))]
    files = {}
    if version == 5:
        folders = [name for name, _ in _entries(reader, width, sections)]
        folders[1:] = [os.path.join(folders[0], name) for name in folders[1:]]  # noqa: PTH118 (Path is slow)
        for number, (name, folder) in enumerate(_entries(reader, width, sections)):
            files[number] = os.path.join(folders[folder], name)  # noqa: PTH118
    else:
        folders = ["", *iter(reader.text, "")]
        for number, name in enumerate(iter(reader.text, ""), 1):
            folder, _, _ = reader.number(), reader.number(), reader.number()
            files[number] = os.path.join(folders[folder], name)  # noqa: PTH118
    return _Table(files, reader.data[program:], instruction_size, line_base, line_range, operands)


def _entries(reader: _Reader, width: int, sections: _Sections) -> Iterator[tuple[str, int]]:
    """DWARF 5's list of folders or files: each name, with the number of its folder."""
    columns = [(reader.number(), reader.number()) for _ in range(reader.fixed(1))]
    for _ in range(reader.number()):
        texts, numbers = {}, {}
        for content, form in columns:
            if form in _STRING_SECTIONS:
                texts[content] = _text(sections(_STRING_SECTIONS[form]), reader.fixed(width))
            elif form == _STRING:
                texts[content] = reader.text()
            else:
                numbers[content] = reader.number() if form == _NUMBER else reader.fixed(_SIZES[form])
        yield texts[_PATH], numbers.get(_DIRECTORY, 0)


def _rows(
    table: _Table, wanted: Mapping[int, Collection[int]], shift_of: Callable[[int], int | None]
) -> Iterator[tuple[int, int, int]]:
    """Run the table's program. Gives the file offset, file number and line of each wanted row."""
    data, size, first_special = table.program, table.instruction_size, len(table.operands)
    steps = [divmod(opcode - first_special, table.line_range) for opcode in range(256)]
    to_address, to_line = [size * step for step, _ in steps], [table.line_base + step for _, step in steps]
    at, end = 0, len(data)
    while at < end:  # one sequence of rows
        address, start, file, line, lines, rows = 0, None, 1, 1, wanted.get(1, ()), []
        while True:
            opcode = data[at]
            at += 1
            if opcode >= first_special:
                address += to_address[opcode]
                line += to_line[opcode]
                if line in lines:
                    rows.append((address, file, line))
            elif opcode == 5 and data[at] < 0x80:  # set_column, the most frequent
                at += 1
            elif opcode == 0:
                length, at = _leb128(data, at)
                kind, at = data[at], at + length
                if kind == 1:  # end_sequence
                    break
                if kind == 2:  # set_address
                    address = int.from_bytes(data[at - length + 1 : at], "little")
                    start = address if start is None else start
            elif opcode == 1:  # copy
                if line in lines:
                    rows.append((address, file, line))
            elif opcode == 2:  # advance_pc
                step, at = _leb128(data, at)
                address += size * step
            elif opcode == 3:  # advance_line
                step, at = _leb128(data, at, True)
                line += step
            elif opcode == 4:  # set_file
                file, at = _leb128(data, at)
                lines = wanted.get(file, ())
            elif opcode == 8:  # const_add_pc
                address += to_address[255]
            elif opcode == 9:  # fixed_advance_pc
                address, at = address + data[at] + (data[at + 1] << 8), at + 2
            else:
                for _ in range(table.operands[opcode]):
                    _, at = _leb128(data, at)
        if rows and start and (shift := shift_of(start)) is not None:
            yield from ((place + shift, file, line) for place, file, line in rows if place < address)
