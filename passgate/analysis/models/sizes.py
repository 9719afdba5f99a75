"""Amounts of memory as people write them, and the arithmetic behind a figure."""

from __future__ import annotations

import re

from passgate.language import t, translated

_SIZE = re.compile(r"(\d{1,18}(?:\.\d{1,9})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(text: str) -> int | None:
    """Bytes, from `512 KiB`, `1.5GB` or `4096`; None for anything else, and for nothing at all."""
    if not (match := _SIZE.fullmatch(text.strip())):
        return None
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return round(float(number) * (1024 if binary else 1000) ** power) or None


def size(count: int | None) -> str:
    if count is None:
        return t("unknown")
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >> power:
            return f"{count / (1 << power):.4g} {unit}"
    return f"{count} B"


def working(english: str, *values: object) -> str:
    """A line of arithmetic. Each node has several and no report shows them, so they keep only today's language."""
    return translated(english).format(*values)
