"""Whether two candidates are the same one, though their sources differ."""

from __future__ import annotations

import os
import re
from pathlib import PurePath

from passgate.engine.git import list_tree
from passgate.engine.run import Run
from passgate.errors import ToolError

_PROSE = ("", ".md", ".markdown", ".rst", ".txt")
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".inc", ".rs")
_INSTRUCTIONS = re.compile(r"test|check|expect|golden|makefile|cmakelists|requirements", re.IGNORECASE)


def same_to_a_check(run: Run, then: str | None, now: str | None, words: str, *, same_build: bool) -> bool:
    """Whether a check could not tell two sources apart. `words` are its command, and what it said.

    It cannot see an added note. If what it runs was built to the same bytes, neither can it see a change to compiled
    code or to prose. Scripts, data and tests may always matter.
    """
    if then == now:
        return True
    changed = run.changed(then, now)
    if not changed or not then:
        return False
    try:
        had = list_tree(run.workspace.root, then)
    except ToolError:
        return False

    def is_unseen(path: PurePath) -> bool:
        suffix, is_new = path.suffix.lower(), os.fsencode(path) not in had
        if same_build and suffix in _COMPILED:
            return not _INSTRUCTIONS.search(str(path))
        is_prose = suffix in _PROSE if is_new else same_build and (suffix in _PROSE[1:4] or path.stem.isupper())
        return is_prose and not _INSTRUCTIONS.search(str(path)) and path.name not in words

    return all(is_unseen(PurePath(name)) for name in changed)
