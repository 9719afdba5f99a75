"""Reading a bundle: the signature, then the digest of its bytes, and only then what it holds.

Members are hashed as they stream by. Only the journal is written out, under a name of ours in a temporary folder.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from passgate._util import translations
from passgate.bundles import layout, seal
from passgate.bundles.archive import Archive, damaged
from passgate.bundles.listings import Listings
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.history import Receipt, Replay
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import t

MAX_RECORD_BYTES = 256 << 20
"""Of the journal, and of the lists of source files: the members that are held in memory."""

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, AssertionError, RuntimeError, InputError)
_NOT_ZIP = (zipfile.BadZipFile, zlib.error, EOFError)


@dataclass(frozen=True)
class Bundle:
    path: Path
    run: Run
    """It lies in no repository, and its receipts name no files: those have been checked in the archive."""
    listings: Listings
    signed_by: str | None
    authenticated: bool
    """Whether `signed_by` was checked against a key."""
    members: zipfile.ZipFile
    folders: dict[int, str | None]
    """Each receipt's folder in the run, by its number."""

    def evidence(self, receipt: Receipt) -> dict[str, Callable[[], bytes]]:
        """The attempt's files that the bundle holds, each with a way to read it while the bundle is open."""
        folder = f"run/{self.folders[receipt.seq]}/"
        names = (name for name in self.members.namelist() if name.startswith(folder))
        return {name.removeprefix(folder): partial(self.members.read, name) for name in names}


@contextmanager
def well_formed(what: str) -> Iterator[None]:
    """A bundle is a stranger's file, in which any field may be absent or of any type."""
    try:
        yield
    except (*_MALFORMED, *_NOT_ZIP) as error:
        damaged(t("Its {} cannot be read ({:.200}). It is damaged, or from a later passgate.", what, error))


@contextmanager
def read(path: Path, keys: Sequence[seal.PublicKey] = ()) -> Iterator[Bundle]:
    """Refuses a bundle that is not intact or, given keys, not signed by one of them."""
    with path.open("rb") as file, tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        archive = Archive(file)
        with well_formed(t("seal")):
            statement, signed_by = seal.unwrap(archive.seal, keys)
            digest = seal.sealed_digest(statement)
        with well_formed(t("contents")):
            members = archive.open(digest)
            run = _run(members, Path(scratch))
            if statement != seal.statement(run.history, run.journal.entries[-1]["hash"], digest):
                damaged(t("Its statement does not say what its journal does."))
            _check_evidence(members, run)
            with _record(members, layout.LISTINGS) as record:
                listings = Listings(**json.load(record))
            folders = {receipt.seq: receipt.dir for receipt in run.history.receipts}
        for receipt in run.history.receipts:
            receipt.dir, receipt.files = None, {}
        yield Bundle(path, run, listings, signed_by, bool(keys), members, folders)


def _record(members: zipfile.ZipFile, name: str) -> IO[bytes]:
    if members.getinfo(name).file_size > MAX_RECORD_BYTES:
        damaged(t("Its {} is larger than the limit of {} MiB.", name, MAX_RECORD_BYTES >> 20))
    return members.open(name)


def _run(members: zipfile.ZipFile, scratch: Path) -> Run:
    with _record(members, layout.JOURNAL) as record, (scratch / "journal.jsonl").open("wb") as copy:
        shutil.copyfileobj(record, copy)
    run = Run(Workspace(scratch), scratch)
    if line := run.journal.damaged_line:
        damaged(t("Line {} of its journal is not as it was written.", line))
    # It must read the same for everybody, whichever secrets they have.
    run.journal.entries = list(map(translations.applied, run.journal.written))
    run.history = Replay(run.journal.entries)
    run.flow = run.history.flow
    return run


def _check_evidence(members: zipfile.ZipFile, run: Run) -> None:
    history = run.history
    recorded = layout.members(history, history.receipts)
    needed = layout.members(history, [each for each in history.latest.values() if each.outcome != "void"])
    present = set(members.namelist()) - {layout.JOURNAL, layout.LISTINGS, layout.PAGE}
    found = [t("{} (missing)", name) for name in needed.keys() - present]
    found += [t("{} (added)", name) for name in present - recorded.keys()]
    for name in present & recorded.keys():
        receipt, file = recorded[name]
        with members.open(name) as member:
            assert isinstance(member, zipfile.ZipExtFile)
            if hashlib.file_digest(member, "sha256").hexdigest() != receipt.files[file]:
                found.append(t("{} (changed)", name))
    if found:
        damaged(t("Its evidence is not as the journal records it:"), sorted(found))
