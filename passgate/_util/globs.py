"""Globs as they are written in .gitignore, without `!`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from passgate.errors import InputError
from passgate.language import listed, t

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"((?:\*\*+/)++|\*+|\?|\[[!^]?[^][/]+\])")


def _wildcard(token: str) -> str:
    if not token.startswith("["):
        return _WILDCARDS["**/" if token.endswith("/") else token[:2]]
    negated = token[1] in "!^" and len(token) > 3
    members = "-".join(map(re.escape, token[1 + negated : -1].split("-")))
    return f"(?!/)[{'^' * negated}{members}]"


def _translate(glob: str) -> str:
    """A slash inside anchors the glob at the root, and a folder stands for all below it."""
    if glob in (".", "./"):
        return "^"
    glob = glob.removeprefix(".") if glob.startswith("./") else glob
    start = "^" if "/" in glob.rstrip("/") else "(?:^|/)"
    body, star = "", None
    for index, part in enumerate(_TOKEN.split(glob.strip("/"))):
        if part == "*" and star is not None:
            # Between two stars the first match will do, and trying the others takes exponential time.
            body = f"{body[:star]}(?>[^/]*?{body[star:].removeprefix('[^/]*')})"
        if part.startswith("*"):
            star = len(body) if part == "*" else None
        body += _wildcard(part) if index % 2 else re.escape(part)
    return start + body + ("/" if glob.endswith("/") else r"(?:/|\Z)")


def matcher(globs: Iterable[str]) -> re.Pattern[str]:
    """A pattern whose `search` tells whether a relative path matches any of the globs."""
    globs = list(globs)
    try:
        return re.compile("|".join(map(_translate, globs)) or "(?!)", re.DOTALL)
    except re.error as error:
        raise InputError(t("one of the globs {} has a {}. Fix it.", listed(globs), error.msg)) from error
