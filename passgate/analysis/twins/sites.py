"""The matches in one file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ast_grep_py import SgNode, SgRoot

from passgate.analysis.twins import cuda, syntax
from passgate.analysis.twins.languages import C_LIKE
from passgate.errors import Inconclusive
from passgate.language import t

MAX_DEPTH = 400
"""ast-grep finds each parent from the root down, so the work on a site grows with the square of its depth."""
_CODE_WIDTH = 160


@dataclass(frozen=True, eq=False)
class Site:
    path: str
    lines: range
    code: str
    function: syntax.Function
    is_definition: bool
    tokens: tuple[str, ...] = ()
    wrapping: int = 0
    guards: frozenset[tuple[str, ...]] = frozenset()


class Parsed:
    def __init__(self, path: str, text: str, language: str, wanted: Callable[[str], bool]) -> None:
        """Only the macros whose text is `wanted` are parsed."""
        self._path, self._lines = path, text.split("\n")
        units = [(0, text)]
        if language in C_LIKE:
            units += [(before, macro) for before, macro in cuda.macros(text) if wanted(macro)]
            units = [(before, cuda.as_cpp(unit)) for before, unit in units]
        self._roots = [(before, SgRoot(unit, language).root()) for before, unit in units]

    def sites(self, find: Callable[[SgNode], list[SgNode]], *, compared: bool = False) -> Iterator[Site]:
        """What tells one version of a site from another is worked out only if they are to be `compared`."""
        for before, root in self._roots:
            nodes = find(root)
            if nodes and _too_deep(root):
                raise Inconclusive(t("{} nests over {} levels deep. Search other paths.", self._path, MAX_DEPTH))
            for node in nodes:
                lines = _lines(node, before)
                code = " ".join(" ".join(self._lines[lines.start - 1 : lines.stop - 1][:8]).split())
                if is_definition := syntax.is_function(node):
                    code = self._lines[lines.start - 1].strip()
                code = code if len(code) <= _CODE_WIDTH else code[: _CODE_WIDTH - 1] + "…"
                marks = (syntax.tokens(node), syntax.wrapping(node), syntax.guards(node)) if compared else ()
                yield Site(self._path, lines, code, syntax.function_around(node), is_definition, *marks)

    def unreadable(self, words: Sequence[str], found: Sequence[Site]) -> int | None:
        """The first line of a stretch that does not parse and may hide a match."""
        for before, root in self._roots if words else ():
            for node in _misread(root):
                lines, text = _lines(node, before), node.text()
                seen = any(site.lines.start < lines.stop and lines.start < site.lines.stop for site in found)
                if not seen and all(word in text for word in words) and set(words) <= set(syntax.tokens(node)):
                    return lines.start
        return None


def _too_deep(root: SgNode) -> bool:
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.named_children()]
    return bool(level)


def _misread(root: SgNode) -> list[SgNode]:
    nodes = root.find_all(kind="ERROR")
    if cuda.LAUNCH_MARK in root.text() and root.kind() == "translation_unit":
        # A launch that is a macro's argument can have its template's brackets taken for comparisons.
        for stray in root.find_all(kind="parenthesized_expression", regex=rf"^\({cuda.LAUNCH_MARK},"):
            nodes.append(next((outer for outer in stray.ancestors() if outer.kind().endswith("statement")), stray))
    return nodes


def _lines(node: SgNode, before: int) -> range:
    span = node.range()
    return range(before + span.start.line + 1, before + span.end.line + 2)
