"""Finding a Pass's GoogleTest suites by looking at the tests. Over a third of PyPTO's follow no name pattern."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.unittests import _names
from passgate.analysis.unittests._tree import matching, read_text, stem, without_comments
from passgate.analysis.unittests.sources import SourceIndex, index_sources
from passgate.language import clauses, listed, phrase, t

_MACRO = re.compile(r"^[ \t]*(TEST|TEST_F|TEST_P|TYPED_TEST|TYPED_TEST_P)\s*\(\s*(\w+)\s*,", re.MULTILINE)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include\s*[<"]([^">\n]+)[">]', re.MULTILINE)
# gtest puts the instantiation's name before a parameterised suite, and the type's number after a typed one.
_PATTERNS = {"TEST_P": ("{}.*", "*/{}.*"), "TYPED_TEST": ("{}/*.*",), "TYPED_TEST_P": ("{}/*.*", "*/{}/*.*")}
_MOST_OTHER_PASSES = 2  # a file that uses more is a test of the pipeline

_BY_SUITE, _BY_USE = phrase("{} (named after the Pass)"), phrase("{} (using its class)")
_BY_FILE = phrase("{} (in a file named after it or its source)")


@dataclass(frozen=True)
class Suites:
    """`how` says in words why they were chosen, and `patterns` make up the filter."""

    names: tuple[str, ...]
    how: str
    patterns: tuple[str, ...]

    @property
    def gtest_filter(self) -> str:
        return ":".join(self.patterns) or "*"


@dataclass(frozen=True)
class _Subject:
    """The Pass as its tests may refer to it, and the other Passes, whose tests are not its own."""

    name: str
    class_name: str
    stems: frozenset[str]
    own_stems: frozenset[str]  # without files that hold other Passes too
    others: frozenset[str]

    def gives_name_to(self, name: str) -> bool:
        if _names.same_words(name, self.name) or any(_names.same_words(name, own) for own in self.own_stems):
            return True
        loosely = _names.contains(name, self.name) or _names.shortens(name, self.name)
        return loosely and not any(_names.same_words(name, other) for other in self.others)

    def is_anothers(self, name: str) -> bool:
        return any(
            _names.contains(name, o) or _names.same_words(name, o) or _names.shortens(name, o) for o in self.others
        )

    def is_used_in(self, code: str) -> bool:
        if self.stems.isdisjoint(map(stem, _INCLUDE.findall(code))):
            return False
        used = set(re.findall(r"\w+", _INCLUDE.sub("", code)))
        return self.class_name in used and len(used & self.others) <= _MOST_OTHER_PASSES


def find_suites(root: Path, pass_name: str, test_globs: Sequence[str], paths: Sequence[str]) -> Suites:
    """The suites that test this Pass, given the source's files. With none, the filter selects every test."""
    subject = _subject(pass_name, index_sources(root, matching(paths)))
    reasons: dict[str, str] = {}
    patterns = set()
    for path in matching(paths, test_globs):
        code = without_comments(text) if "TEST" in (text := read_text(root, path)) else ""
        if not (macros := dict.fromkeys(_MACRO.findall(code))):
            continue
        file_reason = _file_reason(subject, path, code)
        for macro, suite in macros:
            reason = _BY_SUITE if subject.gives_name_to(suite) else file_reason
            if reason and not (reason == _BY_USE and subject.is_anothers(suite)):
                reasons.setdefault(suite, reason)
                patterns |= {pattern.format(suite) for pattern in _PATTERNS.get(macro, ("{}.*",))}
    ordered = sorted(patterns, key=lambda pattern: (pattern.lstrip("*/"), pattern.startswith("*")))
    return Suites(tuple(sorted(reasons)), _explain(pass_name, reasons), tuple(ordered))


def _subject(pass_name: str, index: SourceIndex) -> _Subject:
    class_name = index.class_of(pass_name) or pass_name
    others = frozenset(index.passes - {class_name})
    stems = frozenset(map(stem, index.files_of(pass_name)))
    shared = {stem(path) for other in others for path in (*index.runs.get(other, ()), *index.classes.get(other, ()))}
    return _Subject(pass_name, class_name, stems, stems - shared, others)


def _file_reason(subject: _Subject, path: str, code: str) -> str | None:
    if subject.gives_name_to(stem(path)):
        return _BY_FILE
    return _BY_USE if subject.is_used_in(code) and not subject.is_anothers(stem(path)) else None


def _explain(pass_name: str, reasons: dict[str, str]) -> str:
    groups = {why: sorted(s for s in reasons if reasons[s] == why) for why in (_BY_SUITE, _BY_FILE, _BY_USE)}
    found = clauses(t(why, listed(suites)) for why, suites in groups.items() if suites)
    return found or t("{} has no suite of its own, so all tests run", pass_name)
