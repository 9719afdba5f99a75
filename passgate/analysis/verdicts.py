"""What the analyses that judge have in common."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, is_dataclass
from pathlib import PurePath
from typing import Any, Literal, Protocol

Verdict = Literal["pass", "warning", "fail", "inconclusive"]


class Judged(Protocol):
    @property
    def verdict(self) -> str: ...


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    summary: str
    reasons: list[str]
    advice: list[str]


def plain(value: Any) -> Any:
    """A result as strict JSON, which has no numbers for infinity and NaN."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PurePath) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return plain(value.item()) if hasattr(value, "item") else value  # a numpy scalar
