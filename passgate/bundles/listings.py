"""Lists of a source's files. A clone lacks the run's trees, so without these it could not name what differs."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from passgate.engine.source.git import Files, list_tree
from passgate.engine.source.scope import Scope
from passgate.engine.store.run import Run
from passgate.errors import ToolError

Listing = dict[str, str]
"""Path -> its mode and its blob's id."""

SUBMODULE = "160000 "


@dataclass(frozen=True)
class Listings:
    """Each is None if the repository in which the run was packed could not tell."""

    base: Listing | None = None
    last: Listing | None = None
    uncovered: Listing | None = None
    """What was not source, in the commit on which the run began."""


def spelt(files: Files) -> Listing:
    return {os.fsdecode(path): f"{mode.decode()} {blob.decode()}" for path, (mode, blob) in files.items()}


def listing(root: Path, tree: str) -> Listing:
    """A submodule that is checked out stands as its files, and any other as itself."""
    files: Listing = {}
    for name, entry in spelt(list_tree(root, tree)).items():
        if entry.startswith(SUBMODULE) and (root / name / ".git").exists():
            files |= {f"{name}/{inner}": each for inner, each in listing(root / name, entry.split()[1]).items()}
        else:
            files[name] = entry
    return files


def split(files: Listing, scope: Scope) -> tuple[Listing, Listing]:
    """The source, and the rest."""
    chosen = scope.select(os.fsencode(name) for name, entry in files.items() if not entry.startswith(SUBMODULE))
    source = {name: files[name] for name in map(os.fsdecode, chosen)}
    return source, {name: entry for name, entry in files.items() if name not in source}


def differing(one: Listing, other: Listing) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def of_run(run: Run) -> Listings:
    history, root = run.history, run.workspace.root
    if not (history.finished and history.base and run.workspace.source):
        return Listings()

    def if_here(tree: str) -> Listing | None:
        try:
            return listing(root, tree)
        except ToolError:  # the run was copied from another repository
            return None

    base, then = if_here(history.base), if_here(history.commit) if history.commit else None
    uncovered = None if base is None or then is None else split(then, run.scope)[1]
    return Listings(base, if_here(history.finished["source"]), uncovered)
