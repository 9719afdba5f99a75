"""The operator families and the advice in config/overflow.yaml."""

from __future__ import annotations

import functools
from typing import Any

import yaml

from passgate._util.resources import shipped
from passgate.analysis.dumps.model import Operator


@functools.cache
def _config() -> Any:
    return yaml.safe_load(shipped("config", "overflow.yaml").read_text(encoding="utf-8"))


def plain_name(operator: Operator) -> str:
    return operator.api.lower().replace("_", "")


@functools.cache
def _families(name: str) -> frozenset[str]:
    return frozenset(family for family, names in _config()["families"].items() if name in names)


def families(operator: Operator) -> frozenset[str]:
    return _families(plain_name(operator))


def communicates(operator: Operator) -> bool:
    return operator.key.startswith("Distributed.")


def advice(facts: set[str]) -> list[str]:
    return [entry["say"] for entry in _config()["advice"] if facts.intersection(entry["when"])]
