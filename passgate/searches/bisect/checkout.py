"""Building and running the user's command on any commit, away from the user's tree."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from passgate._util.files import locked, write_atomically
from passgate.analysis.bisection.commit_range import CommitRange
from passgate.engine.context import Progress
from passgate.engine.process.children import Outcome, run_process
from passgate.engine.source.workspace import Workspace
from passgate.errors import InputError, ToolError
from passgate.language import t
from passgate.searches.bisect import git as repository

_PATH = r"""[^\s'"`;:,=&|()<>]"""
_USERS_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_IN_FOLDER = ("sh", "-c", 'cd "$1" && shift && exec "$@"', "sh")
"""Through a shell, so that a program which a commit lacks is a failure like any other."""


@dataclass(frozen=True)
class Job:
    root: Path
    history: CommitRange
    command: list[str]
    builds: list[list[str]]
    env: Mapping[str, str]
    timeout: float
    build_timeout: float
    carry: Sequence[str] = ()
    """From the root."""
    subfolder: str = "."
    execute: Callable[[list[str], dict[str, str], Path, float], Outcome] | None = None
    """Runs an argv with its variables, log and time limit, in place of `run_process`."""

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.root)

    @property
    def folder(self) -> Path:
        return self.workspace.work / "bisect"

    def named(self, words: Sequence[str]) -> list[Path]:
        """The files that a command names, even inside a shell line."""
        here = self.workspace.root / self.subfolder
        names = {name for word in words for name in (word, word.partition("::")[0], *re.findall(f"{_PATH}+", word))}
        paths = sorted({Path(os.path.normpath(here / name)) for name in names})
        return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (a word may be too long for a name)

    def inside(self, words: Sequence[str]) -> list[str]:
        root = self.workspace.root
        paths = (path for path in self.named(words) if not path.is_relative_to(self.workspace.state))
        return [str(path.relative_to(root)) for path in paths if path.is_relative_to(root)]

    @property
    def build_words(self) -> list[str]:
        return [word for build in self.builds for word in build]

    @cached_property
    def lent(self) -> dict[str, tuple[bytes, bool]]:
        """Scripts and inputs that the commands name, for the commits that lack them: content, and if executable."""
        root, found = self.workspace.root, {}
        for name in self.inside([*self.command, *self.build_words]):
            if _virtualenv(root, name):
                continue
            if added := repository.first_version(root, self.history, name):
                found[name] = added
            elif self._is_loose(name) and not (data := (root / name).read_bytes()).startswith(b"\x7fELF"):
                found[name] = data, os.access(root / name, os.X_OK)
        return found

    def _is_loose(self, name: str) -> bool:
        """Untracked, or committed only after the bad end."""
        root = self.workspace.root
        return repository.untracked(root, name) or name in repository.added_since(root, self.history.bad)


def _virtualenv(root: Path, name: str) -> Path | None:
    return next((each for each in (Path(name), *Path(name).parents) if (root / each / "pyvenv.cfg").exists()), None)


@contextmanager
def exclusively(job: Job) -> Iterator[None]:
    def busy(holder: str) -> None:
        raise InputError(t("Another bisection is using {}: {}. Wait for it to end.", job.folder, holder))

    root = job.workspace.root
    for name in job.carry:
        path = Path(os.path.normpath(root / name))
        if root not in path.parents or name.split("/")[0] in (".git", ".passgate") or not path.exists():
            raise InputError(t("'{}' cannot be carried. Name a file or folder in the source of {}.", name, root))
    job.workspace.prepare()
    with locked(job.folder / "lock", t("process {}", os.getpid()), busy):
        yield


