"""Calling git's plumbing. Nothing here touches the user's index, HEAD or stash."""

from __future__ import annotations

import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from passgate._util.files import scratch_folder
from passgate.errors import ToolError
from passgate.language import t

File = tuple[bytes, bytes]
"""(mode, blob id)."""
Files = dict[bytes, File]
"""By path."""

SUBMODULE = b"160000"
_FOLDER = b"040000"
_KEPT = ("GIT_CONFIG_", "GIT_EXEC_PATH")
_AUTHOR = {"GIT_AUTHOR_NAME": "passgate", "GIT_AUTHOR_EMAIL": "passgate@localhost"}
_IDENTITY = _AUTHOR | {name.replace("AUTHOR", "COMMITTER"): value for name, value in _AUTHOR.items()}
_OFF = ("safecrlf", "splitIndex", "sparseCheckout", "quotePath", "ignoreStat")
_SETTINGS = (*(f"{option}=false" for option in _OFF), "fsmonitor=", "trustctime=true", "checkStat=default")
_GIT = ["git", *(word for setting in _SETTINGS for word in ("-c", f"core.{setting}"))]


def _environment(index: str | None = None, objects: str | None = None) -> dict[str, str]:
    # Inside a hook, GIT_DIR and GIT_INDEX_FILE would point these commands at the user's own index.
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key.startswith(_KEPT)}
    places = {"GIT_INDEX_FILE": index, "GIT_OBJECT_DIRECTORY": objects}
    return env | _IDENTITY | {key: value for key, value in places.items() if value}


def _failure(folder: Path, command: str, stderr: bytes) -> ToolError:
    return ToolError(t("git {} failed in {}: {}", command, folder, stderr.decode(errors="replace").strip()))


def git(folder: Path, *args: str, stdin: bytes = b"", index: str | None = None, objects: str | None = None) -> bytes:
    env = _environment(index, objects)
    done = subprocess.run([*_GIT, *args], cwd=folder, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise _failure(folder, args[0], done.stderr)
    return done.stdout


def ask(folder: Path, *args: str, stdin: bytes = b"", objects: str | None = None) -> bytes:
    """For a question that git answers with "none" by failing."""
    try:
        return git(folder, *args, stdin=stdin, objects=objects)
    except (ToolError, ValueError):  # no argument can hold a NUL
        return b""


def commit_of(folder: Path, revision: str) -> str | None:
    """The full id of the commit that a user has named, if it is one."""
    return ask(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip() or None


def start(folder: Path, *args: str) -> Callable[[], bytes]:
    """Run git in the background. The result waits for its output, which a pipe would hold up until then."""
    output = os.fdopen(os.memfd_create("git"), "rb", buffering=0)
    process = subprocess.Popen(
        [*_GIT, *args], cwd=folder, env=_environment(), stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
    )

    def wait() -> bytes:
        with output, process:
            _, stderr = process.communicate()
            if process.returncode:
                raise _failure(folder, args[0], stderr)
            output.seek(0)
            return output.readall()

    return wait


def git_folders(checkout: Path) -> tuple[Path, Path]:
    """Where a checkout keeps its index, and where its objects; these differ in a linked worktree. It runs no git."""
    own = checkout / ".git"
    if own.is_file():
        own = checkout / os.fsdecode(own.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\r\n"))
    link = own / "commondir"
    return own.resolve(), (own / os.fsdecode(link.read_bytes().rstrip(b"\r\n")) if link.is_file() else own).resolve()


def store_of(checkout: Path) -> Path:
    """Where passgate keeps what `git clean` must not reach."""
    return git_folders(checkout)[0] / "passgate"


def fields(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def _entries(output: bytes, blob_at: int) -> Files:
    files = {}
    for record in fields(output):
        head, _, path = record.partition(b"\t")
        words = head.split()
        files[path] = words[0], words[blob_at]
    return files


def list_tree(folder: Path, tree: str) -> Files:
    return _entries(git(folder, "ls-tree", "-r", "-z", "--full-tree", tree), 2)


@contextmanager
def scratch_index(folder: Path, files: Mapping[bytes, File]) -> Iterator[str]:
    with scratch_folder() as scratch:
        index = f"{scratch}/index"
        lines = b"".join(b"%s %s\t%s\0" % (mode, blob, path) for path, (mode, blob) in sorted(files.items()))
        git(folder, "update-index", "-z", "--index-info", stdin=lines, index=index)
        yield index


def write_tree(folder: Path, files: Files, *options: str, objects: str | None = None) -> str:
    with scratch_index(folder, files) as index:
        return git(folder, "write-tree", *options, index=index, objects=objects).decode().strip()


def patch_tree(folder: Path, tree: str, changes: Mapping[bytes, File | None], objects: str | None = None) -> str:
    """The tree with some files replaced, or deleted by None. It costs two calls for each folder on the way to them."""

    def patch(old: bytes | None, changes: Mapping[bytes, File | None]) -> bytes | None:
        entries = _entries(git(folder, "ls-tree", "-z", old.decode(), objects=objects), 2) if old else {}
        below: dict[bytes, dict[bytes, File | None]] = defaultdict(dict)
        for path, file in changes.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                below[name][rest] = file
            elif not file:
                del entries[name]
        for name, inner in below.items():
            if new := patch(entries.pop(name)[1] if name in entries else None, inner):
                entries[name] = _FOLDER, new
        entries |= {name: file for name, file in changes.items() if file and b"/" not in name}
        lines = b"".join(
            b"%s %s %s\t%s\0" % (mode, b"tree" if mode == _FOLDER else b"blob", blob, name)
            for name, (mode, blob) in entries.items()
        )
        return git(folder, "mktree", "-z", stdin=lines, objects=objects).strip() if entries else None

    new = patch(tree.encode(), changes)
    return new.decode() if new else write_tree(folder, {}, objects=objects)


def store_files(folder: Path, paths: Iterable[bytes], staged: Files, objects: str | None = None) -> Files:
    """Write files into the object store just as `git add` would, given what the index holds for them.

    That decides the mode under core.fileMode=false, and keeps CRLF in a file that was committed with it.
    """
    with scratch_index(folder, staged) as index:
        names = b"".join(path + b"\0" for path in sorted(paths))
        git(folder, "update-index", "--add", "--remove", "-z", "--stdin", stdin=names, index=index, objects=objects)
        return _entries(git(folder, "ls-files", "-z", "--stage", index=index), 1)
