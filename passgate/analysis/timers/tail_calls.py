"""The functions that a function ends by jumping to. Their time is its own, but it is not on their stacks."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from passgate.analysis.binaries.elf import UnreadableElf, open_elf
from passgate.analysis.profile.names import qualified_name
from passgate.analysis.profile.symbols import demangle, named_functions
from passgate.analysis.timers.naming import parts_of, pattern_of

_X86_JUMP = re.compile(rb"(?=(?:\xe9|\x0f[\x80-\x8f])(....)|\xeb(.))", re.DOTALL)


def tail_called(path: Path, function: str) -> set[str]:
    """Those of the same file, and the ones that they jump to in turn."""
    try:
        aliases, word, pattern = named_functions(path), parts_of(function)[-1], re.compile(pattern_of(function))
        likely = {each.name: at for at, same in aliases.items() for each in same if word in each.name}
        own = {likely[name] for name, full in demangle(likely).items() if pattern.search(qualified_name(full))}
        seen, waiting = set(own), list(own)
        with open_elf(path) as elf:
            while waiting:
                elf.stream.seek(next(elf.address_offsets(at := waiting.pop()), 0))
                targets = set(_jumps(elf["e_machine"], elf.stream.read(aliases[at][0].size), at))
                waiting += (new := (targets & aliases.keys()) - seen)
                seen |= new
    except (OSError, UnreadableElf):
        return set()
    return set(map(qualified_name, demangle([each.name for at in seen - own for each in aliases[at]]).values()))


def _jumps(machine: str, code: bytes, address: int) -> Iterator[int]:
    """Bytes that only look like a jump are harmless, since they seldom lead to the very start of a function."""
    if machine == "EM_X86_64":
        for jump in _X86_JUMP.finditer(code):
            group = jump.lastindex or 1
            yield address + jump.end(group) + int.from_bytes(jump[group], "little", signed=True)
    elif machine == "EM_AARCH64":
        for number, (word,) in enumerate(struct.iter_unpack("<I", code[: len(code) & ~3])):
            if word >> 26 == 0b101:
                yield address + 4 * (number + (word & 0x1FFFFFF) - (word & 0x2000000))
