"""Which files of a working tree are source."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from passgate.errors import InputError

MARKDOWN = (".md", ".markdown")

_LEFT_OUT = rb"(?:^|/)\.passgate/|^passgate\.yaml$"
_BACKUPS = r"(?:~|/\.[^/]*\.sw[a-p]|/#[^/]*#|/\.#[^/]*|\.orig|\.bak|\.kate-swp|___jb_\w+___|/\.DS_Store)$"
_LITTER = re.compile(_BACKUPS + "|/__pycache__/")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def is_litter(name: str) -> bool:
    """Whether an editor or an interpreter left this file behind, merely by opening its neighbours."""
    return _LITTER.search(f"/{name}") is not None


def _translate(glob: str) -> str:
    """As in .gitignore: a slash inside anchors the glob at the root, and a folder stands for all below it."""
    if glob in (".", "./"):
        return "^"
    glob = glob.removeprefix(".") if glob.startswith("./") else glob
    start = "^" if "/" in glob.rstrip("/") else "(?:^|/)"
    parts = re.split(r"(\*\*/|\*\*|\*|\?|\[\w[\w-]*\])", glob.strip("/"))
    body = "".join(_WILDCARDS.get(part, part) if odd % 2 else re.escape(part) for odd, part in enumerate(parts))
    return start + body + ("/" if glob.endswith("/") else "(?:/|$)")


def matcher(globs: Iterable[str]) -> re.Pattern[str]:
    """A pattern whose `search` tells whether a relative path matches any of the globs."""
    globs = list(globs)
    try:
        return re.compile("|".join(map(_translate, globs)) or "(?!)")
    except re.error as error:
        raise InputError(f"one of the globs {', '.join(globs)} has a {error.msg}. Mend it.") from error


@dataclass(frozen=True)
class Scope:
    generated: list[str] = field(default_factory=list)
    source: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    """The run's flow, target and notes, where they lie in the repository."""

    @cached_property
    def _left_out(self) -> re.Pattern[bytes]:
        own = (b"^%s(?:/|$)" % re.escape(os.fsencode(path)) for path in self.own)
        return re.compile(b"|".join([_LEFT_OUT, os.fsencode(matcher(self.generated).pattern), *own]))

    def select(self, paths: Iterable[bytes]) -> list[bytes]:
        chosen = [path for path in paths if not self._left_out.search(path) and not is_litter(os.fsdecode(path))]
        if self.source:
            wanted = matcher(self.source)
            chosen = [path for path in chosen if wanted.search(os.fsdecode(path))]
        return chosen
