"""A command's output on its way to its log.

The command writes to a file with no name, from which the log gets a masked copy. So raw output does not outlast a kill,
and, unlike with a pipe, a measured command never waits for its reader.
"""

from __future__ import annotations

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from passgate.masking.mask import Mask, Stream

_PIECE_BYTES = 1 << 20
_REMEMBERED_BYTES = 4096


class Capture:
    def __init__(self, raw: IO[bytes], log: IO[bytes], mask: Mask) -> None:
        self.raw, self._log, self._mask = raw, log, mask
        self._log_start = log.tell()
        self._stream, self._copied, self._last = Stream(mask), 0, b""

    def size(self) -> int:
        return os.fstat(self.raw.fileno()).st_size

    def copy_some(self) -> bool:
        """Little enough not to disturb a measurement. Returns whether there was any."""
        data = os.pread(self.raw.fileno(), len(self._last) + _PIECE_BYTES, self._copied - len(self._last))
        if not data.startswith(self._last):  # `> /dev/stdout` empties a file
            self._log.truncate(self._log_start)
            self._stream, self._copied, self._last = Stream(self._mask), 0, b""
            return True
        new = data[len(self._last) :]
        self._log.write(self._stream.feed(new))
        self._log.flush()
        self._copied, self._last = self._copied + len(new), data[-_REMEMBERED_BYTES:]
        return bool(new)

    def copy_rest(self) -> None:
        size = self.size()  # a process that escaped its watchdog may write for ever
        while self.copy_some() and self._copied < size:
            pass
        self._log.write(self._stream.end())


@contextmanager
def captured(log: Path, mask: Mask) -> Iterator[Capture]:
    with log.open("ab") as masked, tempfile.TemporaryFile(dir=log.parent) as raw:
        fcntl.fcntl(raw, fcntl.F_SETFL, os.O_APPEND)
        capture = Capture(raw, masked, mask)
        try:
            yield capture
        finally:
            capture.copy_rest()
