"""List the occurrences of an ast-grep pattern and their callers, and say which of them a fix left alone."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from passgate.analysis.twins.find import Twins, find_twins
from passgate.analysis.twins.languages import language_of
from passgate.cli.output import table
from passgate.cli.verdicts import add_strict, conclude
from passgate.engine.source.git import fields, git, list_tree, write_tree
from passgate.engine.source.scope import Scope
from passgate.engine.source.snapshots import Source
from passgate.engine.source.workspace import Workspace
from passgate.errors import InputError, ToolError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pattern", metavar="PATTERN", help="the faulty code or the crash site, such as 'f($A, $$$)'")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="folders, files or globs to search; by default all")
    parser.add_argument("--lang", metavar="L", help="its language; by default, those of the files that the fix changed")
    parser.add_argument("--base", metavar="REV", help="before the fix; by default HEAD, or the parent of --fix")
    parser.add_argument("--fix", metavar="REV", help="with the fix; by default the working tree")
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    try:
        root = Path(os.fsdecode(git(Path.cwd(), "rev-parse", "--show-toplevel").rstrip(b"\n")))
    except ToolError as error:
        raise InputError(f"{Path.cwd()} is not in a git repository. Run this where the fix was made.") from error
    fix = _tree(root, args.fix) if args.fix else None
    base = _tree(root, args.base or (f"{args.fix}^" if fix else "HEAD"))
    paths = [_from_root(root, path) for path in args.paths]
    result = find_twins(root, base, fix or _working_tree(root, base), args.pattern, args.lang, paths)
    return conclude(args, result, _text(result))


def _tree(root: Path, revision: str) -> str:
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
    except ToolError as error:
        raise InputError(f"'{revision}' is not a commit of {root}. Fetch it, or check its name.") from error


def _from_root(root: Path, path: str) -> str:
    if path.startswith(":"):
        return path
    if not Path(path).resolve().is_relative_to(root):
        raise InputError(f"{path} is outside the repository {root}. Give a path inside it.")
    return str(Path(path).resolve().relative_to(root))


def _working_tree(root: Path, base: str) -> str:
    """The base with today's code laid over it. A whole snapshot would read every file, and store data files too."""
    differing = fields(git(root, "diff-index", "-z", "--name-only", "--ignore-submodules", base))
    untracked = Scope().select(fields(git(root, "ls-files", "-z", "--others", "--exclude-standard")))
    code = {path for path in differing + untracked if language_of(os.fsdecode(path))}
    kept = {path: entry for path, entry in list_tree(root, base).items() if path not in code}
    source = Source(root, Workspace(root).state / "cache" / "source")
    return write_tree(root, kept | source.store(code))


def _text(result: Twins) -> str:
    rows = [(twin.state.replace("_", " "), twin.kind, twin.place, twin.function, twin.code) for twin in result.sites]
    notes = "\n".join(f"Note: {reason}" for reason in result.reasons if reason != result.summary)
    return "\n\n".join(filter(None, [f"{result.verdict.capitalize()}: {result.summary}", table(rows), notes]))
