"""Fills the templates that ship with passgate, keeping users' text as text."""

from __future__ import annotations

import functools
import re

import jinja2

from passgate._util.resources import shipped
from passgate.language import Text, current, listed, mapped, sentences, t, translated

# XML forbids these even as character references, and UTF-8 cannot hold a lone surrogate.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# An underscore inside a word is no markup, and escaping it would stop grep from finding a name in the report.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#(?=#*(?:\s|$))")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=]+(?:\s|$)))")


def writable(value: object) -> str:
    """The value as text that any XML or UTF-8 file can hold."""
    return _UNWRITABLE.sub("\ufffd", str(value))


def _one_line(value: object) -> str:
    return writable(" ".join(str(value).split()))


def cell(value: object) -> str:
    """Text that stays text in a Markdown table cell or line."""
    return mapped(str(value), lambda text: _BLOCK_START.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", _one_line(text))))


def code(value: object) -> str:
    """A Markdown code span. A bar is escaped, since a table splits its cells before it looks for spans."""
    return mapped(str(value), lambda text: _span(_one_line(text).replace("|", r"\|")))


def _span(text: str) -> str:
    if not text:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " if "`" in (text[0], text[-1]) else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def in_language(fact: object) -> object:
    """A stored run may hold a fact once for each language, where today's hold `Text`."""
    return fact[current()] if isinstance(fact, dict) else fact


@functools.cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("templates")),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["svg.j2", "html.j2"]),
        finalize=lambda value: value.say(current()) if isinstance(value, Text) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters.update(cell=cell, code=code, translated=translated, listed=listed, sentences=sentences)
    made.globals.update(t=t, in_language=in_language)
    return made


def render(name: str, /, **values: object) -> str:
    """Fill `templates/<name>`. A value that the template uses and the caller left out is an error."""
    return writable(environment().get_template(name).render(values))
