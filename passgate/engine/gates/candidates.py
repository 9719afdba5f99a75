"""Whether two candidates are the same one, though their sources differ."""

from __future__ import annotations

import os
import re
from pathlib import PurePath

from passgate.engine.source.git import ask, list_tree
from passgate.engine.store.run import Run
from passgate.errors import ToolError

_PROSE = (".md", ".markdown", ".rst")
_SCRIPTS = (".py", ".sh", ".js", ".ts", ".rb", ".pl", ".lua", ".go", ".java", ".mk", ".cmake")
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".inc", ".rs")
_INSTRUCTIONS = re.compile(
    r"test|check|expect|golden|makefile|cmakelists|requirements|\.(?:toml|ini|cfg)$|(?:^|/)\.", re.IGNORECASE
)


def same_to_a_check(run: Run, then: str | None, now: str | None, words: str, *, same_build: bool) -> bool:
    """Whether a check could not tell two sources apart. `words` are its command, and what it said.

    It cannot see an added file that nothing names, unless a build might pick that up. If what it runs was built to the
    same bytes, neither can it see a change to compiled code or to prose. Other changes, and tests, may always matter.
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

    def is_named(path: PurePath) -> bool:
        name = path.stem if path.suffix.lower() in _SCRIPTS else path.name
        return name in words or bool(ask(run.workspace.root, "grep", "-lwF", "-e", name, str(now), "--", f":!{path}"))

    def is_unseen(path: PurePath) -> bool:
        suffix = path.suffix.lower()
        if _INSTRUCTIONS.search(str(path)):
            return False
        if suffix in _COMPILED:
            return same_build
        if os.fsencode(path) not in had:
            return (same_build or suffix not in _SCRIPTS) and not is_named(path)
        return same_build and (suffix in _PROSE or path.stem.isupper()) and path.name not in words

    return all(is_unseen(PurePath(name)) for name in changed)
