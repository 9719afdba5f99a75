"""The one rule for files that a command writes for the user: nothing is replaced but passgate's own earlier output.

A name or a header cannot show that a file is ours, since the user may have added to it. So the kind and digest of each
output are kept in the per-user state folder. A format that says in itself that it may be replaced needs no record.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from passgate._util.resources import home
from passgate.errors import InputError
from passgate.language import said, sentences, t, translated


@dataclass(frozen=True)
class Output:
    path: Path
    kind: str
    """A `phrase` that completes "passgate's ...". An output never replaces one of another kind."""
    is_ours: Callable[[Path], bool] | None = None
    """Knows an earlier output by other means than the record, such as a mark in the file."""

    def check(self) -> None:
        path = self.path
        if path.is_dir():
            raise InputError(t("{} is a folder. Name the file to write.", path))
        if not path.is_file():  # a new name, or a device or pipe
            return
        if _is_evidence(path):
            raise InputError(t("{} is a run's evidence, which must stay as it is. Name another file.", path))
        if path.stat().st_size and not (self.is_ours or self._is_as_written)(path):
            kind = translated(self.kind)
            problem = t("{} exists, and is not passgate's own {}, or not as passgate wrote it.", path, kind)
            raise InputError(sentences([problem, t("Name another file, or delete this one.")]))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Gives the path to write to. It is checked again, since the command may have worked for a long time."""
        self.check()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            yield self.path
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(t("{} cannot be written: {}. Name another file.", self.path, error.strerror)) from error
        finally:
            self._remember()  # half a file is ours too

    def write(self, text: str) -> None:
        with self.writing() as path:
            path.write_text(text, encoding="utf-8")

    def _record(self) -> Path:
        return home() / "outputs" / hashlib.sha256(os.fsencode(os.path.realpath(self.path))).hexdigest()

    def _entry(self, path: Path) -> bytes:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {said(self.kind, 'en')}\n".encode()

    def _is_as_written(self, path: Path) -> bool:
        try:
            return self._record().read_bytes() == self._entry(path)
        except OSError:
            return False

    def _remember(self) -> None:
        with suppress(OSError):  # with no record, the next command refuses and names the way on
            if not self.is_ours and self.path.is_file():
                home().mkdir(mode=0o700, parents=True, exist_ok=True)
                self._record().parent.mkdir(exist_ok=True)
                self._record().write_bytes(self._entry(self.path))


def optional(path: Path | None, kind: str, is_ours: Callable[[Path], bool] | None = None) -> Output | None:
    """The output of an option that may have been left out."""
    return Output(path, kind, is_ours) if path else None


def check_all(*outputs: Output | None, inputs: tuple[Path | None, ...] = ()) -> None:
    """Before the work, so that a refusal costs no time and leaves no output written."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        if any(_same(output.path, other) for other in taken):
            raise InputError(t("{} is an input or another output. Name another file.", output.path))
        output.check()
        taken.append(output.path)


def check_new(path: Path, *, folder: bool = False) -> None:
    """For a record that cannot be made again, which not even its own kind replaces. An empty folder will do."""
    if folder and path.is_dir():
        if any(path.iterdir()):
            raise InputError(t("{} is not empty. Name a new folder.", path))
    elif os.path.lexists(path):
        way_on = t("Name a new folder.") if folder else t("Name a new file.")
        raise InputError(sentences([t("{} exists, and is left as it is.", path), way_on]))


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _is_evidence(path: Path) -> bool:
    """Whether it lies in a run's folder, other than in that of the step which is running this command."""
    real, own = path.resolve(), os.environ.get("PASSGATE_OUT")
    if own and real.is_relative_to(os.path.realpath(own)):
        return False
    return any(folder.name == "steps" and folder.with_name("journal.jsonl").is_file() for folder in real.parents)
