"""The incremental build folders, which builds and unit tests share. They must hold nothing of another source."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from passgate.language import t
from passgate.task import Context, Repository, clock, digest_of, load_cache, locked, save_cache, walk

from .compiler_cache import caching

NO_VALUES: dict[str, Any] = dict.fromkeys(("build_type", "build_dir", "install_dir", "jobs", "product"), "")
"""The names that a build's commands may use."""
_TOOLCHAIN_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "ASCEND_HOME_PATH")
_COMPILED = (".o", ".obj", ".a", ".so")
_CODE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cce", ".s", ".f", ".f90")
_TICK_NS = 20_000_000  # a file's time may lag behind the clock by this much
_LAST_MOMENTS_NS = 5_000_000_000


def toolchain(context: Context) -> list[Any]:
    """What decides a build from outside the source and the settings, as far as passgate can see it."""
    tools = [shutil.which(name) for name in (*context.params["tools"], context.env.get("CXX", "c++"))]
    return [
        [context.env.get(name) for name in _TOOLCHAIN_VARIABLES],
        [context.repository.digests.file(tool) for tool in tools if tool],
        *((name, value) for name, value in context.needed_env.items() if value and name not in _TOOLCHAIN_VARIABLES),
    ]


def earlier_times(repository: Repository, task: str, build_type: str) -> Iterator[float]:
    """How many seconds the task took each time that it really built, newest first."""
    for run in repository.runs():
        for receipt in reversed(run.receipts):
            same = run.flow.by_id[receipt.step].task == task and receipt.facts.get("type", build_type) == build_type
            if same and receipt.outcome == "done" and receipt.processes:
                yield receipt.seconds


@contextmanager
def build_folder(context: Context, build_type: str) -> Iterator[dict[str, Any]]:
    """Hold the folder of this build type, and give the variables that tell a command about it.

    The block must raise if its build has not succeeded.
    """
    repository = context.repository
    # A build system ties its folder to one source folder, so a copy of an earlier source gets its own. It lies
    # at the same place in the copy, since the compiler cache knows a source file by its path from there.
    work = context.cwd / repository.work.relative_to(repository.root)
    folder, record = work / build_type.lower(), work / f"{build_type.lower()}.state"

    def wait(holder: str) -> None:
        context.progress.say(t("Waiting for the build folders, which {} is using.", holder))

    if not context.processes and (
        took := next(earlier_times(repository, context.step_run.step.task, build_type), None)
    ):
        context.progress.say(t("Last time, this took {}.", clock(took)))
    with locked(work / "lock", context.history.id, wait), caching(context) as cache:
        state = _make_ready(context, folder, load_cache(record), cache)
        save_cache(record, state)
        try:
            jobs = context.params["jobs"] or len(os.sched_getaffinity(0))
            yield {"build_type": build_type, "build_dir": folder, "jobs": jobs}
            state |= {"sources": [], "began": None}
        finally:
            save_cache(record, state | {"sources": list({*state["sources"], context.tree, context.snapshot()})})


def _make_ready(context: Context, folder: Path, last: dict[str, Any], cache: str | None) -> dict[str, Any]:
    """Deal with what earlier builds have left, and return the state of a build that has begun.

    `sources` are those that the folder may hold objects of. `began` is set until a build has succeeded.
    `cache` is the compiler cache that the folder may have been set up to call.
    """
    terms = digest_of([str(context.cwd), _command(context), toolchain(context)])
    changed = {name for tree in last.get("sources", []) for name in context.repository.changed(tree, context.tree)}
    removed = [Path(name) for name in changed if not os.path.lexists(context.cwd / name)]
    cache_is_gone = last.get("cache") and not Path(last["cache"]).exists()
    if last.get("terms") != terms or cache_is_gone or _holds_objects_of(removed, folder):
        if last:
            context.progress.say(t("The build folder holds outdated objects, so this build starts afresh."))
        shutil.rmtree(folder, ignore_errors=True)
        last = {}
    elif last["began"]:
        # What a failed rule has left looks newer than the change that it failed on.
        context.touch(changed)
        _remove_last_objects(folder, last["began"])
    folder.mkdir(parents=True, exist_ok=True)
    sources = list({*last.get("sources", []), context.tree})
    return {"terms": terms, "sources": sources, "began": time.time_ns(), "cache": last.get("cache") or cache}


def _command(context: Context) -> list[Any]:
    """The build's command with the settings that it names. make does not notice other flags."""
    command = context.params["build.command"]
    named = {name: value for name, value in context.variables(command, **NO_VALUES).items() if name in str(command)}
    return [command, {name: value for name, value in named.items() if str(context.history.folder) not in value}]


def _holds_objects_of(removed: list[Path], folder: Path) -> bool:
    """make does not link again when a source file has gone. CMake and ninja do."""
    if not removed or any((folder / name).exists() for name in ("CMakeCache.txt", "build.ninja")):
        return False
    return any(path.suffix.lower() in _CODE for path in removed)


def _remove_last_objects(folder: Path, began: int) -> None:
    """Those that an unfinished build was still writing may be cut short, yet they look up to date."""
    written = {}
    for _, name in walk(str(folder)):
        with suppress(OSError):
            if (status := Path(name).lstat()).st_mtime_ns >= began - _TICK_NS:
                written[Path(name)] = status
    last = max((status.st_mtime_ns for status in written.values()), default=0)
    for path, status in written.items():
        if path.suffix in _COMPILED and (not status.st_size or status.st_mtime_ns > last - _LAST_MOMENTS_NS):
            path.unlink()
