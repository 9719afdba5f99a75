"""Giving disk space back: builds, raw profiles and the leavings of interrupted and void attempts."""

from __future__ import annotations

import shutil
from pathlib import Path

from passgate.engine.source.digests import walk
from passgate.engine.store.run import Run


def size(path: Path) -> int:
    files = [Path(file) for _, file in walk(str(path))] if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def collect(run: Run, *, dry_run: bool = False) -> dict[Path, int]:
    """Delete the bulk that the run no longer needs, and return its sizes. The run stays verifiable."""
    history = run.history
    if run.journal.damaged_line:
        return {}
    steps = (run.folder / "steps").resolve()
    needed = set() if history.ended else {receipt.seq for receipt in history.latest.values()}
    spare = [receipt for receipt in history.receipts if receipt.bulk and receipt.seq not in needed]
    receipted = {receipt.dir for receipt in history.receipts if receipt.outcome != "void"}
    begun = {entry["dir"] for entry in run.journal.entries if entry["kind"] == "begin"}

    def delete(paths: list[Path]) -> dict[Path, int]:
        ours = (path for path in paths if path.name != ".." and path.parent.resolve().is_relative_to(steps))
        sizes = {path: size(path) for path in ours if path.exists()}
        for path in () if dry_run else sizes:
            remove(path)
        return sizes

    # Leavings go first: on a full disk, that may be what makes room for the journal's next line.
    freed = delete([run.folder / folder for folder in sorted(begun - receipted)])
    if not dry_run and (new := [receipt.seq for receipt in spare if receipt.seq not in history.collected]):
        run.record("gc", receipts=new)
    return freed | delete([run.folder / str(receipt.dir) / name for receipt in spare for name in receipt.bulk])
