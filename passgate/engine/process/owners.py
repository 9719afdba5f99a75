"""Which passgate has started a process. Every child has its owner's mark in its environment."""

import os
from pathlib import Path

from passgate.engine.process import _watchdog


def _start_time(pid: int) -> str | None:
    try:
        state, *rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if state == b"Z" else rest[18].decode()


def owner() -> str:
    """Names this process, in a way that a reused process id does not."""
    return f"{os.getpid()}_{_start_time(os.getpid())}"


def mark(owner_name: str) -> str:
    return f"PASSGATE_OWNER_{owner_name}"


def end_orphans(owner_name: str) -> None:
    """Kill what a dead passgate left running, in case its watchdog was killed with it."""
    pid, _, started = owner_name.partition("_")
    if _start_time(int(pid)) != started:
        _watchdog.sweep(mark(owner_name))
