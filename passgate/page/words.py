"""The page's two languages. Both are written into it, and its style sheet hides one."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import jinja2
from markupsafe import Markup, escape

from passgate._util import templating
from passgate.language import LANGUAGES, Text, mapped, said
from passgate.page import limits


def both(text: str, html: Callable[[str], Markup] = escape) -> Markup:
    """A message in each language. A user's own text stands once."""
    english, chinese = (html(said(text, language)) for language in LANGUAGES)
    pair = Markup('<span lang="en">{}</span><span lang="zh">{}</span>')
    return english if english == chinese else pair.format(english, chinese)


@functools.cache
def _environment() -> jinja2.Environment:
    return templating.environment().overlay(finalize=lambda value: both(value) if isinstance(value, Text) else value)


def render(name: str, /, **values: object) -> str:
    """Fill a template, in which every message that is printed comes out in both languages."""
    return templating.writable(_environment().get_template(name).render(values))


def prose(text: str) -> Markup:
    """A message, with what it quotes in backticks as code."""
    return both(text, lambda each: Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(each)))))


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def value(data: object) -> str:
    """A fact or a setting."""
    if isinstance(data, str) and data:
        return mapped(data, lambda text: limits.clip(text, 600))
    return Text(lambda language: limits.clip(json.dumps(_in(language, data), ensure_ascii=False), 600))


def _in(language: str, data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _in(language, item) for key, item in data.items()}
    return [_in(language, item) for item in data] if isinstance(data, list) else said(data, language)
