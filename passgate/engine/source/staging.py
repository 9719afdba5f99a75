"""Taking a change out of git's index as it leaves the working tree, so that the next commit does not hold it.

This is the one place that writes the user's index.
"""

from __future__ import annotations

import os
import zlib
from collections import defaultdict

from passgate.engine.source import originals
from passgate.engine.source.git import Files, commit_of, git, list_tree, write_tree
from passgate.engine.source.listing import Listing
from passgate.engine.source.snapshots import Source
from passgate.engine.source.storing import file_of


def unstage(source: Source, base: str, paths: list[bytes], ref: str) -> list[str]:
    """Undo what was staged in these files since the base, after keeping it under a ref. Returns their names."""
    listing, files = Listing(source.root).wait(), list_tree(source.root, base)
    then, lines = originals.load(source, base), listing.staged_among(paths)
    earlier = then.staged if then else {}
    by_repository = defaultdict(list)
    for path in paths:
        line = lines.get(path, b"")
        plain = not line or (line.startswith(b"H") and line.endswith(b" 0"))
        if plain and earlier.get(path) != zlib.crc32(line):
            by_repository[listing.repository_of(path)].append(path)
    undone = []
    for prefix, members in by_repository.items():
        folder = source.root / os.fsdecode(prefix)
        head = list_tree(folder, commit) if (commit := commit_of(folder, "HEAD")) else {}
        kept: Files = {}
        request = b""
        for path in members:
            name, staged = path.removeprefix(prefix), file_of(line[2:]) if (line := lines.get(path, b"")) else None
            if staged in (head.get(name), files.get(path)):
                continue
            # The base's own version goes back only if the index had it then.
            wanted = files.get(path) if then and path not in earlier else head.get(name)
            request += b"%s %s\t%s\0" % (*(wanted or (b"0", b"0" * len(base))), name)
            kept |= {name: staged} if staged else {}
            undone.append(os.fsdecode(path))
        if request:
            git(folder, "update-ref", f"{ref}-staged", write_tree(folder, kept))
            git(folder, "update-index", "-z", "--index-info", stdin=request)
    return undone
