"""A Markdown report as a comment on a pull request.

A comment differs from a file: relative links lead nowhere, each line break is kept, `@name` notifies somebody, `#123`
marks that issue, and it has a greatest length. A backslash stops neither kind of reference; only code does.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from markdown_it import MarkdownIt
from markdown_it.common.html_re import open_tag
from markdown_it.token import Token

from passgate.language import current, said, t
from passgate.reports.quoting import _BREAK_IN_CHINESE, fenced, inline

MOST_CHARACTERS = 65_536
LEAD_LINES = 20

_LINE_CHARACTERS = 700
_FOLD_LINES = 15
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_TARGET = r"\((?P<{}>[^\s()<>]{{1,1000}})(?: \"[^\"]{{0,300}}\")?\)"
_LABEL = r"\[(?P<{}>(?:\\.|[^\[\]\\]){{0,500}})\]"
_REFERENCE = (
    r"(?P<reference>(?:(?<![A-Za-z0-9])\\?@[A-Za-z0-9][A-Za-z0-9/-]*|\\?#[0-9]+(?![A-Za-z0-9])|\b(?i:GH)-[0-9]+)"
    r"(?:\\?[@#][A-Za-z0-9/-]+)*)"  # what follows at once would begin a word of its own after the code
)
_LEFT_ALONE = rf"<code>.{{0,500}}?</code>|{open_tag}|&#\w+;"
_INLINE = re.compile(
    rf"!{_LABEL.format('alt')}{_TARGET.format('source')}|{_LABEL.format('label')}{_TARGET.format('target')}"
    rf"|{_REFERENCE}|\\.|(?P<ticks>`+)(?!`).*?(?<!`)(?P=ticks)(?!`)|`+|https?://[^\s<]+|{_LEFT_ALONE}"
)
_IN_HTML = re.compile(f"{_REFERENCE}|{_LEFT_ALONE}")
_HIDDEN = re.compile(r"\s*<!--(?:(?!-->).)*-->\s*", re.DOTALL)


@dataclass
class _Block:
    text: str
    code_lines: int = 0
    folds: int = 0
    """How many more `details` it opens than it closes."""


def lead_of(lead: Mapping[str, Any], warnings: Sequence[str], bundle: str) -> str:
    """At most LEAD_LINES lines, from a report's fact `lead`."""

    def line(text: str) -> str:
        own = " ".join(said(text, current()).split())
        return inline(own if len(own) <= _LINE_CHARACTERS else own[:_LINE_CHARACTERS] + "…")

    head, command = [f"### {line(lead['title'])}", ""], fenced(shlex.join(["passgate", "reproduce", bundle]), "sh")
    invitation = t("To measure it again in your own clone, with the bundle from `passgate export`:")
    foot = ["", invitation, *command.split("\n")] if lead.get("reproducible") else []
    room = LEAD_LINES - len(head) - len(foot) - 2  # two empty lines are added
    points = [t("- **{}:** {}", line(each["label"]), line(each["text"])) for each in lead.get("points", ())]
    points, room = points[: room - 2], room - len(points[: room - 2])
    shown = warnings if len(warnings) <= room else warnings[: room - 1]
    points += [t("- **{}:** {}", t("Warning"), line(each)) for each in shown]
    if more := len(warnings) - len(shown):
        points.append(t("- **{}:** {}", t("Warning"), t("{:,} more are in the report.", more)))
    return "\n".join([*head, *points, *foot]).rstrip()


def as_comment(markdown: str, base_url: str | None = None, lead: str = "") -> str:
    """`base_url` is where the report's folder can be fetched. Without it, links and pictures become their names.

    Under a `lead`, the report is folded.
    """
    rewriter = _Rewriter(base_url)
    top = [block.text for block in _blocks(lead, rewriter)]
    top += ["<details><summary>{}</summary>".format(t("The whole report"))] if lead else []
    blocks = _blocks(markdown, rewriter)
    remark = t("*Pictures and linked files are not part of this comment. `passgate page` shows them.*")
    footer = [remark] * rewriter.unlinked + ["</details>"] * bool(lead)
    room = MOST_CHARACTERS - sum(len(each) + 2 for each in (*top, *footer)) - 1
    return "\n\n".join([*top, *_fitted(blocks, room), *footer])


