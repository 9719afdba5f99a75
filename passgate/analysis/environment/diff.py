"""Reads recorded environments, and says how two differ."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from passgate.errors import InputError
from passgate.language import t

_LIKELIEST_FIRST = ("cann", "driver", "firmware", "operators", "env", "python", "package", "system")


@dataclass(frozen=True)
class Difference:
    key: str
    old: str | None  # None where that side lacks the key
    new: str | None


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[Difference]:
    """The Ascend stack comes first, so that a long list of packages does not bury it."""
    rank = {group: at for at, group in enumerate(_LIKELIEST_FIRST)}
    keys = sorted({*old, *new}, key=lambda key: (rank.get(key.partition(".")[0], len(rank)), key))
    return [Difference(key, old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)]


def variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment variables in a record, by their own names."""
    return {key.removeprefix("env."): value for key, value in environment.items() if key.startswith("env.")}


def read_environment(path: Path) -> dict[str, str]:
    way_on = t('Give a recorded environment: one JSON object such as {{"cann.version": "8.1.RC1"}}.')
    try:
        # Numbers stay as they were written: version 8.10 is not 8.1.
        data = json.loads(Path(path).read_text(encoding="utf-8-sig", errors="replace"), parse_float=str, parse_int=str)
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. {}", path, error.strerror, way_on)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(t("{} is not JSON in UTF-8: {}. {}", path, error, way_on)) from None
    if not isinstance(data, dict) or not data:
        raise InputError(t("{} holds no names with values. {}", path, way_on))
    for key, value in data.items():
        if not isinstance(value, str):
            raise InputError(t("{}: the value of '{}' is not text. {}", path, key, way_on))
    return data
