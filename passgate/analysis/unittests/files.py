"""Finding a Pass's test files, for the runners that take paths: pytest and lit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from passgate._util.globs import matcher
from passgate.analysis.unittests import _names
from passgate.analysis.unittests._tree import read_text

RUNNERS = ("pytest", "lit")
_MOST_FILES = 200
_PYTEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_RUN_LINE = re.compile(r"\bRUN:.*")
_ONE_WORD = re.compile(r"\w[\w./+@=,-]*")


def find_test_files(root: Path, runner: str, pass_name: str, globs: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Those that are named after the Pass, or that name it: for lit, in a RUN line. With none, every test is to run."""
    name = re.split(r"::|[.:]", pass_name)[-1] or pass_name
    if not (words := _names.words(name)):
        return []
    spelt = "[-_]?".join(map(re.escape, words))
    mention = re.compile(rf"(?<![^\W_]){spelt}(?:[-_]?pass)?(?![^\W_])", re.IGNORECASE)
    found = []
    for path in sorted(filter(matcher(globs).search, paths)):
        file = PurePosixPath(path)
        if runner == "pytest" and _PYTEST_FILE.fullmatch(file.name):
            text = read_text(root, path)
        elif runner == "lit" and "Inputs" not in file.parts:
            text = "\n".join(_RUN_LINE.findall(read_text(root, path)))
        else:
            continue
        if text and (
            mention.search(text) or any(_names.contains(part, name) for part in (*file.parts[:-1], file.stem))
        ):
            found.append(path)
    # The shell splits the list at spaces.
    return found if len(found) <= _MOST_FILES and all(map(_ONE_WORD.fullmatch, found)) else []
