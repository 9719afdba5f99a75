"""What counts as a secret: a value under a name that says so, a password in an address, or a well-known token.

A compiler's users have Passes, tokens and keys of the harmless kind, and masking those would damage evidence. So both
the name and the value must fit. `status` comes through here, so no expression is compiled until a text has a hint.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import Any

HIDDEN = "***"

# Group 1 is the secret. Each begins with fixed text, which is what makes the search of a long log quick.
SHAPES = (
    r"://[^\s/:@\"'<>]{0,200}:([^\s/\"'<>]{1,500})@(?=[\w\[])",
    r"://([\w-]{20,500})@(?=\w)",
    r"(hf_(?<!\whf_)[A-Za-z0-9]{30,200})(?!\w)",
    r"(gh(?<!\wgh)[pousr]_[A-Za-z0-9]{30,200})(?!\w)",
    r"(github_pat_\w{30,200})",
    r"(glpat-[\w-]{20,200})",
)
_SCHEME = r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})"
_NAMED = r"""(?<![\w.-])(?:([\w.-]+)["']?[ \t]*[=:][ \t]*|(--[\w-]+)[ \t]+(?!-))"""
_VALUE = r""""([^"]*)"|'([^']*)'|(?:(?:Bearer|Basic|token) +)?([^\s"';&|]+)"""

_PASSWORDS = ("password", "passwd", "passphrase")
_ENDINGS = (*_PASSWORDS, "token", "secret", "secrets", "credential", "credentials", "cookie", "apikey", "accesskey")
_WORDS = {"auth", "authorization", "pwd", "pat", "ak", "sk", "sshpass"}
_BEFORE_KEY = {"api", "access", "private", "signing", "license", "encryption", "master", "ssh", "deploy", "account"}
_BEFORE_PASS = {"db", "database", "mysql", "pg", "redis", "smtp", "mail", "ftp", "proxy", "admin", "user", "registry"}
_HARMLESS = {
    *((word, "token") for word in ("eos", "bos", "pad", "unk", "sep", "cls", "mask", "stop", "start", "end", "per")),
    *((word, "key") for word in ("public", "cache", "sort", "gpg", "tiling")),
}
_ABOUT = {"file", "path", "dir", "name", "id", "url", "type", "mode", "method", "sock", "env", "user", "username"}
_ABOUT |= {"host", "provider", "region", "project", "pattern", "format", "limit", "size", "count", "length"}
_SWITCHES = {"true", "false", "none", "null", "auto", "enabled", "disabled", "required", "optional", "default"}
_HINTS = (*_ENDINGS, *_WORDS - {"pat", "ak", "sk"}, "key", "_pass", "-pass", "_pat", "-pat", "_ak", "_sk", "-ak", "-sk")
_TEXT_HINTS = (*_HINTS, "@", "bearer ", "basic ", "hf_", "gh", "glpat-")

Swap = Callable[[str], str]


@functools.cache
def _kind(name: str) -> str | None:
    """password, token, or key for a name that is as often harmless."""
    if not any(hint in f"_{name.lower().replace('.', '_')}" for hint in _HINTS):
        return None
    spaced = "".join(f" {b}" if a.islower() and b.isupper() else b for a, b in zip(f" {name}", name, strict=False))
    words = "".join(char if char.isalpha() else " " for char in spaced).lower().split()
    if name == "PWD" or not words or words[-1] in _ABOUT or tuple(words[-2:]) in _HARMLESS:
        return None
    if any(word.endswith(_PASSWORDS) for word in words) or (words[-1] == "pass" and _BEFORE_PASS.intersection(words)):
        return "password"
    if any(word.endswith(_ENDINGS) or word in _WORDS for word in words):
        return "token"
    return None if "key" not in words else "token" if _BEFORE_KEY.intersection(words) else "key"


def is_secret(name: str, value: str) -> bool:
    kind = _kind(name)
    if not kind or len(value) < 4 or value.lower() in _SWITCHES or _stands_for_another(value) or _is_path(value):
        return False
    if kind == "key":
        return len(value) >= 20 and sum(map(str.isdigit, value)) >= 3 and not value.isdigit()
    return kind == "password" or not value.replace(".", "").isdigit() or len(value) >= 16


def is_distinct(secret: str) -> bool:
    """Whether it can be searched for anywhere. A short or plain word also occurs in honest output."""
    if secret.isalpha() and secret[1:].islower():
        return len(secret) >= 13
    return len(secret) >= 8 or (len(secret) >= 6 and secret.isalnum() and not secret.isalpha() and not secret.isdigit())


def _stands_for_another(value: str) -> bool:
    is_variable = value.startswith("$") and value[1:].isidentifier() and (value.isupper() or value.islower())
    return is_variable or any(mark in value for mark in (HIDDEN, "{{", "${", "$(", "`"))


def _is_path(value: str) -> bool:
    """A token in base64 may begin with a slash too, but it has no dot, and its first part is no folder."""
    if value.startswith("/"):
        return "." in value or os.path.lexists("/" + value.split("/")[1].replace("\0", ""))
    in_variable = value.startswith("$") and value[1:].partition("/")[0].isidentifier() and "/" in value
    by_form = value.startswith(("~/", "./", "../")) or value.endswith((".pem", ".key", ".json", ".txt"))
    return in_variable or by_form or ("/" in value and os.path.lexists(value))


def swap_in_text(text: str, swap: Swap, named: Callable[[str, str], bool] = is_secret) -> str:
    """The text with each secret that it shows by its place, as in `--token X` or `TOKEN=X`, put through `swap`."""
    lowered = text.lower()
    if named is is_secret and not any(hint in lowered for hint in _TEXT_HINTS):
        return text
    spans = [match.span(1) for shape in SHAPES for match in re.finditer(shape, text)]
    spans += [match.span(1) for match in re.finditer(_SCHEME, text) if is_distinct(match[1])]
    spans = [(start, end) for start, end in spans if not _stands_for_another(text[start:end])]
    for name in re.finditer(_NAMED, text):
        if (named is not is_secret or _kind(name[1] or name[2])) and (
            value := re.compile(_VALUE).match(text, name.end())
        ):
            group = value.lastindex or 0
            spans += [value.span(group)] if named(name[1] or name[2], value[group]) else []
    pieces, done = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > done:
            pieces += [text[done:start], swap(text[max(start, done) : end])]
            done = end
    return "".join([*pieces, text[done:]])


def swap_in(value: Any, swap: Swap, name: str = "") -> Any:
    """Likewise for settings, variables or a command's words, however they are nested."""
    if isinstance(value, str):
        return swap(value) if is_secret(name, value) else swap_in_text(value, swap)
    if isinstance(value, dict):
        return {key: swap_in(item, swap, str(key) if _kind(str(key)) else name) for key, item in value.items()}
    if isinstance(value, list):
        return [
            swap_in(item, swap, before if _is_option(before) and not _is_option(item) else name)
            for before, item in zip(["", *value], value, strict=False)
        ]
    return value


def _is_option(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("--") and "=" not in word


def secrets_in(value: Any) -> set[str]:
    found: set[str] = set()

    def note(secret: str) -> str:
        found.add(secret)
        if ":" in secret or " " in secret:  # such as a whole address, whose password may be printed alone
            swap_in_text(secret, lambda part: part if part == secret else note(part))
        return secret

    swap_in(value, note)
    return found