class Checkout:
    """One checkout, with its build."""

    def __init__(self, job: Job, name: str, logs: Path, progress: Progress) -> None:
        self.job, self._logs, self._progress = job, logs, progress
        self.copy = repository.Copy(job.workspace.root, job.folder / name)
        self._list = job.folder / f"{name}.laid.json"
        self._laid: list[str] = json.loads(self._list.read_bytes()) if self._list.exists() else []
        self._commit = ""
        self.borrowed: set[str] = set()
        """The files of `job.lent` that some commit did lack."""

    def move_to(self, commit: str) -> str | None:
        """Check out and build. Returns why the commit cannot be used, if it cannot."""
        if commit == self._commit:
            return None
        self._commit, job = "", self.job
        while self._laid:
            if path := self._ours(self._laid.pop()):
                with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                    path.unlink()
        self._list.unlink(missing_ok=True)
        try:
            self.copy.check_out(commit)
        except ToolError as error:
            return t("cannot be checked out; fetch what it lacks, in submodules too ({})", error)
        (self.copy.folder / job.subfolder).mkdir(parents=True, exist_ok=True)
        self._carry()
        self._lend(job.build_words)
        log = self._logs / f"{commit[:12]}-build.log"
        for build in job.builds:
            if not (outcome := self._run(build, log, job.build_timeout, {}, writes=True)).ok:
                return t("does not build: the build {} ({})", outcome.describe(), log.name)
        self._lend(job.command)  # not sooner: what the build makes must not seem up to date
        self._commit = commit
        return None

    def run(self, log: Path, **variables: str) -> Outcome:
        log.unlink(missing_ok=True)
        return self._run(self.job.command, log, self.job.timeout, variables, writes=False)

    def _ours(self, name: str) -> Path | None:
        """None if a link in this commit leads out of the copy."""
        path = self.copy.folder / name
        return path if path.parent.resolve().is_relative_to(self.copy.folder.resolve()) else None

    def _lay(self, names: Sequence[str], write: Callable[[str, Path], object]) -> None:
        self._laid += names
        write_atomically(self._list, json.dumps(self._laid).encode())
        for name in names:
            if path := self._ours(name):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                write(name, path)

    def _carry(self) -> None:
        root = self.job.workspace.root
        paths = (path for name in self.job.carry for path in (root / name, *(root / name).rglob("*")))
        names = [str(path.relative_to(root)) for path in paths if path.is_file() and path.suffix != ".pyc"]
        self._lay(names, lambda name, path: shutil.copy(root / name, path))

    def _lend(self, words: Sequence[str]) -> None:
        def write(name: str, path: Path) -> None:
            data, executable = self.job.lent[name]
            path.write_bytes(data)
            path.chmod(0o755 if executable else 0o644)

        root = self.job.workspace.root
        absent = [name for name in self.job.inside(words) if not (self.copy.folder / name).exists()]
        self.borrowed |= self.job.lent.keys() & absent
        self._lay([name for name in absent if name in self.job.lent], write)
        virtualenvs = {str(found) for name in absent if (found := _virtualenv(root, name))}
        unlinked = sorted(name for name in virtualenvs if not (self.copy.folder / name).exists())
        self._lay(unlinked, lambda name, path: path.symlink_to(root / name))

    def _redirect(self, text: str, writes: bool = False) -> str:
        """Point paths in the user's tree at the copy, if it has them or they are about to be made."""
        root = self.job.workspace.root

        def moved(match: re.Match[str]) -> str:
            name = (match[2] or "").lstrip("/")
            stays = name.split("/")[0] == ".passgate" or _virtualenv(root, name)
            needed = Path(name) if os.path.lexists(root / name) else Path(name).parent
            if stays or not (writes or os.path.lexists(self.copy.folder / needed)):
                return match[0]
            return f"{match[1]}{self.copy.folder}{match[2] or ''}"

        text = re.sub(rf"(?<!{_PATH})(?:\.\./)+({_PATH}+)", self._beside, text)
        return re.sub(rf"(?<!{_PATH})(-[A-Za-z]|){re.escape(str(root))}(/{_PATH}*)?(?!{_PATH})", moved, text)

    def _beside(self, match: re.Match[str]) -> str:
        """`../check.sh` lies beside the user's tree. In `cd build && ../check.sh` it is the commit's own."""
        root, subfolder = self.job.workspace.root, self.job.subfolder
        path = Path(os.path.normpath(root / subfolder / match[0]))
        if path.is_relative_to(root) or not os.path.lexists(path) or os.path.lexists(self.copy.folder / match[1]):
            return match[0]
        return os.path.relpath(path, (self.copy.folder / subfolder).resolve())

    @property
    def cwd(self) -> Path:
        return self.copy.folder / self.job.subfolder

    @property
    def env(self) -> dict[str, str]:
        return {
            name: value if name in ("HOME", "PASSGATE_ROOT") else self._redirect(value)
            for name, value in self.job.env.items()
            if name not in _USERS_REPOSITORY
        }

    def _run(self, argv: list[str], log: Path, limit: float, variables: Mapping[str, str], *, writes: bool) -> Outcome:
        cwd, env = self.cwd, self.env
        # Buffered output is lost in a crash or a hang, and a cached module can outlive a same-size change.
        env = {"PYTHONUNBUFFERED": "1", **env, "PYTHONDONTWRITEBYTECODE": "1", **variables}
        words = [*_IN_FOLDER, str(cwd), *(self._redirect(word, writes) for word in argv)]
        log.parent.mkdir(parents=True, exist_ok=True)
        if self.job.execute:
            return self.job.execute(words, env, log, limit)
        return run_process(words, cwd=cwd, env=env, log=log, limit=limit, tick=lambda: self._progress.tick(log))
