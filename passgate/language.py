"""What passgate says to a person, in English or Chinese.

A message is written in English where it arises, as `t("{} is not found.", name)`. The catalogue has its Chinese, by
its English. The catalogue is JSON because `status` must load it: YAML or TOML would take twenty times as long.
"""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from passgate._util.resources import shipped

LANGUAGES = ("en", "zh")
VARIABLE = "PASSGATE_LANGUAGE"

_SETTING = re.compile(rb"""(?im)^(?:\xef\xbb\xbf)?language *: *["']?zh\b""")
_language: str | None = None


def current() -> str:
    return _language or choose()


def choose(setting: object = None) -> str:
    """Settle the language: the variable's, else a run's setting, else that of the nearest `passgate.yaml`."""
    global _language
    wanted = os.environ.get(VARIABLE) or setting or _of_settings_file()
    _language = "zh" if str(wanted).lower().startswith("zh") else "en"
    return _language


def _of_settings_file() -> str:
    """Every command asks this, so the file is searched and not parsed. What is wrong with it is said elsewhere."""
    with suppress(OSError):
        for folder in (here := Path.cwd(), *here.parents):
            if (file := folder / "passgate.yaml").is_file():
                with file.open("rb") as stream:
                    return "zh" if _SETTING.search(stream.read(1 << 20)) else "en"
            if (folder / ".git").exists():
                break
    return "en"


@contextmanager
def speaking(language: str) -> Iterator[None]:
    global _language
    before, _language = _language, language
    try:
        yield
    finally:
        _language = before


@functools.cache
def catalogue() -> dict[str, str]:
    pairs: dict[str, str] = json.loads(shipped("config", "messages.zh.json").read_bytes())
    return pairs


class Text(str):
    """A message in today's language that can still be said in the other. The journal keeps both, for later readers.

    `t`, `+`, `joined` and `mapped` keep that ability. An f-string or a method of `str` gives plain text.
    """

    say: Callable[[str], str]

    def __new__(cls, say: Callable[[str], str]) -> Self:
        text = super().__new__(cls, say(current()))
        text.say = say
        return text

    def __add__(self, other: str) -> str:
        if type(other) not in (str, Text):  # such as Markup, which escapes what it is added to
            return NotImplemented
        return joined([self, other], "")

    def __radd__(self, other: str) -> str:
        return joined([other, self], "")

    def __str__(self) -> str:
        return self

    def __deepcopy__(self, _: object) -> Text:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, ("".join(self),)


def said(text: str, language: str) -> str:
    return text.say(language) if isinstance(text, Text) else text


def translated(english: str) -> str:
    """Text from a file, such as a step's title. It stays as it is if it is a user's own. Braces mean nothing here."""
    if isinstance(english, Text) or not english:
        return english
    return Text(lambda language: english if language == "en" else catalogue().get(english, english))


class _Count:
    def __init__(self, number: float) -> None:
        self.number = number

    def __format__(self, spec: str) -> str:
        number = self.number
        return spec.split("|")[bool(number != 1)].replace("#", f"{number:,}") if "|" in spec else format(number, spec)


def t(english: str, /, *values: Any, **named: Any) -> str:
    """A message, with values in its braces as for `str.format`. `{:# test|# tests}` gives "1 test" or "1,200 tests"."""

    def say(language: str) -> str:
        def ready(value: Any) -> Any:
            if isinstance(value, Text | Exception):
                return said(str(value), language)
            return _Count(value) if "|" in english and hasattr(value, "__float__") else value

        pattern = english if language == "en" else catalogue().get(english, english)
        return pattern.format(*map(ready, values), **{name: ready(value) for name, value in named.items()})

    return Text(say)


def phrase(english: str) -> str:
    """Marks a constant for the catalogue. A module is imported before the language is known, so `t` takes it later."""
    return english


def mapped(text: str, change: Callable[[str], str]) -> str:
    return Text(lambda language: change(said(text, language))) if isinstance(text, Text) else change(text)


def joined(parts: Iterable[str], english: str, chinese: str | None = None) -> str:
    kept, separators = list(parts), {"en": english, "zh": english if chinese is None else chinese}
    return Text(lambda language: separators[language].join(said(part, language) for part in kept))


def listed(items: Iterable[object]) -> str:
    return joined(map(str, items), ", ", "、")


def some(names: list[str], most: int = 5) -> str:
    """A list in a sentence, cut short."""
    shown = listed(names[:most])
    return t("{} and {:,} more", shown, len(names) - most) if len(names) > most else shown


def clauses(parts: Iterable[str]) -> str:
    """One sentence's parts, less the empty ones."""
    return joined(filter(None, parts), "; ", "；")


def sentences(parts: Iterable[str]) -> str:
    """A paragraph, less its empty sentences. Chinese has no space after its full stop."""
    spaced = joined(filter(None, parts), " ")
    return mapped(spaced, lambda text: re.sub("(?<=[。？！：；]) ", "", text))
