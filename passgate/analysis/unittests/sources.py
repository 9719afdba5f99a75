"""Finding the files that implement a Pass. A quarter of PyPTO's are not named after theirs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from passgate.analysis.unittests import _names
from passgate.analysis.unittests._tree import read_text, stem, without_comments

_RUN = re.compile(r"\b(\w++)\s*::\s*RunOnFunction\s*\([^(){};]*\)[\w\s]*\{")
_CLASS = re.compile(r"\b(?:class|struct)\s+(?:[A-Z_]+\s+(?!final\b))?(\w++)\s*(?:final\s*)?(:(?!:)[^{};]{0,500})?\{")
_PASS_BASE = re.compile(r"Pass(?:Base|InfoMixin|Wrapper)?\b")
_TEST_MACRO = re.compile(r"^[ \t]*(?:TYPED_)?TEST(?:_[FP])?\s*\(", re.MULTILINE)


@dataclass
class SourceIndex:
    """What a set of files defines. The dictionaries go from a class's name to files."""

    paths: list[str] = field(default_factory=list)
    runs: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    classes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    passes: set[str] = field(default_factory=set)

    def class_of(self, pass_name: str) -> str | None:
        """The class behind a name from the log, which may be spelt `redundancy-elimination`."""
        for known in (self.runs, self.classes):
            if pass_name in known:
                return pass_name
        wanted = _names.key(pass_name)
        alike = [name for name in (*self.runs, *self.classes) if _names.key(name) == wanted]
        return min(alike, key=lambda name: name not in self.passes, default=None)

    def files_of(self, pass_name: str) -> list[str]:
        name = self.class_of(pass_name) or pass_name
        found = self.runs.get(name) or self.classes.get(name)
        if not found:
            return [path for path in self.paths if _names.same_words(stem(path), pass_name)]
        # A header and its source file go together, also from include/ to src/.
        stems = {stem(path) for path in found}
        partners = [path for path in self.paths if stem(path) in stems]
        return list(dict.fromkeys([*found, *self.classes.get(name, []), *partners]))


def index_sources(root: Path, paths: Sequence[str]) -> SourceIndex:
    index = SourceIndex()
    for path in paths:
        text = read_text(root, path)
        if not text or ("TEST" in text and _TEST_MACRO.search(text)):
            continue  # a test's fixtures and mock Passes have the same names as the real thing
        index.paths.append(path)
        if "RunOnFunction" not in text and "class" not in text and "struct" not in text:
            continue
        code = without_comments(text)
        for name in dict.fromkeys(_RUN.findall(code) if "RunOnFunction" in code else ()):
            index.runs[name].append(path)
            index.passes.add(name)
        for name, bases in _CLASS.findall(code):
            index.classes[name].append(path)
            if _PASS_BASE.search(bases):
                index.passes.add(name)
    index.passes.discard("Pass")
    return index
