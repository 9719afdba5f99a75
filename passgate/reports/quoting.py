"""Putting a user's Markdown into a report. Code, emphasis, lists and tables survive; all else becomes plain text."""

from __future__ import annotations

import re
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from passgate._util.templating import cell, code

_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable("table").disable("reference")
# Links and images are left unparsed, so their text is all there to be escaped.
_PARSER.disable(["link", "image", "autolink"])
_ONLY_CODE = MarkdownIt("zero").enable("backticks")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|#(?!\w)")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=]))")
_BREAK_IN_CHINESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\n(?=[\u3000-\u9fff\uff00-\uffef])")


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing inside it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def span(text: object) -> str:
    """A code span outside a table, where an escaped bar would show its backslash."""
    return code(text).replace(r"\|", "|")


def _inline(node: SyntaxTreeNode, in_table: bool) -> str:
    match node.type:
        case "text":
            return _MARKUP.sub(r"\\\g<0>", node.content)
        case "code_inline":
            return code(node.content) if in_table else span(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
    mark = {"strong": "**", "em": "*"}.get(node.type, "")
    return mark + "".join(_inline(child, in_table) for child in node.children) + mark


def _line(node: SyntaxTreeNode, in_table: bool = False) -> str:
    text = " ".join(_BREAK_IN_CHINESE.sub("", _inline(node, in_table)).split())
    return _BLOCK_START.sub(r"\1\\", text)


def _table(node: SyntaxTreeNode) -> str:
    head, *rows = ([_line(cell, True) for cell in row.children] for part in node.children for row in part.children)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "paragraph" | "heading":
            return _line(node)
        case "fence" | "code_block":
            return fenced(node.content.rstrip("\n"), node.info if node.info.isalnum() else "")
        case "table":
            return _table(node)
        case "bullet_list" | "ordered_list":
            marks = (f"{item.info}. " if item.info else "- " for item in node.children)
            items = zip(marks, map(_block, node.children), strict=True)
            return "\n".join(mark + text.replace("\n", "\n" + " " * len(mark)) for mark, text in items)
    return "\n\n".join(filter(None, map(_block, node.children)))


def quote(markdown: str, label: str = "") -> str:
    """A block quotation, so that no line of it can pass for one of the report's own. `label` is our own Markdown."""
    tokens = _PARSER.parse(markdown)
    try:
        text, runs_on = _block(SyntaxTreeNode(tokens)), bool(tokens) and tokens[0].type == "paragraph_open"
    except RecursionError:  # the parser puts no limit on nested emphasis
        text, runs_on = fenced("\n".join(markdown.splitlines())), False
    if label:
        text = label + (" " if runs_on else "\n\n") + text
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def first_line(markdown: str, most: int = 60) -> str:
    """The opening words as plain text, for a heading or a table cell. A long one is cut after a sentence or a word."""
    inline = next((token for token in _PARSER.parse(markdown) if token.type == "inline"), None)
    parts = (child.content or " " * child.type.endswith("break") for child in (inline and inline.children) or [])
    text = "".join(parts).strip().rstrip(".。")
    if len(text) <= most:
        return text
    if whole := re.match(rf"(.{{{most // 2},{most}}})(?:\. |。)", text):
        return whole[1]
    words = text[:most].rpartition(" ")[0]
    return f"{words if len(words) >= most // 2 else text[: most - 1]}…"


def opening(markdown: str, most: int = 500) -> str:
    """The first paragraph, to keep the top of a report short."""
    pairs = pairwise(_PARSER.parse(markdown))
    first = next((text.content for mark, text in pairs if mark.type == "paragraph_open" and not mark.level), markdown)
    return first if len(first) <= most else cell(first_line(first, most))


def inline(text: str, in_table: bool = False) -> str:
    """A message, or a line of the writer's, as text in which only code spans survive."""
    return _line(SyntaxTreeNode(_ONLY_CODE.parseInline(text)), in_table)


FOR_TEMPLATES = (fenced, first_line, inline, opening, quote, span)
