"""The folder whose source a run speaks for, and the `.passgate/` folder in it."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from passgate.engine.digests import Digests
from passgate.engine.files import write_atomically
from passgate.engine.git import git_folders
from passgate.engine.source import Source

_README = b"""This folder belongs to passgate.
runs/   journals and evidence; read them, but a changed file is damaged evidence
work/   incremental build folders; safe to delete when nothing runs
cache/  safe to delete
"""


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / ".passgate"
        self.runs = self.state / "runs"
        self.work = self.state / "work"

    @classmethod
    def around(cls, folder: Path | None = None) -> Workspace:
        """The repository that holds the folder; outside one, the folder itself."""
        folder = (folder or Path.cwd()).resolve()
        for parent in (folder, *folder.parents):
            if parent.parts[-2:] == (".passgate", "runs"):  # somebody is reading evidence, or filling in a form
                return cls(parent.parents[1])
        repositories = [parent for parent in (folder, *folder.parents) if (parent / ".git").exists()]
        for repository in repositories:
            if (repository / ".passgate").is_dir():
                return cls(repository)
            if not _is_submodule(repository):
                break
        return cls(repositories[0] if repositories else folder)

    @cached_property
    def source(self) -> Source | None:
        return Source(self.root, self.state / "cache" / "source") if (self.root / ".git").exists() else None

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.state / "cache" / "digests")

    def prepare(self) -> None:
        for name, content in ((".gitignore", b"*\n"), ("README", _README)):
            if not (self.state / name).exists():
                write_atomically(self.state / name, content)
        (self.state / "cache").mkdir(exist_ok=True)

    def run_folders(self) -> list[Path]:
        """Oldest first."""
        folders = [path.parent for path in self.runs.glob("[!.]*/journal.jsonl")]
        return sorted(folders, key=lambda folder: (run_number(folder.name), folder.name))


def run_number(name: str) -> int:
    head = name.partition("-")[0]
    return int(head) if head.isdecimal() else 0


def _is_submodule(repository: Path) -> bool:
    own, shared = git_folders(repository)
    return own == shared and (repository / ".git").is_file() and "modules" in own.parts
