"""The incremental build folders, which builds and unit tests share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from passgate.engine.context import Context
from passgate.engine.files import locked, write_atomically


@contextmanager
def build_folder(context: Context, build_type: str) -> Iterator[dict[str, Any]]:
    """Hold the folder of this build type, and give the variables that tell a command about it."""
    workspace = context.run.workspace
    # A build system ties its folder to one source folder, so a copy of an earlier source gets its own.
    work = workspace.work if context.cwd == workspace.root else context.cwd / ".passgate"
    folder, stamp = work / build_type.lower(), work / "last-built"
    folder.mkdir(parents=True, exist_ok=True)

    def wait(holder: str) -> None:
        context.progress.say(f"Waiting for the build folders, which {holder} is using.")

    with locked(work / "lock", f"run {context.run.id}", wait):
        _expose_changes(context, stamp)
        write_atomically(stamp, (context.slot.source or "").encode())
        try:
            jobs = context.params["jobs"] or len(os.sched_getaffinity(0))
            yield {"build_type": build_type, "build_dir": folder, "jobs": jobs}
        finally:
            stamp.touch()


def _expose_changes(context: Context, stamp: Path) -> None:
    """make and ninja go by mtime, and would keep the old object of a file that was copied in with an old one."""
    if not stamp.exists():
        return
    for name in context.run.changed(stamp.read_text(), context.slot.source):
        with suppress(FileNotFoundError):
            if (context.cwd / name).stat().st_mtime_ns <= stamp.stat().st_mtime_ns:
                os.utime(context.cwd / name)
