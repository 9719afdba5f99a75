"""The incremental build folders, which builds and unit tests share. They must hold nothing of another source."""

from __future__ import annotations

import glob
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from passgate.errors import ToolError
from passgate.language import listed, t
from passgate.task import (
    Command,
    Context,
    Repository,
    as_variable,
    clock,
    digest_of,
    load_cache,
    locked,
    save_cache,
    walk,
)

from . import source_copies
from .compiler_cache import caching
from .compiler_flags import with_flags

NO_VALUES: dict[str, Any] = dict.fromkeys(("build_type", "build_dir", "install_dir", "jobs", "product"), "")
"""The names that a build's commands may use."""
INSTALL = "install"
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
        *((name, context.repository.digests.file(path)) for name, path in _ignored_inputs(context).items()),
    ]


def _ignored_inputs(context: Context) -> dict[str, Path]:
    return source_copies.ignored_inputs(context.repository) if context.params["build.where"] == "copy" else {}


def earlier_times(repository: Repository, task: str, build_type: str) -> Iterator[float]:
    """How many seconds the task took each time that it really built, newest first."""
    for run in repository.runs():
        for receipt in reversed(run.receipts):
            same = run.flow.by_id[receipt.step].task == task and receipt.facts.get("type", build_type) == build_type
            if same and receipt.outcome == "done" and receipt.processes:
                yield receipt.seconds


@contextmanager
def build_folder(context: Context, build_type: str, *, for_tests: bool = False) -> Iterator[dict[str, Any]]:
    """Hold the folder of this build type, and give the variables that tell a command about it.

    The block must raise if its build has not succeeded.
    """
    repository = context.repository
    # A build system ties its folder to one source folder, so a copy of an earlier source gets its own. It lies
    # at the same place in the copy, since the compiler cache knows a source file by its path from there.
    work = context.cwd / repository.work.relative_to(repository.root)
    # What a build makes in a copy may become the installation, so the tests must make nothing there.
    name = build_type.lower() + "-tests" * (for_tests and context.params["build.where"] == "copy")
    folder, record = work / name, work / f"{name}.state"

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
            variables = {"build_type": build_type, "build_dir": folder, "jobs": jobs}
            with _set_up(context, variables):
                if for_tests:
                    _prepare_tests(context, variables)
                yield variables
            state |= {"sources": [], "began": None}
        finally:
            save_cache(record, state | {"sources": list({*state["sources"], context.tree, context.snapshot()})})


@contextmanager
def _set_up(context: Context, variables: dict[str, Any]) -> Iterator[None]:
    """Commands in this block run where `build.where` says, and with the compilers that `build.add_flags` asks for."""
    folder, source, env = variables["build_dir"], context.cwd, context.env
    try:
        if context.params["build.add_flags"]:
            context.env = {**env, "PATH": with_flags(variables["build_type"], folder, source, env)}
        if context.params["build.where"] != "source":
            files = _ignored_inputs(context) | {name: source / name for name in context.repository.files(context.tree)}
            source_copies.update(folder, files, context.repository.digests.file)
            context.cwd, context.env = folder, {**context.env, **source_copies.outside_git(folder)}
            if python := source_copies.python_from(context.repository.root, context.params["python"]):
                variables["python"] = python
                context.env = {**context.env, "PATH": f"{context.env.get('PATH', os.defpath)}:{python.parent}"}
        yield
    finally:
        context.cwd, context.env = source, env


def _prepare_tests(context: Context, variables: dict[str, Any]) -> None:
    if context.params["tests.build_first"]:
        variables["install_dir"] = install = variables["build_dir"].with_suffix(".install")
        shutil.rmtree(install, ignore_errors=True)
        install.mkdir()
        build_and_install(context, variables, context.out / "build.log")  # it must not be read as the tests' text
    chosen = context.expand(context.params["tests.env"], **NO_VALUES | variables, env=dict(context.env))
    kept = {name: value for name, value in context.env.items() if name not in chosen}
    context.env = kept | {name: text for name, value in chosen.items() if (text := as_variable(value))}


def build_and_install(context: Context, variables: dict[str, Any], log: Path) -> None:
    """`variables` are those of `build_folder`, and `install_dir`."""

    def run(command: Command, what: str, **more: Any) -> None:
        # With no build type, CMake gives neither -O nor -g, and only its list of commands shows that.
        env = {"CMAKE_EXPORT_COMPILE_COMMANDS": "ON", **context.variables(command, **variables, **more)}
        if not (outcome := context.execute(context.argv(command, **variables, **more), env=env, log=log)).ok:
            raise context.failure(what, outcome, log)

    before, install = _products(context), variables["install_dir"]
    run(context.params["build.command"], t("The build"))
    product = _new_product(context, before, log)
    if command := context.params["build.install"]:
        run(command, t("The installation"), product=product)
    elif context.params["build.where"] != "source" and not any(install.iterdir()):
        source_copies.install_what_was_made(variables["build_dir"], install)


def _products(context: Context) -> dict[Path, int]:
    pattern = context.params["build.product"]
    # pathlib's glob raises on an absolute pattern, on "." and on "a**".
    names = glob.glob(pattern or "", root_dir=context.cwd, recursive=True, include_hidden=True)  # noqa: PTH207
    return {path: path.stat().st_ctime_ns for name in names if (path := context.cwd / name).exists()}


def _new_product(context: Context, before: dict[Path, int], log: Path) -> Path | str:
    pattern = context.params["build.product"]
    if not pattern:
        return ""
    now = _products(context)
    new = [path for path, written in now.items() if before.get(path) != written]
    if len(new) > 1:
        raise ToolError(t("Several new files match {}: {}. Narrow build.product.", pattern, listed(new)))
    if not new:
        old = t(" {} was left by an older build.", listed(path.name for path in now)) if now else ""
        raise ToolError(t("The build exited 0, but wrote no {}.{} See {}", pattern, old, log))
    return new[0]


def _make_ready(context: Context, folder: Path, last: dict[str, Any], cache: str | None) -> dict[str, Any]:
    """Deal with what earlier builds have left, and return the state of a build that has begun.

    `sources` are those that the folder may hold objects of. `began` is set until a build has succeeded.
    `cache` is the compiler cache that the folder may have been set up to call.
    """
    where = context.params["build.where"]
    ways = [where, context.params["build.add_flags"]] if where != "source" or context.params["build.add_flags"] else []
    terms = digest_of([str(context.cwd), _command(context), toolchain(context), *ways])
    changed = {name for tree in last.get("sources", []) for name in context.repository.changed(tree, context.tree)}
    removed = [Path(name) for name in changed if not os.path.lexists(context.cwd / name)]
    cache_is_gone = last.get("cache") and not Path(last["cache"]).exists()
    if where == "fresh-copy" or last.get("terms") != terms or cache_is_gone or _holds_objects_of(removed, folder):
        if last and where != "fresh-copy":
            context.progress.say(t("The build folder holds outdated objects, so this build starts afresh."))
        shutil.rmtree(folder, ignore_errors=True)
        last = {}
    elif last["began"]:
        # What a failed rule has left looks newer than the change that it failed on.
        context.touch(changed) if where == "source" else source_copies.forget(folder, changed)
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
