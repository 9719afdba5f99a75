"""A bundle's two sources, in a scratch repository that borrows the objects of the reviewer's clone.

A bundle lists each source's files, and holds the patches between them. So the clone needs only one of the two.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from passgate.bundles.bundle import Bundle
from passgate.bundles.listings import SUBMODULE, Listing, differing, listing, split
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.git import Files, git, git_folders, scratch_index, write_tree
from passgate.engine.source.snapshots import Source
from passgate.engine.submit import PATCH
from passgate.errors import ToolError
from passgate.language import t

_NEVER = ("passgate.yaml/", ".passgate/")
"""The reviewer is shown every setting, so no file may add one."""


@dataclass(frozen=True)
class Sources:
    root: Path
    base: str
    last: str
    """Both are trees, with the files of the reviewer's HEAD that were not source to the run."""
    names: set[str]
    changed: list[str]
    differs_from_head: list[str]
    """The files in which the last source is not that of the reviewer's HEAD."""

    def check_out(self, tree: str) -> None:
        git(self.root, "read-tree", "-u", "--reset", tree)
        commit = git(self.root, "commit-tree", "--no-gpg-sign", "-m", "passgate", tree).decode().strip()
        git(self.root, "update-ref", "HEAD", commit)


def assemble(bundle: Bundle, clone: Source, root: Path) -> Sources:
    """No file is checked out yet, and nothing of the bundle's is run."""
    history, listings = bundle.run.history, bundle.listings
    if not (history.base and history.finished and listings.base is not None and listings.last is not None):
        message = t("It does not list the files of its sources, since it was not packed in the run's repository.")
        raise Refusal([Reason("recorded", message, command=t("ask for the bundle again"))])
    _borrowing(clone, root)
    ends = (listings.base, history.base), (listings.last, history.finished["source"])
    found = [_is_here(root, files, tree) for files, tree in ends]
    start, end = ends if found[0] else (ends[1], ends[0])
    if not all(found) and not (any(found) and _patched(bundle, root, start, end, forward=found[0])):
        message = t("This clone lacks files of the sources that run {} measured.", bundle.run.id)
        way_on = t("fetch the change's branch, and run: git submodule update --init --recursive")
        raise Refusal([Reason("source", message, command=way_on, files=_lacking(root, listings.last))])
    head = clone.head()
    at_head, rest = split(listing(clone.root, head), bundle.run.scope) if head else ({}, {})
    whole = [
        {name: entry for name, entry in (rest | files).items() if not f"{name}/".startswith(_NEVER)}
        for files, _ in ends
    ]
    base, last = (write_tree(root, _files(files)) for files in whole)
    changed = differing(listings.base, listings.last)
    return Sources(root, base, last, set(whole[0]), changed, differing(at_head, listings.last))


def _borrowing(clone: Source, root: Path) -> None:
    root.mkdir()
    kind = git(clone.root, "rev-parse", "--show-object-format").decode().strip()
    git(root, "init", "--quiet", "--template=", f"--object-format={kind}")
    inner = git(clone.root, "submodule", "foreach", "--quiet", "--recursive", "pwd").splitlines()
    lenders = [git_folders(each)[1] / "objects" for each in (clone.root, *(Path(os.fsdecode(line)) for line in inner))]
    # Only what is checked out is source, so that the builds' files need none of the author's rules for ignoring.
    for name, lines in (("objects/info/alternates", lenders), ("info/exclude", ["*"])):
        (root / ".git" / name).parent.mkdir(exist_ok=True)
        (root / ".git" / name).write_bytes(b"".join(os.fsencode(str(line)) + b"\n" for line in lines))


def _files(files: Listing) -> Files:
    entries = ((os.fsencode(name), entry.encode().split()) for name, entry in files.items())
    return {name: (mode, blob) for name, (mode, blob) in entries if mode != SUBMODULE.strip().encode()}


def _is_here(root: Path, files: Listing, tree: str) -> bool:
    try:
        return write_tree(root, _files(files)) == tree
    except ToolError:
        return False


def _patched(bundle: Bundle, root: Path, start: tuple[Listing, str], end: tuple[Listing, str], forward: bool) -> bool:
    history = bundle.run.history
    edits = [each for each in history.latest.values() if history.flow.by_id[each.step].kind == "edit"]
    options: Iterable[str] = ("--cached", "--whitespace=nowarn", *(() if forward else ("--reverse",)))
    try:
        with scratch_index(root, _files(start[0])) as index:
            for edit in sorted(edits, key=lambda each: each.round, reverse=not forward):
                if patch := bundle.evidence(edit).get(PATCH):
                    git(root, "apply", *options, stdin=patch(), index=index)
    except ToolError:
        return False
    return _is_here(root, *end)


def _lacking(root: Path, files: Listing) -> list[str]:
    blobs = {name: entry.split()[1] for name, entry in files.items()}
    answers = git(root, "cat-file", "--batch-check", stdin="\n".join(blobs.values()).encode()).decode().splitlines()
    absent = {line.split()[0] for line in answers if line.endswith(" missing")}
    return [name for name, blob in blobs.items() if blob in absent]
