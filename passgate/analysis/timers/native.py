"""Finding a named function or class in programs and libraries, and the plan by which `_native.c` times it."""

from __future__ import annotations

import hashlib
import mmap
import platform
import re
import struct
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.elf.elffile import ELFFile

from passgate.analysis.binaries.elf import UnreadableElf, build_id, open_elf
from passgate.analysis.binaries.tracer import compile_c
from passgate.analysis.profile.names import qualified_name
from passgate.analysis.profile.symbols import debug_file, demangle, named_functions
from passgate.analysis.timers import prologues
from passgate.analysis.timers.naming import parts_of, pattern_of
from passgate.errors import ToolError
from passgate.language import t

_MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64"}
_FILE, _SITE, _FIXUP = struct.Struct("64s7Q"), struct.Struct("2Q8s"), struct.Struct("2Qq")
_LITERALS = 16
"""Each copy begins with two addresses."""
_NO_ENTRY = re.compile(r"\.cold\b")
_FLAGS = ("-O2", "-shared", "-fPIC", "-mgeneral-regs-only", "-fno-stack-protector", "-pthread", "-Wl,-z,now", "-ldl")


@dataclass(frozen=True)
class Found:
    """The functions of one file that have the name."""

    timed: tuple[str, ...] = ()
    unmovable: tuple[str, ...] = ()
    plan: bytes = b""


def find(path: Path, function: str) -> Found:
    try:
        status = path.stat()
        return _find(path, function, status.st_ino, status.st_mtime_ns)
    except (OSError, UnreadableElf):
        return Found()


@lru_cache(maxsize=4096)
def _find(path: Path, function: str, inode: int, modified: int) -> Found:
    aliases, word, pattern = named_functions(path), parts_of(function)[-1], re.compile(pattern_of(function))
    likely = {each.name: (at, each.size) for at, same in aliases.items() for each in same if word in each.name}
    # Static functions of several source files may share a name.
    plain = demangle([name for name in likely if not _NO_ENTRY.search(name)])
    wanted = {name: bare for name, full in plain.items() if pattern.search(bare := qualified_name(full))}
    chosen = {at: each for at, same in sorted(aliases.items()) for each in same if each.name in wanted}
    if not chosen:
        return Found()
    starts, link = [*sorted(aliases), 1 << 64], build_id(path) or b""
    with open_elf(path) as elf, mmap.mmap(elf.stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if elf["e_machine"] != _MACHINES.get(platform.machine()):
            return Found()
        machine, offsets = elf["e_machine"], {at: next(elf.address_offsets(at)) for at in chosen}
        bodies = {at: data[offset : offset + chosen[at].size] for at, offset in offsets.items()}
        originals = {at: data[offset : offset + 8] for at, offset in offsets.items()}
        link_address = _address_of(elf, data, link)
    copies = prologues.copies(machine, bodies, {at: starts[bisect_right(starts, at)] - at for at in chosen})
    sites, fixups, code = [], [], b""
    for at, copy in copies.items():
        if copy:
            sites.append(_SITE.pack(at, len(code) + _LITERALS, originals[at]))
            fixups += [_FIXUP.pack(kind, len(code) + place, target) for kind, place, target in copy.fixups]
            code += copy.code + bytes(-len(copy.code) % 16)
    identity = link, link_address, len(link) if link_address else 0, inode, modified
    header = _FILE.pack(*identity, len(sites), len(fixups), len(code))
    return Found(
        tuple(sorted({wanted[chosen[at].name] for at, copy in copies.items() if copy})),
        tuple(sorted({wanted[chosen[at].name] for at, copy in copies.items() if not copy})),
        b"".join([header, *sites, *fixups, code]) if sites else b"",
    )


def _address_of(elf: ELFFile, data: mmap.mmap, link: bytes) -> int:
    for notes in elf.iter_segments("PT_NOTE") if link else ():
        if (at := data.find(link, notes["p_offset"], notes["p_offset"] + notes["p_filesz"])) >= 0:
            return int(notes["p_vaddr"] + at - notes["p_offset"])
    return 0


def all_names(path: Path) -> set[str]:
    try:
        names = {each.name for same in named_functions(path).values() for each in same}
    except (OSError, UnreadableElf):
        return set()
    return set(map(qualified_name, demangle(names).values()))


def is_stripped(path: Path) -> bool:
    try:
        with open_elf(debug_file(path)) as elf:
            return not elf.get_section_by_name(".symtab")
    except (OSError, UnreadableElf):
        return False


def library(cache: Path) -> Path:
    """The timer, compiled into that folder once."""
    if platform.machine() not in _MACHINES:
        raise ToolError(t("Native functions can be timed on x86-64 and aarch64 only, not on {}.", platform.machine()))
    source = Path(__file__).with_name("_native.c")
    built = cache / f"timer-{platform.machine()}-{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}.so"
    if not built.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # A shadow stack would refuse the replaced return address. One library without the mark switches it off.
        unmarked = "-fcf-protection=none" if platform.machine() == "x86_64" else "-mbranch-protection=none"
        with TemporaryDirectory(dir=cache) as scratch:
            compile_c(source, Path(scratch, "timer.so"), *_FLAGS, unmarked).replace(built)
    return built
