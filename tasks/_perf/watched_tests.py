"""Which changed lines the unit tests reach. They were built without line tables, and must not cost a cold build."""

from __future__ import annotations

import mmap
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.errors import ToolError
from passgate.language import phrase, t
from passgate.task import LOG, Context, Outcome

from .building import build_folder
from .reach import Reach, binaries_in
from .testing import only_these_tests, tests_invocation

_Watched = tuple[set[str], list[Outcome]]
_LIBRARY = re.compile(r"(.+\.so)(\.\d+)*")
_IN_FOLDER = 'cd "$0" && exec env "$@"'  # not a message
_NO_WAY = phrase(
    "The unit tests could not be watched. To let them count, have tests.command build in $PASSGATE_BUILD_DIR with "
    "$PASSGATE_BUILD_TYPE, or have a gtest program link the compiler as a shared library."
)


def watch_tests(context: Context, reach: Reach, folder: Path, limit: float) -> tuple[set[str], str | None]:
    """The lines that they reached, and why they were not watched to their end. `limit` is for each command."""
    command = str(context.params["tests.command"]).lower()
    follows_type = context.params["build.where"] != "source" or ("build_type" in command and "build_dir" in command)
    way = _in_debug_folder if follows_type or not any(reach.sites.values()) else _with_debug_libraries
    hit, outcomes = way(context, reach, folder, limit)
    if bad := next((outcome for outcome in outcomes if not outcome.ok and outcome.ending != "stopped"), None):
        return hit, t("With the Debug build, the unit tests {}. See {}.", bad.describe(), folder / LOG)
    return hit, None if outcomes else t(_NO_WAY)


def _in_debug_folder(context: Context, reach: Reach, folder: Path, limit: float) -> _Watched:
    """Run tests.command. Breakpoints cannot be planned for what it links itself, so then it is run once more."""
    hit: set[str] = set()
    outcomes: list[Outcome] = []
    (folder / "results").mkdir(parents=True)
    with suppress(_Unfinished), build_folder(context, "Debug", for_tests=True) as variables:
        argv, env = tests_invocation(context, variables, context.args["tests"].facts["filter"], folder / "results")
        built = None
        while len(outcomes) < 2 and not hit >= reach.lines:
            before, built = built, {path: path.stat().st_mtime_ns for path in binaries_in(variables["build_dir"])}
            if built == before:
                break
            with reach.within(context, built).watching(folder) as watch:
                outcomes.append(context.execute([*watch.under, *argv], env=env, log=folder / LOG, limit=limit))
            hit |= watch.hit
            if outcomes[-1].ending != "finished":
                break
        if not outcomes[-1].ok:
            raise _Unfinished
    return hit, outcomes


class _Unfinished(ToolError):
    """Tells `build_folder` that objects may be half written."""


def _with_debug_libraries(context: Context, reach: Reach, folder: Path, limit: float) -> _Watched:
    """Run the gtest programs that the tests ran, with Debug's libraries loaded in place of their namesakes."""
    loaded = {context.cwd / name: then for name, then in context.args["tests"].facts["programs"].items() if then}
    files = [path for path, then in loaded.items() if context.repository.digests.file(path) == then]
    folders = {name: path.parent for path in files if (name := _library_name(path))}
    debug = [path for path, places in reach.sites.items() if places and _library_name(path) in folders]
    programs = [path for path in files if not _library_name(path) and _holds_any(path, ["gtest"])]
    # LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
    spaced = [path for path in debug if " " in str(path)]
    search = [*(path.parent for path in spaced), *folders.values(), context.env.get("LD_LIBRARY_PATH")]
    preload = [context.env.get("LD_PRELOAD"), *(path.name if path in spaced else path for path in debug)]
    variables = [
        f"{name}={':'.join(dict.fromkeys(map(str, filter(None, paths))))}"
        for name, paths in (("LD_LIBRARY_PATH", search), ("LD_PRELOAD", preload))
    ]
    outcomes = []
    with reach.watching(folder) as watch, TemporaryDirectory(dir=folder) as scratch:
        for program in programs if debug else ():
            if not watch.has_hit(reach.lines) and _holds_any(program, list(folders)):
                outcome = context.execute(
                    [*watch.under, "sh", "-c", _IN_FOLDER, scratch, *variables, str(program)],
                    env=only_these_tests(context, context.args["tests"].facts["filter"]),
                    log=folder / LOG,
                    limit=limit,
                    stop_when=lambda: watch.has_hit(reach.lines),
                )
                outcomes.append(outcome)
    return watch.hit, outcomes


def _library_name(path: Path) -> str | None:
    """Without its version. None for a program."""
    return match[1] if (match := _LIBRARY.fullmatch(path.name)) else None


def _holds_any(path: Path, texts: list[str]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(bytes(Path(text))) >= 0 for text in texts)
