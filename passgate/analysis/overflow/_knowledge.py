"""The operator families and the advice in config/overflow.yaml."""

from __future__ import annotations

import functools

from passgate.analysis.dumps.model import Operator, plain_name
from passgate.analysis.shipped import shipped_data
from passgate.language import translated


@functools.cache
def families_of(name: str) -> frozenset[str]:
    return frozenset(family for family, names in shipped_data("overflow")["families"].items() if name in names)


def families(operator: Operator) -> frozenset[str]:
    return families_of(plain_name(operator.api))


def communicates(operator: Operator) -> bool:
    return operator.key.startswith("Distributed.")


def advice(facts: set[str]) -> list[str]:
    return [translated(each["say"]) for each in shipped_data("overflow")["advice"] if facts.intersection(each["when"])]
