"""A second copy of a report or its logs, where the runbook wants it. The run's own copy is the evidence."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from passgate._util.outputs import Output
from passgate.errors import InputError
from passgate.language import t
from passgate.masking.files import mask_folder
from passgate.task import Context

_IGNORE = b"*\n"


def copy(context: Context, key: str, files: Mapping[str, Path] | None) -> None:
    """Into a folder of this run's own, under the one that the setting names."""
    if not (template := context.params[key]):
        return
    mask_folder(context.out, leave=context.bulk)  # the engine would do so only after the copy is made
    own = {str(path.relative_to(context.out)): path for path in sorted(context.out.rglob("*")) if path.is_file()}
    root, what = context.repository.root, t("report") if files is None else t("set of logs")
    script = context.params["workload.script"] if "workload.script" in context.params.params else None
    try:
        parent = context.expand(template, script_dir=str((root / script).parent if script else root))
        folder = root / Path(str(parent)).expanduser() / f"passgate-{context.history.id}"
        _copy(context, folder, own if files is None else files)
    except (OSError, InputError, RuntimeError, ValueError) as error:
        cause = str(error).rstrip(".。")
        context.progress.say(t("The {} was not copied: {}. Fix {}, or use: passgate report -o DIR", what, cause, key))
    else:
        context.progress.say(t("A copy of the {} is in {}.", what, folder))


def _copy(context: Context, folder: Path, files: Mapping[str, Path]) -> None:
    ignore = folder / ".gitignore"
    # Without our .gitignore the folder is somebody else's, and adding one would hide their files from git.
    ours = ignore.is_file() and ignore.read_bytes() == _IGNORE
    if folder.is_symlink() or (folder.exists() and not ours and any(folder.iterdir())):
        raise InputError(t("{} is there already, and passgate did not make it", folder))
    recorded = {digest for receipt in context.history.receipts for digest in receipt.files.values()}
    digest = context.repository.digests.file

    def is_recorded(source: Path, path: Path) -> bool:
        """The journal knows an earlier copy, on whichever machine the run is resumed."""
        return digest(path) in recorded or digest(path) == digest(source)

    for name, source in files.items():
        if any((folder / part).is_symlink() for part in (Path(name), *Path(name).parents)):
            raise InputError(t("{} is reached through a link, so it is left alone", folder / name))
        Output(folder / name, "copy", partial(is_recorded, source)).check()
    folder.mkdir(parents=True, exist_ok=True)
    if not ours:
        ignore.write_bytes(_IGNORE)
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
