"""A journal entry's messages in the other language, so that a run reads as well in one that it was not made in."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate import language
from passgate.language import Text

KEY = "translations"


def _texts(value: Any, path: list[str | int]) -> Iterator[tuple[list[str | int], Text]]:
    if isinstance(value, Text):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(key, str):
                yield from _texts(item, [*path, key])
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _texts(item, [*path, index])


def added(entry: dict[str, Any]) -> dict[str, Any]:
    other = "en" if language.current() == "zh" else "zh"
    texts = [[path, said] for path, text in _texts(entry, []) if (said := text.say(other)) != text]
    return entry | {KEY: {"language": other, "texts": texts}} if texts else entry


def applied(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry itself, with a `Text` in place of each message that has a translation."""
    kept = entry.pop(KEY, None)
    for (*parents, last), translation in kept["texts"] if kept else ():
        holder = entry
        for key in parents:
            holder = holder[key]
        both = dict.fromkeys(language.LANGUAGES, holder[last]) | {kept["language"]: translation}
        holder[last] = Text(both.__getitem__)
    return entry


def save_result(path: Path, data: dict[str, Any]) -> None:
    """With its messages in both languages, since a report may be written in the other."""
    path.write_text(json.dumps(added(data), indent=1))


def load_result(path: Path) -> dict[str, Any]:
    return applied(json.loads(path.read_bytes()))
