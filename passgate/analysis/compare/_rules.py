"""config/tolerances.yaml."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import yaml

from passgate._util.resources import shipped
from passgate.analysis.dumps.model import Operator


@dataclass(frozen=True)
class Rules:
    gain: float
    drift: float
    statistics: float
    tie_gain: float
    tie_share: float
    operators: dict[str, list[str]]
    advice: dict[str, list[str]]


@cache
def rules() -> Rules:
    return Rules(**yaml.safe_load(shipped("config", "tolerances.yaml").read_text(encoding="utf-8")))


def api(operator: Operator) -> str:
    """`Tensor.__add__` and `Torch.add` are one operator."""
    return operator.api.strip("_").lower()


def is_kind(operator: Operator, kind: str) -> bool:
    return api(operator) in rules().operators[kind]
