"""The search for twins outside any run, for `passgate twins`: it finds the two trees to compare."""

from __future__ import annotations

import os
from pathlib import Path

from passgate.analysis.twins.find import Twins, find_twins
from passgate.analysis.twins.languages import language_of
from passgate.engine.source.git import fields, git, list_tree, write_tree
from passgate.engine.source.scope import Scope
from passgate.engine.source.snapshots import Source
from passgate.engine.source.workspace import Workspace
from passgate.errors import InputError, ToolError
from passgate.language import t


def twins_here(pattern: str, language: str | None, paths: list[str], base: str | None, fix: str | None) -> Twins:
    try:
        root = Path(os.fsdecode(git(Path.cwd(), "rev-parse", "--show-toplevel").rstrip(b"\n")))
    except ToolError as error:
        raise InputError(t("{} is not in a git repository. Run this where the fix was made.", Path.cwd())) from error
    after = _tree(root, fix) if fix else None
    before = _tree(root, base or (f"{fix}^" if fix else "HEAD"))
    paths = [_from_root(root, path) for path in paths]
    return find_twins(root, before, after or _working_tree(root, before), pattern, language, paths)


def _tree(root: Path, revision: str) -> str:
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
    except ToolError as error:
        raise InputError(t("'{}' is not a commit of {}. Fetch it, or check its name.", revision, root)) from error


def _from_root(root: Path, path: str) -> str:
    if path.startswith(":"):
        return path
    if not Path(path).resolve().is_relative_to(root):
        raise InputError(t("{} is outside the repository {}. Give a path inside it.", path, root))
    return str(Path(path).resolve().relative_to(root))


def _working_tree(root: Path, base: str) -> str:
    """The base with today's code laid over it. A whole snapshot would read every file, and store data files too."""
    differing = fields(git(root, "diff-index", "-z", "--name-only", "--ignore-submodules", base))
    untracked = Scope().select(fields(git(root, "ls-files", "-z", "--others", "--exclude-standard")))
    code = {path for path in differing + untracked if language_of(os.fsdecode(path))}
    kept = {path: entry for path, entry in list_tree(root, base).items() if path not in code}
    source = Source(root, Workspace(root).state / "cache" / "source")
    return write_tree(root, kept | source.store(code))