class _Rewriter:
    def __init__(self, base_url: str | None) -> None:
        self.base_url, self.unlinked = base_url, False

    def inline(self, text: str) -> str:
        return _INLINE.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        target = match["source"] or match["target"]
        if not target:
            return _defused(match)
        if re.match(r"[A-Za-z][\w+.-]*:|//|#", target):
            return match[0]
        label = match["alt"] if match["source"] else match["label"]
        if self.base_url:
            address = urljoin(self.base_url.rstrip("/") + "/", target)
            return f"{'!' * bool(match['source'])}[{label}]({address})"
        self.unlinked = True
        return t("\\[Picture: {}\\]", self.inline(label or target)) if match["source"] else self.inline(label)


def _defused(match: re.Match[str]) -> str:
    reference = match["reference"]
    return "<code>{}</code>".format(reference.replace("\\", "")) if reference else match[0]


def _blocks(markdown: str, rewriter: _Rewriter) -> list[_Block]:
    source = re.split(r"\r\n?|\n", markdown)
    tokens = _PARSER.parse(markdown)
    lines = _rewritten(source, tokens, rewriter)
    spans = [(token, token.map[0], token.map[1]) for token in tokens if token.level == 0 and token.map]
    blocks, end = [], 0
    for token, start, stop in spans:
        if between := "\n".join(source[end:start]).strip():  # links' definitions, which have no token
            blocks.append(_Block(between))
        text, end = "\n".join(line for line in lines[start:stop] if line is not None).rstrip(), stop
        if token.type in ("fence", "code_block"):
            count, info = token.content.count("\n"), token.info.strip()
            text = fenced(token.content.removesuffix("\n"), info if info.isalnum() else "")
            if count > _FOLD_LINES:
                label = "diff, " * (info == "diff") + t("{} lines", count)
                text = f"<details><summary>{label}</summary>\n\n{text}\n\n</details>"
            blocks.append(_Block(text, count))
        elif token.type != "html_block":
            blocks.append(_Block(text))
        elif not _HIDDEN.fullmatch(text):
            blocks.append(_Block(text, folds=text.count("<details") - text.count("</details>")))
    return blocks + [_Block(rest) for rest in ["\n".join(source[end:]).strip()] if rest]


def _rewritten(source: list[str], tokens: list[Token], rewriter: _Rewriter) -> list[str | None]:
    """Line for line; None where a line was joined to the one before."""
    lines: list[str | None] = list(source)
    for index, token in enumerate(tokens):
        start, stop = token.map or (0, 0)
        if token.type == "tr_open":
            lines[start] = rewriter.inline(source[start])
        elif token.type == "html_block":
            lines[start:stop] = [_IN_HTML.sub(_defused, line) for line in source[start:stop]]
        elif token.type == "inline" and tokens[index - 1].type not in ("th_open", "td_open") and token.content:
            first = token.content.partition("\n")[0].strip()
            margin = source[start][: source[start].rfind(first)]
            text = re.sub(r"(?: {2}|(?<!\\)\\)\n", "<br>", token.content)
            text = " ".join(line.strip() for line in _BREAK_IN_CHINESE.sub("", text).split("\n"))
            lines[start:stop] = [margin + rewriter.inline(text), *[None] * (stop - start - 1)]
    return lines


def _fitted(blocks: list[_Block], room: int) -> list[str]:
    """Long code goes first, the longest first; then the end."""
    size = sum(len(block.text) + 2 for block in blocks)
    for block in sorted(blocks, key=lambda each: -len(each.text)):
        dropped = t("*{} lines are left out here, to fit a comment.*", block.code_lines)
        if size > room and block.code_lines and len(block.text) > 10 * len(dropped):
            size, block.text = size - len(block.text) + len(dropped), dropped
    if size <= room:
        return [block.text for block in blocks]
    cut = t("*The report is cut here, to fit a comment. `passgate report` prints the whole.*")
    kept, folds, room, closing = [], 0, room - len(cut), "</details>"
    for block in blocks:
        spare = room - max(0, folds + max(0, block.folds)) * (len(closing) + 2) - 2
        if len(block.text) > spare:
            if not block.code_lines and not block.folds:  # a long table or list keeps its first rows
                kept.append(block.text[: max(0, spare)].rpartition("\n")[0])
            break
        kept.append(block.text)
        room, folds = room - len(block.text) - 2, folds + block.folds
    return [*filter(None, kept), *[closing] * folds, cut]
