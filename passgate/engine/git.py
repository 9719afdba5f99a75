"""Calling git's plumbing. Nothing here touches the user's index, HEAD or stash."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from passgate.errors import ToolError

Files = dict[bytes, tuple[bytes, bytes]]
"""Path -> (mode, blob id)."""

_KEPT = ("GIT_CONFIG_", "GIT_EXEC_PATH")
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "passgate"), ("EMAIL", "passgate@localhost"))
}


def git(folder: Path, *args: str, stdin: bytes = b"", index: str | None = None) -> bytes:
    # Inside a hook, GIT_DIR and GIT_INDEX_FILE would point these commands at the user's own index.
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key.startswith(_KEPT)}
    env |= _IDENTITY | ({"GIT_INDEX_FILE": index} if index else {})
    options = ["core.safecrlf=false", "core.splitIndex=false", "core.sparseCheckout=false", "core.quotePath=false"]
    command = ["git", *(word for option in options for word in ("-c", option)), *args]
    done = subprocess.run(command, cwd=folder, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise ToolError(f"git {args[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def fields(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def list_tree(folder: Path, tree: str) -> Files:
    files = {}
    for record in fields(git(folder, "ls-tree", "-r", "-z", "--full-tree", tree)):
        head, _, path = record.partition(b"\t")
        mode, _, blob = head.split()
        files[path] = mode, blob
    return files


@contextmanager
def scratch_index(folder: Path, files: Mapping[bytes, tuple[bytes, bytes]]) -> Iterator[str]:
    import tempfile  # a look at an unchanged source needs no index

    with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        index = f"{scratch}/index"
        lines = b"".join(b"%s %s\t%s\0" % (mode, blob, path) for path, (mode, blob) in sorted(files.items()))
        git(folder, "update-index", "-z", "--index-info", stdin=lines, index=index)
        yield index


def write_tree(folder: Path, files: Files, *options: str) -> str:
    with scratch_index(folder, files) as index:
        return git(folder, "write-tree", *options, index=index).decode().strip()


def store_blobs(folder: Path, paths: list[bytes]) -> list[bytes]:
    """Write regular files into the object store, as `git add` would see them."""
    quoted = (path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n") for path in paths)
    lines = b"".join(b'"%s"\n' % path for path in quoted)
    return git(folder, "hash-object", "-w", "--stdin-paths", stdin=lines).split() if paths else []
