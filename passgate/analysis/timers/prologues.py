"""Copies of functions' first instructions that can run at another address, after a call to the timer."""

from __future__ import annotations

import re
import shutil
import struct
import subprocess
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from passgate.errors import ToolError
from passgate.language import t

ABSOLUTE, RELATIVE, JUMP, ENTER = range(4)
"""What `_native.c` writes into a copy, once the addresses are known."""

_X86_JUMP = 5
_GAP = b"\x90" * 16  # as long as any instruction, so that one function's end cannot spoil the next one's start
_LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.MULTILINE)
_BRANCH = re.compile(r"(?:(?:bnd|notrack|addr32|data16|rex\.W|[cd]s) )*(j\w+|call|loop\w*|xbegin)\S* +(\S+)")


@dataclass
class Copy:
    code: bytes = b""
    fixups: list[tuple[int, int, int]] = field(default_factory=list)
    """Each a kind, a place in the code, and a target in the file."""

    def add(self, code: bytes, kind: int | None = None, target: int = 0, at: int = 0) -> None:
        if kind is not None:
            self.fixups.append((kind, len(self.code) + at, target))
        self.code += code


class _Instruction(NamedTuple):
    """Places are counted from the function's start."""

    at: int
    code: bytes
    branch: str
    target: int | None
    """Of a direct branch."""
    operand: int | None
    """The place that it addresses relative to rip."""

    @property
    def end(self) -> int:
        return self.at + len(self.code)


def copies(machine: str, functions: Mapping[int, bytes], room: Mapping[int, int]) -> dict[int, Copy | None]:
    """By address; None where the start cannot be moved. `room` is the distance to the next function."""
    if machine == "EM_AARCH64":
        return {address: _aarch64(address, int.from_bytes(code[:4], "little")) for address, code in functions.items()}
    return {
        # A loop back to the very start works either way, but is counted as calls unless it moves too.
        address: _x86(address, body, 0) or _x86(address, body, 1) if body and room[address] >= _X86_JUMP else None
        for address, body in zip(functions, _disassemble(list(functions.values())), strict=True)
    }


def _disassemble(functions: list[bytes]) -> list[list[_Instruction]]:
    if not shutil.which("objdump"):
        raise ToolError(t("Timing a native function needs objdump. Install it: `apt-get install binutils`."))
    with NamedTemporaryFile() as file:
        file.write(_GAP.join(functions))
        file.flush()
        command = ["objdump", "-D", "-z", "-b", "binary", "-m", "i386:x86-64", "--insn-width=16", file.name]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise ToolError(t("objdump failed: {}. Put GNU binutils' first on PATH.", done.stderr.strip()[:200]))
    starts = [0, *accumulate(len(code) + len(_GAP) for code in functions)]
    bodies: list[list[_Instruction]] = [[] for _ in functions]
    for place, code, text in _LINE.findall(done.stdout):
        index = bisect_right(starts, int(place, 16)) - 1
        start = starts[index]
        if (at := int(place, 16) - start) < len(functions[index]):
            branch = _BRANCH.match(text)
            target = _signed(branch[2]) - start if branch and branch[2].startswith("0x") else None
            operand = _signed(text.rpartition("# ")[2]) - start if "(%rip)" in text else None
            bodies[index].append(_Instruction(at, bytes.fromhex(code), branch[1] if branch else "", target, operand))
    return bodies


def _signed(digits: str) -> int:
    return (int(digits, 16) + (1 << 63)) % (1 << 64) - (1 << 63)


