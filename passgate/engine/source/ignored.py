"""What git ignored when a run began. A later change to the rules makes none of it source, until git tracks it.

The names stay on this machine: the journal has only their digest.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from passgate._util.files import write_atomically
from passgate.engine.source.git import ask, fields, git
from passgate.engine.source.listing import Listing
from passgate.engine.source.scope import is_litter


def record(listing: Listing, store: Path, earlier: str = "") -> str:
    """Keep today's names with the earlier ones, and return their digest."""
    names = load(store, earlier)
    for prefix in listing.repositories:
        folder = listing.root / os.fsdecode(prefix)
        listed = fields(git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
        # Git also lists a folder that merely holds nothing else yet, and a new file in such a one is source.
        folders = among(folder, (name[:-1] for name in listed if name.endswith(b"/")))
        names |= {prefix + name for name in (*folders, *listed) if not name.endswith(b"/")}
    kept = (name for name in names if name.split(b"/")[0] != b".passgate" and not is_litter(os.fsdecode(name) + "/"))
    data = b"".join(name + b"\0" for name in sorted(kept))
    digest = hashlib.sha256(data).hexdigest()
    if not (file := store / "ignored" / digest).exists():
        write_atomically(file, data)
    return digest


def load(store: Path, digest: str) -> set[bytes]:
    """Nothing for a run that was made in another checkout."""
    file = store / "ignored" / digest
    return set(fields(file.read_bytes())) if digest.isalnum() and file.is_file() else set()


def among(repository: Path, paths: Iterable[bytes], rules_in: Path | None = None) -> set[bytes]:
    """Those that git's rules match; with `rules_in`, by the .gitignore files under that folder."""
    names = b"".join(b"./%s\0" % path for path in paths)
    where = [f"--work-tree={rules_in}"] if rules_in else []
    matched = names and ask(repository, *where, "check-ignore", "--no-index", "-z", "--stdin", stdin=names)
    return {name.removeprefix(b"./") for name in fields(matched)}


def covering(names: set[bytes], path: bytes) -> bytes:
    """The name that is this path or a folder above it; empty if there is none."""
    while path and path not in names:
        path = path.rpartition(b"/")[0]
    return path


def left_out(names: set[bytes], listing: Listing) -> set[bytes]:
    """Today's files that those names still keep out of the source."""
    if not names:
        return set()
    staged = listing.staged
    found = {path for path, line in staged.items() if not line and covering(names, path)}
    # What an ignored clone tracks is not tracked by the repository round it.
    if clones := tuple(each for each in listing.repositories if covering(names, each) and not staged.get(each[:-1])):
        found.update(path for path in staged if path.startswith(clones))
    return found
