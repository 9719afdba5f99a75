"""Which files were opened while a program ran, by the kernel's account. It sees scripts and static programs too, of
which the dynamic loader knows nothing. It does not say which process opened them."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

_OPEN, _OVERFLOW, _IS_FOLDER = 0x20, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")


@dataclass
class Opened:
    files: set[Path] = field(default_factory=set)
    """Python's cached bytecode stands for its source file."""
    complete: bool = True
    """False if the kernel's limits on watches or events were reached."""


@contextmanager
def watching(folders: Iterable[Path]) -> Iterator[Opened]:
    """What is opened directly in these folders. The result is filled in as the block ends."""
    libc, opened = ctypes.CDLL(None), Opened()
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        yield Opened(complete=False)
        return
    try:
        every = (each for folder in folders for each in (folder, folder / "__pycache__") if each.is_dir())
        watches = {libc.inotify_add_watch(descriptor, os.fsencode(folder), _OPEN): folder for folder in every}
        opened.complete = -1 not in watches
        yield opened
        for watch, mask, name in _events(descriptor):
            if mask & _OVERFLOW:
                opened.complete = False
            elif name and not mask & _IS_FOLDER:
                folder = watches[watch]
                cached = folder.name == "__pycache__"
                opened.files.add(folder.parent / f"{name.partition('.')[0]}.py" if cached else folder / name)
    finally:
        os.close(descriptor)


def _events(descriptor: int) -> Iterator[tuple[int, int, str]]:
    with suppress(BlockingIOError):
        while data := os.read(descriptor, 1 << 16):
            at = 0
            while at < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                yield watch, mask, os.fsdecode(data[at - length : at].rstrip(b"\0"))
