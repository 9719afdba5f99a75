"""A written report as a reader's Markdown parser sees it: headings, links, and the figures in its marked blocks."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from decimal import Decimal
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_MARK = re.compile(r"<!-- check: (.+?) -->")
_FIGURE = re.compile(r"([-+]?\d+(?:,\d{3})*(?:\.\d+)?)(?: ?(us|ms|s|MB|%)(?![A-Za-z]))?")
_SCALES = {"us": "1", "ms": "1e3", "s": "1e6", "MB": "1e6", "%": "0.01", "": "1"}


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal
    """In microseconds, bytes, or as a fraction."""
    rounding: float
    """The most by which printing can have moved it."""

    def shows(self, truth: float, slack: float = 0.0) -> bool:
        return abs(float(self.value) - truth) <= self.rounding * 1.001 + slack


@dataclass(frozen=True)
class Row:
    label: str
    """A table row's first cell, or all of a paragraph."""
    figures: list[Figure]


@dataclass
class Reading:
    sections: list[tuple[str, bool]] = field(default_factory=list)
    """Each second-level heading, and whether anything stands under it."""
    links: list[str] = field(default_factory=list)
    blocks: list[tuple[str, list[Row]]] = field(default_factory=list)
    """The table or paragraph after each `<!-- check: NAME -->`."""


def _text(node: SyntaxTreeNode, kinds: tuple[str, ...] = ("text", "code_inline")) -> str:
    return "".join(each.content if each.type in kinds else " " * (each.type == "softbreak") for each in node.walk())


def _figures(node: SyntaxTreeNode) -> list[Figure]:
    """Names are set as code, so their digits are not taken for figures."""
    figures = []
    for found in _FIGURE.finditer(_text(node, ("text",))):
        number, unit = Decimal(found[1].replace(",", "")), found[2] or ""
        scale = Decimal(_SCALES[unit])
        last_digit = int(number.as_tuple().exponent)
        if unit.endswith("s"):  # times have three significant digits, and drop their trailing zeros
            last_digit = min(last_digit, number.adjusted() - 2)
        figures.append(Figure(found[0], number * scale, float(scale.scaleb(last_digit)) / 2))
    return figures


def _rows(node: SyntaxTreeNode) -> list[Row]:
    if node.type != "table":
        return [Row(_text(node), _figures(node))]
    rows = (row.children for part in node.children if part.type == "tbody" for row in part.children)
    return [Row(_text(cells[0]), [figure for cell in cells[1:] for figure in _figures(cell)]) for cells in rows]


def read(markdown: str) -> Reading:
    tree = SyntaxTreeNode(MarkdownIt("commonmark", {"maxNesting": 200}).enable("table").parse(markdown))
    page = Reading()
    for node in tree.walk(include_self=False):
        if node.type in ("link", "image"):
            page.links.append(unquote(str(node.attrs.get("href", node.attrs.get("src")))))
        elif node.type == "heading" and node.tag == "h2":
            following = node.next_sibling
            page.sections.append((_text(node), following is not None and following.tag != "h2"))
        elif node.type == "html_block" and (mark := _MARK.match(node.content)) and node.next_sibling:
            page.blocks.append((mark[1], _rows(node.next_sibling)))
    return page
