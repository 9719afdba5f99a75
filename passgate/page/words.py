"""The page's two languages. Both are written into it, and its style sheet hides one."""

from __future__ import annotations

import functools
import json
import re
from datetime import UTC, datetime

import yaml
from markupsafe import Markup, escape

from passgate._util.resources import shipped
from passgate.page import limits

LANGUAGES = ("en", "zh")


def both(english: str, chinese: str, *values: object) -> Markup:
    """Our own wording, with users' text as values for its `{}`."""
    return _pair(escape(english).format(*values), escape(chinese).format(*values))


def _pair(english: str, chinese: str) -> Markup:
    return Markup('<span lang="en">{}</span><span lang="zh">{}</span>').format(english, chinese)


@functools.cache
def chinese_titles() -> dict[str, str]:
    return dict(yaml.safe_load(shipped("templates", "page", "titles.yaml").read_bytes()))


def title(english: str) -> Markup:
    """A flow's description, a step's title or its reason to be skipped. One that a user wrote is not translated."""
    chinese = chinese_titles().get(english)
    return _pair(prose(english), prose(chinese)) if chinese else prose(limits.clip(english, 300))


def prose(text: str) -> Markup:
    """A message, with what it quotes in backticks as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def value(data: object) -> str:
    """A fact or a setting."""
    return limits.clip(data if isinstance(data, str) and data else json.dumps(data, ensure_ascii=False), 600)
