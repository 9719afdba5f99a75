"""config/tolerances.yaml."""

from __future__ import annotations

from functools import cache
from types import SimpleNamespace

from passgate.analysis.dumps.model import Operator
from passgate.analysis.shipped import shipped_data


@cache
def rules() -> SimpleNamespace:
    return SimpleNamespace(**shipped_data("tolerances"))


def api(operator: Operator) -> str:
    """`Tensor.__add__` and `Torch.add` are one operator."""
    return operator.api.strip("_").lower()


def is_kind(operator: Operator, kind: str) -> bool:
    return api(operator) in rules().operators[kind]
