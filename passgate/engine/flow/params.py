"""Parameters' types: from what a user typed to a checked value."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Callable
from typing import Any

from passgate.engine.definition import Param
from passgate.errors import near_miss
from passgate.language import listed, phrase, t

FILE_NAME = "passgate.yaml"
COMMON = {
    "generated": Param("list", [], phrase("Globs of files that steps write into the repository; they are not source.")),
    "source": Param("list", [], phrase("Globs that narrow the source; empty means every file.")),
}
"""Every flow has these."""

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def _text(value: Any) -> str:
    if isinstance(value, list | dict) or "\0" in str(value):
        raise ValueError
    return str(value)


def _number(value: Any) -> float:
    typed = _text(value).strip()
    number = float(typed[:-1]) / 100 if typed.endswith("%") else float(typed)
    if not math.isfinite(number):
        raise ValueError
    return number


def _integer(value: Any) -> int:
    typed = _text(value).strip()
    number = int(typed.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", typed) else typed)
    if abs(number) > sys.float_info.max:
        raise ValueError
    return number


def _duration(value: Any) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+) *([a-z]*)", _text(value).strip().lower())
    if not match or not 0 < float(match[1]) < 1e12:
        raise ValueError
    return float(match[1]) * _SECONDS[match[2]]


def _list(value: Any) -> list[str]:
    """A YAML list, or one line of words as a shell would split it."""
    if isinstance(value, list):
        return [_text(item) for item in value]
    line = _text(value).strip()
    if line.startswith("[") and line.endswith("]"):  # a YAML list, typed after --set
        return [item.strip().strip("\"'") for item in line[1:-1].split(",") if item.strip()]
    return shlex.split(re.sub(r"\{\{\s*([\w.]+)\s*\}\}", r"{{\1}}", line))  # {{ size }} is one word


def _command(value: Any) -> str | list[str]:
    """After --set, a list comes as JSON text. The shell's own `[` is followed by a space."""
    if isinstance(value, str) and value.startswith('["'):
        value = json.loads(value)
    return _list(value) if isinstance(value, list) else _text(value)


def _path(value: Any) -> str:
    return os.path.expanduser(_text(value))  # noqa: PTH111 (pathlib would normalise it, and fail on an unknown user)


def _integers(value: Any) -> list[int]:
    words = value if isinstance(value, list) else re.findall(r"[^][,\s]+", _text(value))
    if any(re.match(r"0\d", _text(word)) for word in words):  # 10,000 was taken for two numbers
        raise ValueError
    if isinstance(value, str) and re.search(r"\d,\d{3}\b", value) and re.search(r"\d,?\s+\d", value):  # 1,500 2,500
        raise ValueError
    if isinstance(value, str) and re.fullmatch(r"(?:\d\d?,\d{3}(?:,|$))+", value.strip("[] ")):  # 1,500,2,500
        raise ValueError
    return [_integer(word) for word in words]


def _map(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        value = dict(word.split("=", 1) for word in _list(value))
    return {_text(key): _text(item) for key, item in value.items()}


TYPES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "text": (_text, phrase("text")),
    "int": (_integer, phrase("a whole number")),
    "float": (_number, phrase("a number, with a point for decimals")),
    "bool": (lambda value: _BOOLEANS[_text(value).strip().lower()], phrase("true or false")),
    "duration": (_duration, phrase("a time above zero, such as 300, 90s, 5m or 2h")),
    "path": (_path, phrase("a path")),
    "paths": (lambda value: [_path(item) for item in _list(value)], phrase("a list of paths")),
    "list": (_list, phrase("a list")),
    "ints": (_integers, phrase("a list of whole numbers with no thousands separators, such as '10, 100, 1500'")),
    "map": (_map, phrase("a mapping of names to text, or A=1 B=2")),
    "command": (_command, phrase("a shell line or an argv list")),
}


def coerce(param: Param, value: Any) -> Any:
    """The typed value. The ValueError's text completes the sentence "'key' ..."."""
    convert, wanted = TYPES[param.type]
    try:
        result = convert(value)
    except (ValueError, KeyError):
        shown = t("a list") if isinstance(value, list) else t("a mapping") if isinstance(value, dict) else f"'{value}'"
        raise ValueError(t("must be {}, not {}.", t(wanted), shown)) from None
    if param.choices:
        by_lower = {choice.lower(): choice for choice in param.choices}
        if str(result).lower() not in by_lower:
            raise ValueError(t("must be one of {}.", listed(param.choices)) + near_miss(str(result), param.choices))
        return convert(by_lower[str(result).lower()])
    for number in result if isinstance(result, list) else [result]:
        if param.min is not None and number < param.min:
            raise ValueError(t("must be at least {:g}, not {:g}.", param.min, number))
        if param.max is not None and number > param.max:
            raise ValueError(t("must be at most {:g}, not {:g}.", param.max, number))
    return result


def paths_of(param: Param, value: Any) -> list[str]:
    """The files that a value names."""
    if not value or param.type not in ("path", "paths"):
        return []
    return [value] if param.type == "path" else list(value)


def variable(key: str) -> str:
    """The environment variable in which a shell command gets this parameter."""
    return "PASSGATE_" + re.sub(r"\W", "_", key).upper()


def as_variable(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, list):
        return "\n".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
