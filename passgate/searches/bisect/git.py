"""Reading the user's history, and checking its commits out in a repository of ours.

That repository borrows the user's objects. A worktree would do as well, but it is registered in the user's `.git`,
runs the user's hooks, and shares the checkouts of submodules.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from passgate.analysis.bisection.commit_range import CommitRange
from passgate.engine.source.git import ask, commit_of, fields, git
from passgate.errors import InputError
from passgate.language import phrase, t

UNSHALLOW = phrase("This clone is shallow. Fetch the rest: git fetch --unshallow")


def _line(folder: Path, *args: str) -> str:
    return os.fsdecode(git(folder, *args)).rstrip("\n")


def _git_path(repository: Path, name: str) -> Path:
    return (repository / _line(repository, "rev-parse", "--git-path", name)).resolve()


def cut_off(root: Path) -> set[str]:
    """The commits whose parents a shallow clone lacks."""
    listed = _git_path(root, "shallow")
    return set(listed.read_text().split()) if listed.exists() else set()


def read_history(root: Path, good: str, bad: str, first_parent: bool) -> CommitRange:
    if not (root / ".git").exists():
        raise InputError(t("{} is not in a git repository. Bisect from inside the one that has the commits.", root))
    way_on = t(UNSHALLOW) if cut_off(root) else ""
    ids = []
    for name in (good, bad):
        if not (commit := commit_of(root, name)):
            raise InputError(t("'{}' is not a commit of {}. {}", name, root, way_on or t("See: git log --oneline")))
        ids.append(commit)
    if not ask(root, "merge-base", *ids):
        way_on = way_on or t("Name an ancestor as good.")
        raise InputError(t("{} and {} share no history. {}", good, bad, way_on))
    options = ["--topo-order", "--parents", *["--first-parent"] * first_parent]
    rows = [line.split() for line in _line(root, "rev-list", *options, ids[1], f"^{ids[0]}", "--").splitlines()]
    if not rows:
        cause = t("are the same commit") if ids[0] == ids[1] else t("are in the wrong order")
        raise InputError(t("The good end {} and the bad end {} {}. Name an earlier commit as good.", good, bad, cause))
    return CommitRange(ids[0], ids[1], {row[0]: row[1:2] if first_parent else row[1:] for row in rows})


def subjects(root: Path, commits: list[str]) -> dict[str, str]:
    if not commits:
        return {}
    options = ["-z", "--no-walk=unsorted", "--no-show-signature", "--format=%s", "--stdin"]
    listing = fields(git(root, "log", *options, stdin="\n".join(commits).encode()))
    return {commit: subject.decode(errors="replace") for commit, subject in zip(commits, listing, strict=True)}


def added_since(root: Path, commit: str) -> list[str]:
    """The files of the user's index that the commit lacks."""
    listing = git(root, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", commit, "--")
    return list(map(os.fsdecode, fields(listing)))


def untracked(root: Path, name: str) -> bool:
    """Ignored files are not: they are mostly what a build made."""
    return bool(git(root, "--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--", name))


def first_version(root: Path, history: CommitRange, name: str) -> tuple[bytes, bool] | None:
    """The content of a file that was added between the ends, as it was added, and whether it was executable."""
    span = [history.bad, f"^{history.good}"]
    for commit in _line(root, "--literal-pathspecs", "rev-list", "--reverse", *span, "--", name).split()[:1]:
        entry = git(root, "--literal-pathspecs", "ls-tree", commit, "--", name).split()
        if entry and entry[0].startswith(b"100") and not git(root, "ls-tree", history.good, "--", name):
            return git(root, "cat-file", "blob", entry[2].decode()), entry[0] == b"100755"
    return None


class Copy:
    """Files that no commit tracks stay where they are, so builds are incremental."""

    def __init__(self, origin: Path, folder: Path) -> None:
        self.origin, self.folder = origin, folder
        self._ready = False
        self._inner: dict[str, Copy] = {}
        self.empty: set[str] = set()
        """Submodules that the user has not fetched."""

    def _prepare(self) -> None:
        """It fixes whatever a kill left behind."""
        ours = self.folder / ".git"
        self.folder.mkdir(parents=True, exist_ok=True)
        for lock in ours.glob("*.lock"):
            lock.unlink()
        hashes = _line(self.origin, "rev-parse", "--show-object-format")
        git(self.folder, "init", "-q", "--template=", f"--object-format={hashes}")
        (ours / "objects/info/alternates").write_bytes(os.fsencode(_git_path(self.origin, "objects")) + b"\n")
        (ours / "shallow").unlink(missing_ok=True)
        if (shallow := _git_path(self.origin, "shallow")).exists():
            shutil.copyfile(shallow, ours / "shallow")
        # Builds take their version from `git describe`.
        tags = git(self.origin, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (ours / "packed-refs").write_bytes(tags)
        self._ready = True

    def check_out(self, commit: str) -> None:
        if not self._ready:
            self._prepare()
        before = self._links()
        git(self.folder, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        (self.folder / ".git/HEAD").write_text(f"{commit}\n")
        links = self._links()
        if gone := before.keys() - links.keys():
            for name in gone:
                shutil.rmtree(self.folder / name, ignore_errors=True)
                self._inner.pop(name, None)
            git(self.folder, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        for name, wanted in links.items():
            if name not in self._inner and (origin := self._submodule(name)):
                self._inner[name] = Copy(origin, self.folder / name)
            if name in self._inner:
                self._inner[name].check_out(wanted)
                self.empty |= {f"{name}/{inner}" for inner in self._inner[name].empty}
            else:
                self.empty.add(name)

    def _links(self) -> dict[str, str]:
        records = (record.partition(b"\t") for record in fields(git(self.folder, "ls-files", "-z", "--stage")))
        return {os.fsdecode(path): head.split()[1].decode() for head, _, path in records if head[:6] == b"160000"}

    def _submodule(self, name: str) -> Path | None:
        """Where the user has it: in the working tree, or kept by git after its removal."""
        if (self.origin / name / ".git").exists():
            return self.origin / name
        for entry in fields(ask(self.folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")):
            key, _, path = os.fsdecode(entry).partition("\n")
            kept = _git_path(self.origin, "modules") / key.removeprefix("submodule.").removesuffix(".path")
            if path == name and (kept / "objects").is_dir():
                return kept
        return None
