"""Which files of a working tree are source."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from passgate._util.globs import matcher

MARKDOWN = (".md", ".markdown")

_BACKUPS = r"(?:~|/\.[^/]*\.sw[a-p]|/#[^/]*#|/\.#[^/]*|\.orig|\.bak|\.kate-swp|___jb_\w+___|/\.DS_Store)$"
_LITTER = re.compile(_BACKUPS + "|/__pycache__/")


def is_litter(name: str) -> bool:
    """Whether an editor or an interpreter left this file behind, merely by opening its neighbours."""
    return _LITTER.search(f"/{name}") is not None


@dataclass(frozen=True)
class Scope:
    """The globs and paths that decide it."""

    generated: list[str] = field(default_factory=list)
    source: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    """The run's flow, target and notes, where they lie in the repository."""
    ignored: str = ""
    """The digest of what git ignored when the run began. A snapshot leaves out those that git does not track."""

    def select(self, paths: Iterable[bytes]) -> list[bytes]:
        generated, wanted = matcher([".passgate/", *self.generated]).search, matcher(self.source or ["."]).search
        own = tuple(f"{path}/" for path in ("passgate.yaml", *self.own))

        def is_source(name: str) -> bool:
            return bool(wanted(name)) and not (generated(name) or is_litter(name) or f"{name}/".startswith(own))

        return [path for path in paths if is_source(os.fsdecode(path))]
