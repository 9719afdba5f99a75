"""Globs as they are written in .gitignore, without `!`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from passgate.errors import InputError

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"(\*\*+/|\*+|\?|\[[!^]?[^][/]+\])")


def _wildcard(token: str) -> str:
    if not token.startswith("["):
        return _WILDCARDS[re.sub(r"\*{3,}", "**", token)]
    negated = token[1] in "!^" and len(token) > 3
    members = "-".join(map(re.escape, token[1 + negated : -1].split("-")))
    return f"(?!/)[{'^' * negated}{members}]"


def _translate(glob: str) -> str:
    """A slash inside anchors the glob at the root, and a folder stands for all below it."""
    if glob in (".", "./"):
        return "^"
    glob = glob.removeprefix(".") if glob.startswith("./") else glob
    start = "^" if "/" in glob.rstrip("/") else "(?:^|/)"
    parts = _TOKEN.split(glob.strip("/"))
    body = "".join(_wildcard(part) if odd % 2 else re.escape(part) for odd, part in enumerate(parts))
    return start + body + ("/" if glob.endswith("/") else r"(?:/|\Z)")


def matcher(globs: Iterable[str]) -> re.Pattern[str]:
    """A pattern whose `search` tells whether a relative path matches any of the globs."""
    globs = list(globs)
    try:
        return re.compile("|".join(map(_translate, globs)) or "(?!)", re.DOTALL)
    except re.error as error:
        raise InputError(f"one of the globs {', '.join(globs)} has a {error.msg}. Mend it.") from error
