"""Has a module of ours run at the start of every Python process of a command, with no file of the user's changed."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path


def hook_python(module: Path, folder: Path, env: Mapping[str, str | None]) -> dict[str, str]:
    """The variables to add to `env`. The module's `begin` is then called with `folder`, whose path has no colon."""
    shutil.copyfile(Path(__file__).with_name("_sitecustomize.py"), folder / "sitecustomize.py")
    shutil.copyfile(module, folder / "_passgate_hook.py")
    return {"PYTHONPATH": ":".join(filter(None, [str(folder), env.get("PYTHONPATH")]))}
