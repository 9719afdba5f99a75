"""Reading a file that a user has named, which may turn out to be a pipe or a device."""

from __future__ import annotations

import os
from pathlib import Path


def read_start(path: Path, size: int) -> bytes:
    """At most that many bytes. A pipe that nobody writes to is empty, where a plain `open` would wait for ever."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        return file.read(size)