def _x86(address: int, body: list[_Instruction], lowest: int) -> Copy | None:
    """The jump takes five bytes. If the function branches into what is moved, all up to that branch moves too."""
    end = next((each.end for each in body if each.end >= _X86_JUMP), body[-1].end)

    def stays_within(each: _Instruction) -> bool:
        return each.branch != "call" and each.target is not None and lowest <= each.target < end

    while later := [each.end for each in body if each.at >= end and stays_within(each)]:
        end = max(later)
    moved = [each for each in body if each.at < end]
    # A call must return into the function itself, where an unwinder knows its way. So must a jump through a table.
    if any(each.branch == "call" or (each.branch and each.target is None) for each in moved[:-1]):
        return None
    copy, places, inner, returns = Copy(), {}, {}, None
    copy.add(bytes(8), ENTER)
    copy.add(bytes(8), ABSOLUTE, address + end)
    copy.add(b"\xff\x15" + struct.pack("<i", -22))  # call the first of those two
    for each in moved:
        code, places[each.at] = each.code, len(copy.code)
        if each.branch == "call":
            returns = each.end
            copy.add(b"\xff\x35" + struct.pack("<i", 8 - len(copy.code) - 6))  # push the second, and jump
        if each.target is not None:
            if not (opcode := _far_form(each)):
                return None
            if stays_within(each):
                inner[len(copy.code) + len(opcode)] = each.target
            copy.add(opcode + bytes(4), None if stays_within(each) else RELATIVE, address + each.target, len(opcode))
            continue
        if each.branch == "call":
            at = code.index(0xFF) + 1
            if code[at] & 7 == 4 and code[at] >> 6 != 3:  # it may read the stack, which the push has moved
                return None
            code = code[:at] + bytes([code[at] & 0xC7 | 0x20]) + code[at + 1 :]
        if each.operand is None:
            copy.add(code)
        else:
            distance = struct.pack("<i", each.operand - each.end)
            at = next(n for n in range(2, len(code)) if code[n - 1] & 0xC7 == 5 and code[n : n + 4] == distance)
            copy.add(code, RELATIVE, address + each.operand - (len(code) - at - 4), at)
    if (returns or _X86_JUMP) < _X86_JUMP or not places.keys() >= set(inner.values()):
        return None
    copy.add(bytes(_X86_JUMP), JUMP, address + end)
    for at, target in inner.items():
        copy.code = copy.code[:at] + struct.pack("<i", places[target] - at - 4) + copy.code[at + 4 :]
    return copy


def _far_form(branch: _Instruction) -> bytes | None:
    if branch.branch in ("call", "jmp"):
        return b"\xe9"
    if branch.code[-6:-5] == b"\x0f" and branch.code[-5] >> 4 == 8:
        return branch.code[-6:-4]
    return bytes([0x0F, branch.code[-2] + 0x10]) if len(branch.code) < 5 and branch.code[-2] >> 4 == 7 else None


def _aarch64(address: int, first: int) -> Copy | None:
    def bits(low: int, count: int) -> int:
        return ((first >> low) + (1 << count - 1)) % (1 << count) - (1 << count - 1)

    def words(*each: int) -> bytes:
        return struct.pack(f"<{len(each)}I", *each)

    is_address, target = first & 0x1F000000 == 0x10000000, address + 4
    if first & 0x3B000000 == 0x18000000 or first >> 26 == 0x25 or first & 0xFFFFFC1F == 0xD63F0000:  # literal, bl, blr
        return None
    copy = Copy()
    copy.add(bytes(8), ENTER)
    distance = bits(5, 19) << 2 | first >> 29 & 3
    copy.add(bytes(8), ABSOLUTE, (address & ~0xFFF) + (distance << 12) if first >> 31 else address + distance)
    # stp x17, x30, [sp, -16]!; ldr x17, the first of those two; blr x17; ldp x17, x30, [sp], 16
    copy.add(words(0xA9BF7BF1, 0x58FFFF71, 0xD63F0220, 0xA8C17BF1))
    if is_address:
        copy.add(words(0x58FFFF40 | first & 31))  # ldr, from the second
    elif first >> 26 == 5:
        target = address + 4 * bits(0, 26)
    elif first & 0x7C000000 == 0x34000000 or first >> 24 == 0x54:  # taken, it now skips the jump back
        count = 14 if first & 0x7E000000 == 0x36000000 else 19
        copy.add(words(first & ~((1 << count) - 1 << 5) | 2 << 5))
        copy.add(bytes(4), JUMP, target)
        target = address + 4 * bits(5, count)
    else:
        copy.add(words(first))
    copy.add(bytes(4), JUMP, target)
    return copy
