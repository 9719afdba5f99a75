"""Having builds use ccache, so that an object is compiled once for all folders and all copies of the source."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.language import t
from passgate.task import Context, shipped

_LAUNCHERS = ("CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER")
# From the prefix that ccache is installed under: Debian's, Fedora's, Arch's and Homebrew's.
_MASQUERADES = ("lib/ccache", "lib64/ccache", "lib/ccache/bin", "opt/ccache/libexec")


@dataclass(frozen=True)
class Cache:
    program: str
    folder: Path
    chosen: frozenset[str]
    """The options that the user has set, in the environment or in a file."""


def find_cache(env: Mapping[str, str]) -> Cache | str:
    """The cache, or why there is none to use."""
    if not (program := shutil.which("ccache", path=env.get("PATH"))):
        return t("ccache is not installed.")
    shown = subprocess.run([program, "-p"], env=env, capture_output=True, text=True, errors="replace", check=False)
    options = re.findall(r"^\((.*?)\) (\w+) = (.*)$", shown.stdout, re.MULTILINE)
    values = {name: value for _, name, value in options}
    if "cache_dir" not in values:
        return t("ccache does not work: see `{} -p`.", program)
    if values.get("disable") == "true":
        return t("ccache is disabled.")
    folder = Path(values["cache_dir"]).absolute()
    if not os.access(next(filter(os.path.exists, (folder, *folder.parents))), os.W_OK):
        return t("ccache cannot write to {}; set CCACHE_DIR.", folder)
    return Cache(program, folder, frozenset(name for origin, name, _ in options if origin != "default"))


@contextmanager
def caching(context: Context) -> Iterator[str | None]:
    """Commands in this block use the cache, if there is one. Gives its program."""
    cache, before = find_cache(context.env), context.env
    if not isinstance(cache, Cache):
        yield None
        return
    with TemporaryDirectory(prefix="passgate-") as folder:
        log = Path(folder, "statistics")
        context.env = {**before, **_options(cache, context.cwd, log), **_way_in(cache, context)}
        try:
            yield cache.program
        finally:
            context.env = before
        if log.exists():
            counts = Counter(log.read_text("utf-8", "replace").splitlines())
            hits, misses = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"], counts["cache_miss"]
            if hits or misses:
                context.progress.say(t("ccache had {:,} of {:,} objects.", hits, hits + misses))


def _options(cache: Cache, source: Path, log: Path) -> dict[str, str]:
    """None of them is itself hashed, so the user's own builds and passgate's can share results."""
    options = {
        "base_dir": ("CCACHE_BASEDIR", str(source)),
        "hash_dir": ("CCACHE_NOHASHDIR", "1"),  # with -g, the build folder's name would be hashed
        "stats_log": ("CCACHE_STATSLOG", str(log)),
    }
    script = str(shipped("config", "stable_paths.sh"))
    if " " not in script:  # ccache splits the command at spaces, and has no quoting
        options["prefix_command_cpp"] = ("CCACHE_PREFIX_CPP", f"/bin/sh {script}")
    return dict(variable for name, variable in options.items() if name not in cache.chosen)


def _way_in(cache: Cache, context: Context) -> dict[str, str]:
    """CMake gets a launcher, and keeps its compiler. Other builds find ccache on PATH under the compilers' names."""
    words = str([context.params["tools"], context.params["build.command"]])
    if "cmake" in words or ((context.cwd / "CMakeLists.txt").exists() and not re.search(r"\bmake\b", words)):
        return {name: cache.program for name in _LAUNCHERS if name not in context.env}
    path = context.env.get("PATH", os.defpath).split(os.pathsep)
    for folder in (Path(cache.program).parents[1] / name for name in _MASQUERADES):
        if any((folder / name).exists() for name in ("cc", "gcc", "clang")) and str(folder) not in path:
            return {"PATH": os.pathsep.join([str(folder), *path])}
    return {}
