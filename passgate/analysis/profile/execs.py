"""Fixes a recording in which a wrapper, such as a shell, started the compiler.

perf keeps a process's old mappings across exec, and a child's inherited ones. Some versions (6.1 is one) then unwind
from the lowest address at which a library was ever mapped. When the wrapper's libc lay below the compiler's, which
address randomisation does half the time, every DWARF stack that passes through libc is lost, and with it all time
in malloc. So the old mappings are made to name other files.
"""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

_MMAP, _COMM, _FORK, _MMAP2 = 1, 3, 7, 10
_NAME_OFFSET = {_MMAP: 40, _MMAP2: 72}
_EXEC = 1 << 13  # on COMM: this was an exec. On FORK: do not copy the parent's mappings.
_SAMPLE_TIME = 1 << 2
_AFTER_TIME = (1 << 6, 1 << 7, 1 << 9, 1 << 16)  # id, cpu, stream id, identifier


def _records(data: mmap.mmap) -> Iterator[tuple[int, int, int, int]]:
    """(position, type, flags, size) of each record."""
    position, length = struct.unpack_from("<QQ", data, 40)
    end = min(position + length, len(data))
    while position + 8 <= end:
        kind, flags, size = struct.unpack_from("<IHH", data, position)
        if size < 8 or position + size > end:
            return
        yield position, kind, flags, size
        position += size


def forget_wrappers(path: Path) -> None:
    """Change a recording of passgate's own in place. Samples taken before an exec lose their symbols."""
    if path.stat().st_size < 104:
        return
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        if data[:8] != b"PERFILE2":
            return
        (attributes,) = struct.unpack_from("<Q", data, 24)
        (sample_type,) = struct.unpack_from("<Q", data, attributes + 24)
        if not sample_type & _SAMPLE_TIME:
            return
        tail = 8 * (1 + sum(bool(sample_type & field) for field in _AFTER_TIME))

        def pid_and_time(at: int, size: int) -> tuple[int, int]:
            (pid,), (time,) = struct.unpack_from("<I", data, at + 8), struct.unpack_from("<Q", data, at + size - tail)
            return pid, time

        records = [record for record in _records(data) if record[1] in (_MMAP, _MMAP2, _COMM, _FORK)]
        # Each CPU has its own buffer, so the file's order is not time's.
        execs = sorted(pid_and_time(at, size) for at, kind, flags, size in records if kind == _COMM and flags & _EXEC)
        last_exec = dict(execs)
        for at, kind, flags, size in records:
            pid, time = pid_and_time(at, size)
            if kind == _COMM or time >= last_exec.get(pid, 0):
                continue
            if kind == _FORK:
                struct.pack_into("<H", data, at + 4, flags | _EXEC)
            elif data[at + _NAME_OFFSET[kind]] == ord("/"):
                data[at + _NAME_OFFSET[kind]] = ord("_")
