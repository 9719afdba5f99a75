"""The matches in one file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ast_grep_py import SgNode, SgRoot

from passgate.analysis.twins import cuda, syntax
from passgate.analysis.twins.languages import C_LIKE

_CODE_WIDTH = 160


@dataclass(frozen=True, eq=False)
class Site:
    path: str
    lines: range
    code: str
    function: syntax.Function
    is_definition: bool
    tokens: tuple[str, ...]
    wrapping: int
    guards: frozenset[tuple[str, ...]]


class Parsed:
    def __init__(self, path: str, text: str, language: str, wanted: Callable[[str], bool]) -> None:
        """Only the macros whose text is `wanted` are parsed."""
        self._path, self._lines = path, text.split("\n")
        units = [(0, text)]
        if language in C_LIKE:
            units += [(before, macro) for before, macro in cuda.macros(text) if wanted(macro)]
            units = [(before, cuda.as_cpp(unit)) for before, unit in units]
        self._roots = [(before, SgRoot(unit, language).root()) for before, unit in units]

    def sites(self, find: Callable[[SgNode], list[SgNode]]) -> Iterator[Site]:
        for before, root in self._roots:
            for node in find(root):
                lines = _lines(node, before)
                code = " ".join(" ".join(self._lines[lines.start - 1 : lines.stop - 1][:8]).split())
                if is_definition := syntax.is_function(node):
                    code = self._lines[lines.start - 1].strip()
                yield Site(
                    self._path,
                    lines,
                    code if len(code) <= _CODE_WIDTH else code[: _CODE_WIDTH - 1] + "…",
                    syntax.function_around(node),
                    is_definition,
                    syntax.tokens(node),
                    syntax.wrapping(node),
                    syntax.guards(node),
                )

    def unreadable(self, literal: Sequence[str], found: Sequence[Site]) -> int | None:
        """The first line of a stretch that does not parse and may hide a match."""
        words = {cuda.LAUNCH_MARK if word == "<<<" else word for word in literal}
        for before, root in self._roots if words else ():
            for node in root.find_all(kind="ERROR"):
                lines = _lines(node, before)
                seen = any(site.lines.start < lines.stop and lines.start < site.lines.stop for site in found)
                if not seen and all(word in node.text() for word in words) and words <= set(syntax.tokens(node)):
                    return lines.start
        return None


def _lines(node: SgNode, before: int) -> range:
    span = node.range()
    return range(before + span.start.line + 1, before + span.end.line + 2)
