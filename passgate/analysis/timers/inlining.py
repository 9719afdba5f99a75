"""Where a function went that the compiler inlined. At -O2, that is the fate of any static function with one caller."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from elftools.dwarf.die import DIE

from passgate.analysis.binaries.elf import UnreadableElf, open_elf
from passgate.analysis.profile.symbols import debug_file
from passgate.analysis.timers.naming import parts_of
from passgate.language import phrase, sentences, some, t

KEEP = phrase("To keep it from being inlined: `__attribute__((noinline))`, or `#[inline(never)]` in Rust.")
_MOST_SECONDS = 10
"""A large program's debug information takes minutes to read, and this is only for advice."""


def inlined_advice(function: str, binaries: Iterable[Path]) -> str | None:
    """None unless the debug information shows where it was inlined."""
    name, deadline = os.fsencode(parts_of(function)[-1]), time.monotonic() + _MOST_SECONDS
    callers = sorted({caller for path in binaries for caller in _callers(path, name, deadline)})
    if not callers:
        return None
    text = phrase("{} was inlined into {}, so it cannot be timed alone. Under `timings` in passgate.yaml, write: {}.")
    return sentences([t(text, function, some(callers, 5), f"function: {callers[0]}"), t(KEEP)])


def _callers(path: Path, name: bytes, deadline: float) -> Iterator[str]:
    with suppress(OSError, UnreadableElf), open_elf(debug_file(path)) as elf:
        if not elf.has_dwarf_info(strict=True):
            return
        for unit in elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False).iter_CUs():
            for entry in unit.iter_DIEs():
                if time.monotonic() > deadline:
                    return
                if entry.tag == "DW_TAG_inlined_subroutine" and _name(entry) == name:
                    outer: DIE | None = entry
                    while outer and outer.tag != "DW_TAG_subprogram":
                        outer = outer.get_parent()
                    if outer and (caller := os.fsdecode(_name(outer))).isidentifier():
                        yield caller


def _name(entry: DIE) -> bytes:
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if link in entry.attributes and "DW_AT_name" not in entry.attributes:
            return _name(entry.get_DIE_from_attribute(link))
    name = entry.attributes.get("DW_AT_name")
    return name.value.partition(b"<")[0] if name and isinstance(name.value, bytes) else b""
