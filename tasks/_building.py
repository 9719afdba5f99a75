"""The incremental build folders, which builds and unit tests share. They must hold nothing of another source."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from passgate.engine import digests
from passgate.engine.context import Context
from passgate.engine.files import locked
from passgate.engine.writes import TICK_NS

_TOOLCHAIN_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "ASCEND_HOME_PATH")
_COMPILED = (".o", ".obj", ".a", ".so")
_CODE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cce", ".s", ".f", ".f90")
_LAST_MOMENTS_NS = 5_000_000_000


def toolchain(context: Context) -> list[Any]:
    """What decides a build from outside the source and the settings, as far as passgate can see it."""
    tools = [shutil.which(name) for name in (*context.params["tools"], context.env.get("CXX", "c++"))]
    return [
        [context.env.get(name) for name in _TOOLCHAIN_VARIABLES],
        [context.run.workspace.digests.file(tool) for tool in tools if tool],
    ]


@contextmanager
def build_folder(context: Context, build_type: str) -> Iterator[dict[str, Any]]:
    """Hold the folder of this build type, and give the variables that tell a command about it.

    The block must raise if its build has not succeeded.
    """
    workspace = context.run.workspace
    # A build system ties its folder to one source folder, so a copy of an earlier source gets its own.
    work = workspace.work if context.cwd == workspace.root else context.cwd / ".passgate"
    folder, record = work / build_type.lower(), work / f"{build_type.lower()}.state"

    def wait(holder: str) -> None:
        context.progress.say(f"Waiting for the build folders, which {holder} is using.")

    with locked(work / "lock", f"run {context.run.id}", wait):
        state = _make_ready(context, folder, digests.load_cache(record))
        digests.save_cache(record, state)
        try:
            jobs = context.params["jobs"] or len(os.sched_getaffinity(0))
            yield {"build_type": build_type, "build_dir": folder, "jobs": jobs}
            state |= {"sources": [], "began": None}
        finally:
            at_the_end = context.run.snapshot() if context.cwd == workspace.root else context.tree
            digests.save_cache(record, state | {"sources": list({*state["sources"], context.tree, at_the_end})})


def _make_ready(context: Context, folder: Path, last: dict[str, Any]) -> dict[str, Any]:
    """Deal with what earlier builds have left, and return the state of a build that has begun.

    `sources` are those that the folder may hold objects of. `began` is set until a build has succeeded.
    """
    terms = digests.of_value([str(context.cwd), _command(context), toolchain(context)])
    changed = {name for tree in last.get("sources", []) for name in context.run.changed(tree, context.tree)}
    removed = [Path(name) for name in changed if not os.path.lexists(context.cwd / name)]
    if last.get("terms") != terms or _holds_objects_of(removed, folder):
        if last:
            context.progress.say("The build folder holds objects that no longer belong, so this build starts afresh.")
        shutil.rmtree(folder, ignore_errors=True)
        last = {}
    elif last["began"]:
        # What a failed rule has left looks newer than the change that it failed on.
        context.writes.touch(changed if context.cwd == context.run.workspace.root else ())
        _remove_last_objects(folder, last["began"])
    folder.mkdir(parents=True, exist_ok=True)
    return {"terms": terms, "sources": list({*last.get("sources", []), context.tree}), "began": time.time_ns()}


def _command(context: Context) -> list[Any]:
    """The build's command with the settings that it names. make does not notice other flags."""
    command = context.params["build.command"]
    blank = dict.fromkeys(("build_type", "build_dir", "install_dir", "jobs", "product"), "")
    variables = context.variables(command, **blank)
    named = {name: value for name, value in variables.items() if name in str(command)}
    return [command, {name: value for name, value in named.items() if str(context.run.folder) not in value}]


def _holds_objects_of(removed: list[Path], folder: Path) -> bool:
    """make does not link again when a source file has gone. CMake and ninja do."""
    if not removed or any((folder / name).exists() for name in ("CMakeCache.txt", "build.ninja")):
        return False
    return any(path.suffix.lower() in _CODE for path in removed)


def _remove_last_objects(folder: Path, began: int) -> None:
    """Those that an unfinished build was still writing may be cut short, yet they look up to date."""
    written = {}
    for _, name in digests.walk(str(folder)):
        with suppress(OSError):
            if (status := Path(name).lstat()).st_mtime_ns >= began - TICK_NS:
                written[Path(name)] = status
    last = max((status.st_mtime_ns for status in written.values()), default=0)
    for path, status in written.items():
        if path.suffix in _COMPILED and (not status.st_size or status.st_mtime_ns > last - _LAST_MOMENTS_NS):
            path.unlink()
