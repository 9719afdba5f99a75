"""Named input files. What the snapshot covers is left to it, or the edit would stale the steps before it."""

from __future__ import annotations

import os
from collections.abc import Mapping

from passgate.engine.source.digests import of_value, walk
from passgate.engine.source.scope import is_litter
from passgate.engine.source.workspace import Workspace


def in_snapshot(workspace: Workspace, name: str) -> bool:
    return bool(
        workspace.source and os.fsencode(name) in workspace.source.paths and not (workspace.root / name).is_symlink()
    )


def beside_source(workspace: Workspace, folder: str) -> dict[str, str | None]:
    """The digests of a folder's files that the latest snapshot does not hold."""
    prefix = "" if folder == "./" else folder
    return {
        name: workspace.digests.file(path)
        for name, path in walk(str(workspace.root / folder), prefix)
        if not in_snapshot(workspace, name) and not is_litter(name) and not name.startswith((".git/", ".passgate/"))
    }


def digest(workspace: Workspace, name: str) -> str | None:
    """A name that ends in a slash stands for what lies beside the source in that folder."""
    if name.endswith("/") and (workspace.root / name).is_dir():
        return of_value(beside_source(workspace, name))
    return workspace.digests.path(workspace.root / name)


def changed(workspace: Workspace, inputs: Mapping[str, str | None]) -> list[str]:
    return [name for name, then in inputs.items() if digest(workspace, name) != then]
