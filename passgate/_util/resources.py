"""Where passgate's own files lie: the data that ships with it, and its state for this user."""

from __future__ import annotations

import importlib
import os
from pathlib import Path


def shipped(folder: str, *parts: str) -> Path:
    """A path under `flows`, `config`, `templates` or `examples`, in a checkout or an installed package."""
    return Path(importlib.import_module(f"passgate.{folder}").__path__[0], *parts)


def home() -> Path:
    """The per-user state folder. It may not exist yet."""
    if chosen := os.environ.get("PASSGATE_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_state_path("passgate")
