"""A second copy of the report, where the runbook wants it. The run's own copy is the evidence."""

from __future__ import annotations

import shutil
from pathlib import Path

from passgate.engine.context import Context
from passgate.errors import InputError

_IGNORE = b"*\n"


def copy_report(context: Context) -> None:
    if not (template := context.params["report.copy_to"]):
        return
    root, script = context.run.workspace.root, context.params["workload.script"]
    try:
        parent = context.expand(template, script_dir=str((root / script).parent if script else root))
        folder = root / Path(str(parent)).expanduser() / f"passgate-{context.run.id}"
        _copy(context, folder)
    except (OSError, InputError, RuntimeError, ValueError) as error:
        context.progress.say(f"The report was not copied: {error}. Mend report.copy_to, or use: passgate report -o DIR")
    else:
        context.progress.say(f"A copy of the report is in {folder}.")


def _copy(context: Context, folder: Path) -> None:
    names = [str(path.relative_to(context.out)) for path in sorted(context.out.rglob("*")) if path.is_file()]
    ignore = folder / ".gitignore"
    # Without our .gitignore the folder is somebody else's, and adding one would hide their files from git.
    ours = ignore.is_file() and ignore.read_bytes() == _IGNORE
    if folder.is_symlink() or (folder.exists() and not ours and any(folder.iterdir())):
        raise InputError(f"{folder} is there already, and passgate did not make it")
    for name in names:
        if not _may_write(context, folder, name):
            raise InputError(f"{folder / name} is not as passgate wrote it, so it is left alone")
    folder.mkdir(parents=True, exist_ok=True)
    if not ours:
        ignore.write_bytes(_IGNORE)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(context.out / name, folder / name)


def _may_write(context: Context, folder: Path, name: str) -> bool:
    """Whether the place is free, or holds what an attempt at this report put there."""
    path, digest = folder / name, context.run.workspace.digests.file
    if path.is_symlink() or path.parent.is_symlink() or path.is_dir():
        return False
    attempts = (each for each in context.run.history.receipts if each.step == context.slot.step.id)
    return not path.exists() or digest(path) in {digest(context.out / name), *(r.files.get(name) for r in attempts)}
