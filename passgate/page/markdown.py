"""Markdown as HTML that can neither run nor fetch anything, whoever wrote it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FOLD = re.compile(r"<details(?: open)?>|</details>|<summary>([^\n]{0,2000}?)</summary>")
_COMMENT = re.compile(r"<!--(?:(?!-->).)*-->\s*", re.DOTALL)
_PLAIN_TAGS = re.compile(r"<br ?/?>")
_CODE_TAGS = re.compile(r"&lt;(code|b)&gt;(.*?)&lt;/\1&gt;")
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}


def diff_html(text: str) -> Markup:
    def line(each: str) -> Markup:
        kind = "file" if each.startswith(("+++ ", "--- ", "diff ", "index ")) else _DIFF_LINES.get(each[:1], "")
        return Markup('<span class="{}">{}\n</span>').format(kind, each) if kind else escape(each + "\n")

    return Markup('<pre class="diff"><code>{}</code></pre>').format(Markup().join(map(line, text.splitlines())))


def to_html(text: str, picture: Callable[[str, str], Markup], anchor: Callable[[str], str | None]) -> Markup:
    """`picture(path, alt)` gives what stands for an image; `anchor(path)` the id at which the page shows a file."""
    return Markup("".join(_blocks(_PARSER.parse(text), picture, anchor)))


def _blocks(
    tokens: list[Token], picture: Callable[[str, str], Markup], anchor: Callable[[str], str | None]
) -> Iterator[str]:
    folds: list[bool] = []
    for token in tokens:
        match token.type:
            case "inline":
                yield from _inline(token.children or [], picture, anchor)
            case "fence" if token.info.strip() == "diff":
                yield diff_html(token.content)
            case "fence" | "code_block":
                yield f"<pre><code>{escape(token.content)}</code></pre>"
            case "html_block" if _COMMENT.fullmatch(token.content.lstrip()):
                pass
            case "html_block":
                # Inside a list or a quotation, a fold could end where we do not see it, and then close one of ours.
                yield from _folds(token.content, folds) if token.level == 0 else [f"<p>{escape(token.content)}</p>"]
            case "table_open":
                yield '<div class="scroll"><table>'
            case "table_close":
                yield "</table></div>"
            case "th_open" | "td_open" if style := token.attrGet("style"):
                yield f'<{token.tag} class="{str(style).removeprefix("text-align:")}">'
            case "ordered_list_open":
                yield f'<ol start="{int(token.attrGet("start") or 1)}">'
            case _ if not token.hidden:
                yield _tag(token)
    yield "</details>" * len(folds)


def _tag(token: Token) -> str:
    """Without its attributes. The parser chooses the name."""
    return f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"


def _folds(html: str, folds: list[bool]) -> Iterator[str]:
    """`details` and `summary` work. All other HTML is shown as it was typed."""
    end = 0
    for match in _FOLD.finditer(html):
        yield escape(html[end : match.start()])
        end = match.end()
        if match[0].startswith("<details"):
            folds.append(True)
            yield match[0]
        elif not folds:
            yield escape(match[0])
        elif match[1] is None:
            folds.pop()
            yield match[0]
        else:
            label = _CODE_TAGS.sub(r"<\1>\2</\1>", str(escape(Markup(match[1]).unescape())))
            yield f"<summary>{label}</summary>"
    yield escape(html[end:])


def _inline(
    tokens: list[Token], picture: Callable[[str, str], Markup], anchor: Callable[[str], str | None]
) -> Iterator[str]:
    closing = ""
    for index, token in enumerate(tokens):
        match token.type:
            case "code_inline":
                yield f"<code>{escape(token.content)}</code>"
            case "softbreak":
                yield "\n"
            case "image":
                alt = "".join(child.content for child in token.children or [])
                yield picture(unquote(str(token.attrGet("src"))), alt)
            case "link_open":
                target = unquote(str(token.attrGet("href")))
                if tokens[index + 1].type == "image":  # a click on a flame graph must zoom
                    closing = ""
                elif found := anchor(target):
                    closing = "</a>"
                    yield f'<a href="#{escape(found)}">'
                else:
                    said = tokens[index + 1].content
                    closing = "" if said and target.endswith(said) else f" <small>({escape(target)})</small>"
            case "link_close":
                yield closing
            case "html_inline" if _PLAIN_TAGS.fullmatch(token.content):
                yield "<br>"
            case "html_inline" if _COMMENT.fullmatch(token.content):
                pass
            case _:
                yield _tag(token) if token.tag else escape(token.content)
