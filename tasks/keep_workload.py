"""Copy the workload's files that are not source into the run, so that a bundle can be measured again elsewhere."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path
from typing import Any

from passgate.language import t
from passgate.masking.files import copy_masked
from passgate.task import Context, Fact, from_root, is_litter, paths_of, some, walk

from ._perf.workload import locked_settings

FACTS = {
    "root": Fact("text", "The repository's root, for which a reviewer's copy stands in the settings."),
    "outside": Fact.of(dict[str, str], "For each named path outside the repository, its copy in the step's folder."),
    "files": Fact("int", "How many files were copied. Those from within the repository are under `inside/`."),
    "bytes": Fact("int", "Their size."),
    "programs": Fact.of(list[str], "The copies that may be executed."),
    "masked": Fact.of(list[str], "The copies in which a secret was masked."),
    "left_out": Fact.of(dict[str, str], "The named paths that were not copied, each with the reason."),
}
_LIMIT = "bundle.max_workload_mb"
_MOST_FILES = 2000


def run(context: Context) -> dict[str, Any]:
    root, params = context.repository.root, context.params
    settings = locked_settings(context, "workload.", "ordinary.", "build.")
    names = {
        name: Path(os.path.normpath(root / name))
        for key, value in settings.items()
        for name in paths_of(params.params[key], value)
    }
    outside = {
        name: path
        for name, path in names.items()
        if Path(from_root(path, root)).is_absolute() or not path.resolve().is_relative_to(root.resolve())
    }
    # They keep their places beside each other, since a script may find its neighbours by its own path.
    common = os.path.commonpath([path.parent for path in outside.values()] or [root])
    source = set(context.repository.files(context.tree))
    facts: dict[str, Any] = {"outside": {}, "files": 0, "bytes": 0, "programs": [], "masked": [], "left_out": {}}
    for name, path in names.items():
        context.input(name)
        place = Path("outside", path.relative_to(common)) if name in outside else Path("inside", from_root(path, root))
        found = (
            (copy, file)
            for inner, file in (_files_in(path) if path.is_dir() else [("", path)])
            if not (context.out / (copy := place / inner)).exists()
            and (name in outside or str(copy.relative_to("inside")) not in source)
        )
        if why := _copy(context, path, dict(islice(found, _MOST_FILES + 1)), facts):
            facts["left_out"][name] = why
        elif name in outside:
            facts["outside"][name] = str(place)
    context.summary = t("{:# file|# files} from outside the source", facts["files"])
    if facts["left_out"]:
        context.summary += t("; left out: {}", some(list(facts["left_out"])))
    return facts | {"root": str(root)}


def _files_in(folder: Path) -> list[tuple[str, Path]]:
    """Less hidden files, such as `.env`, which are seldom input and often private."""
    found = walk(str(folder), leave_out=(".git", ".passgate"))
    return [(name, Path(path)) for name, path in found if "/." not in f"/{name}" and not is_litter(name)]


def _copy(context: Context, named: Path, files: dict[Path, Path], facts: dict[str, Any]) -> str | None:
    """All of them or, for the reason that is returned, none."""
    strays = (
        file for file in files.values() if not (file.is_file() and file.resolve().is_relative_to(named.resolve()))
    )
    if stray := next(strays, None):
        return t("{} is no plain file, or is a link that leads elsewhere.", stray.name)
    size = sum(file.stat().st_size for file in files.values())
    if facts["files"] + len(files) > _MOST_FILES:
        return t("At most {:,} files are kept.", _MOST_FILES)
    if files and facts["bytes"] + max(1, size) > 1e6 * context.params[_LIMIT]:
        return t("It has {:.1f} MB, and {} is {}.", size / 1e6, _LIMIT, context.params[_LIMIT])
    masked = {str(copy): copy_masked(file, context.out / copy) for copy, file in files.items()}
    if binary := next((name for name, changed in masked.items() if changed is None), None):
        for copy in files:
            (context.out / copy).unlink(missing_ok=True)
        return t("{} holds a secret that cannot be masked.", Path(binary).name)
    facts["files"], facts["bytes"] = facts["files"] + len(files), facts["bytes"] + size
    facts["masked"] += [name for name, changed in masked.items() if changed]
    facts["programs"] += [str(copy) for copy, file in files.items() if os.access(file, os.X_OK)]
    return None
